import numpy as np
import pytest

from monitor.ground.evaluation.roc import Target, roc


@pytest.fixture(params=range(5))
def sample(request):
    rng = np.random.default_rng(request.param)
    faulty = rng.random(300) < 0.4
    scores = (rng.standard_normal(300) + faulty).round(1).astype(np.float32)
    scores[rng.random(300) < 0.1] = np.nan
    return faulty, scores


def rates(faulty, scores, threshold):
    return (scores[~faulty] >= threshold).mean(), (scores[faulty] >= threshold).mean()


def test_auc_is_the_share_of_pairs_in_the_right_order(sample):
    faulty, scores = sample
    ranked = np.nan_to_num(scores, nan=-99)
    order = np.sign(ranked[faulty][:, None] - ranked[~faulty])
    assert roc(faulty, scores, Target("fpr", 0.1))["auc"] == pytest.approx((order.mean() + 1) / 2)


def test_the_operating_point_is_the_best_that_meets_the_target(sample):
    options = [rates(*sample, threshold) for threshold in sample[1]]
    point = roc(*sample, Target("fpr", 0.1))
    assert (point["fpr"], point["tpr"]) == rates(*sample, point["threshold"])
    assert point["fpr"] <= 0.1
    assert point["tpr"] == max(tpr for fpr, tpr in options if fpr <= 0.1)
    point = roc(*sample, Target("tpr", 0.7))
    assert point["tpr"] >= 0.7
    assert point["fpr"] == min(fpr for fpr, tpr in options if tpr >= 0.7)


def test_rows_with_no_score_are_never_positive(sample):
    faulty, scores = sample
    assert roc(faulty, scores, Target("tpr", 1))["tpr"] == np.isfinite(scores[faulty]).mean()


def test_no_threshold_may_be_quiet_enough():
    point = roc(np.array([False, True]), np.array([2.0, 1.0]), Target("fpr", 0))
    assert (point["threshold"], point["fpr"], point["tpr"]) == (None, 0, 0)
