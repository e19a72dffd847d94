"""Folds, selection and fusion, on tables made up for the purpose."""

import numpy as np
import pytest

from monitor.detect.diagnosis.members import softmax
from monitor.errors import UserError
from monitor.ground.diagnosis.folds import FOLDS, assign_folds
from monitor.ground.diagnosis.fusion import fit_fuser
from monitor.ground.diagnosis.selection import rank_features


def test_folds_hold_out_whole_assets_where_a_label_has_several():
    assets = np.repeat(np.arange(8), 50)
    truth = np.where(np.arange(400) % 50 < 25, 0, 1 + assets % 2)
    folds, by_asset = assign_folds(assets, truth)
    assert by_asset.all()
    assert all(len(set(folds[assets == asset])) == 1 for asset in range(8))
    assert all(len(set(folds[truth == label])) == FOLDS for label in range(3))


def test_a_label_on_one_asset_is_cut_into_blocks_of_time():
    assets = np.repeat(np.arange(5), 40)
    truth = (assets == 4).astype(int)
    folds, by_asset = assign_folds(assets, truth)
    assert by_asset.tolist() == [True, False]
    assert np.count_nonzero(np.diff(folds[truth == 1])) == FOLDS - 1
    assert len(set(folds[truth == 1])) == FOLDS


def test_selection_keeps_what_carries_over_and_drops_what_only_names_the_run():
    rng = np.random.default_rng(0)
    run = np.repeat(np.arange(24), 50)
    truth, folds = run % 3, run % FOLDS
    features = rng.standard_normal((len(run), 40)).astype("f4")
    features[:, 7] += 3 * (truth == 1)
    features[:, 21] += 3 * (truth == 2)
    features[:, 30] = rng.permutation(24)[run]  # perfect if single rows were held out
    ranking = rank_features(features, truth, folds, rng, least=2, trees=6)
    assert set(ranking.order[:2]) == {7, 21}
    assert ranking.best < 10
    assert sorted(ranking.order) == list(range(40))


def opinions(rng, strengths, rows=2000):
    truth = np.arange(rows) % 4
    signal = np.eye(4)[truth][:, None] * np.array(strengths)[:, None]
    return softmax(2 * (signal + rng.standard_normal(signal.shape))).astype("f4"), truth


def test_fusion_beats_its_best_member_and_is_calibrated():
    rng = np.random.default_rng(1)
    fuser = fit_fuser(*opinions(rng, [1.5, 1.5, 1, 0]))
    outputs, truth = opinions(rng, [1.5, 1.5, 1, 0], rows=8000)
    fused = fuser(outputs)
    right = fused.argmax(axis=1) == truth
    assert right.mean() > (outputs.argmax(axis=2) == truth[:, None]).mean(axis=0).max() + 0.1
    np.testing.assert_allclose(fused.sum(axis=1), 1, atol=1e-5)
    stated = fused.max(axis=1)
    for band in (stated < 0.8, stated >= 0.8):
        assert stated[band].mean() == pytest.approx(right[band].mean(), abs=0.05)


def test_the_fuser_learns_a_member_that_always_mistakes_one_label_for_another():
    rng = np.random.default_rng(2)
    outputs, truth = opinions(rng, [4, 0])
    outputs = outputs[:, :, [1, 0, 2, 3]]
    fused = fit_fuser(outputs[:1000], truth[:1000])(outputs[1000:])
    assert (fused.argmax(axis=1) == truth[1000:]).mean() > 0.9


def test_the_fuser_refuses_a_class_with_no_cases():
    outputs, truth = opinions(np.random.default_rng(3), [1])
    with pytest.raises(UserError, match="cases of each class"):
        fit_fuser(outputs, np.minimum(truth, 2))
