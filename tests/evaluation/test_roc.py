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
    judged = np.isfinite(scores)
    return tuple((scores[kind & judged] >= threshold).mean() for kind in (~faulty, faulty))


def test_auc_is_the_share_of_pairs_in_the_right_order(sample):
    faulty, scores = sample
    order = np.nanmean(np.sign(scores[faulty][:, None] - scores[~faulty]))
    assert roc(faulty, scores, Target("fpr", 0.1))["auc"] == pytest.approx((order + 1) / 2)


def test_the_operating_point_is_the_best_that_meets_the_target(sample):
    options = [rates(*sample, threshold) for threshold in sample[1]]
    point = roc(*sample, Target("fpr", 0.1))
    assert (point["fpr"], point["tpr"]) == rates(*sample, point["threshold"])
    assert point["fpr"] <= 0.1
    assert point["tpr"] == max(tpr for fpr, tpr in options if fpr <= 0.1)
    point = roc(*sample, Target("tpr", 0.7))
    assert point["tpr"] >= 0.7
    assert point["fpr"] == min(fpr for fpr, tpr in options if tpr >= 0.7)


def test_a_detector_earns_nothing_by_sleeping_through_healthy_rows():
    faulty, target = np.arange(8) >= 4, Target("fpr", 0.1)
    curve = roc(faulty, np.array([np.nan, np.nan, 1, 2, 1, 2, 1, 2]), target)
    assert (curve["auc"], curve["judged"]) == (0.5, 0.75)
    assert roc(faulty, np.where(faulty, 1, np.nan), target) is None


def test_no_threshold_may_be_quiet_enough():
    point = roc(np.array([False, True]), np.array([2.0, 1.0]), Target("fpr", 0))
    assert (point["threshold"], point["fpr"], point["tpr"]) == (None, 0, 0)
