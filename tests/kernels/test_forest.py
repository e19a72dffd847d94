import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from monitor.detect.forest import Forest
from monitor.errors import UserError
from monitor.ground.forest import export_forest
from monitor.packing import pack, unpack


def rows(rng, count, absent):
    x = rng.normal(size=(count, 5)).astype(np.float32)
    x[:, 0] = np.round(x[:, 0])
    x[rng.random(x.shape) < absent] = np.nan
    return x


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(1)
    forest = RandomForestClassifier(20, min_samples_leaf=2, random_state=0)
    return forest.fit(rows(rng, 300, 0.2), rng.integers(3, size=300))


@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
@pytest.mark.parametrize("absent_in_training", [0, 0.2])
def test_small_forests_equal_scikit_learn(rng, kind, absent_in_training):
    x = rows(rng, 60, absent_in_training)
    fitted = kind(17, random_state=0).fit(x, np.digitize(x[:, 1] + rng.normal(size=60), [0, 1]))
    forest = Forest(unpack(pack(export_forest(fitted))), 5)
    x = rows(rng, 64 + 20, 0.2)
    np.testing.assert_allclose(forest(x), fitted.predict_proba(x), atol=1e-6)
    np.testing.assert_allclose(forest(x[:9]), fitted.predict_proba(x[:9]), atol=1e-6)


def test_values_at_and_beside_each_threshold(rng, fitted):
    thresholds = np.concatenate([tree.tree_.threshold for tree in fitted])
    edges = np.float32([*thresholds[np.isfinite(thresholds)], 0, -0.0, 1e30, -1e30])
    x = rng.choice([*edges, *np.nextafter(edges, np.inf), *np.nextafter(edges, -np.inf)], (5000, 5))
    forest = Forest(export_forest(fitted), 5)
    np.testing.assert_allclose(forest(x), fitted.predict_proba(x), atol=1e-6)
    np.testing.assert_array_equal(
        forest([[np.inf] * 5, [-np.inf] * 5]), forest([[3e38] * 5, [-3e38] * 5])
    )


@pytest.mark.parametrize("size", [1, 7, 16, 63, 65])
def test_the_size_of_a_batch_changes_no_bit(rng, fitted, size):
    forest, x = Forest(export_forest(fitted), 5), rows(rng, 200, 0.1)
    x.flags.writeable = False
    pieces = [forest(x[i : i + size]) for i in range(0, 200 + size, size)]
    np.testing.assert_array_equal(np.vstack(pieces), forest(x))


def test_one_class_of_several_and_trees_that_are_one_leaf(rng, fitted):
    x = rows(rng, 20, 0)
    one = Forest(export_forest(fitted, classes=[2]), 5)(x)
    np.testing.assert_allclose(one, fitted.predict_proba(x)[:, 2:], atol=1e-6)
    stumps = Forest(export_forest(RandomForestClassifier(2).fit(x, np.zeros(20))), 5)
    assert (stumps(x) == 1).all()
    assert (stumps(x[:1]) == 1).all()


def test_a_damaged_forest_is_refused_or_harmless(rng, fitted):
    part, x, refused = export_forest(fitted), rows(rng, 70, 0.1), 0
    for _ in range(600):
        name = rng.choice(list(part))
        damaged = part[name].copy()
        word = rng.choice([0, 1, -1, 2**31 - 1, -(2**31), rng.integers(-3000, 3000)])
        damaged.reshape(-1).view(np.int32)[rng.integers(damaged.size)] = word
        try:
            forest = Forest(part | {name: damaged[: rng.choice([None] * 8 + [0, -1])]}, 5)
        except UserError:
            refused += 1
        else:
            assert np.isfinite(forest(x)).all()
    assert 200 < refused < 600


def test_a_loop_and_the_wrong_number_of_features_are_refused(fitted):
    part = export_forest(fitted)
    with pytest.raises(UserError, match="damaged"):
        Forest(part, 4)
    with pytest.raises(ValueError, match="takes 5 features, not 4"):
        Forest(part, 5)(np.zeros((1, 4)))
    part["jump"][1] = 1
    with pytest.raises(UserError, match="damaged"):
        Forest(part, 5)
