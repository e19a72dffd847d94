import json

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from monitor.ground.studies.power import p_values, study_power

# N. Eklund, "Data-Driven Anomaly Detection & Diagnosis": % found by the t test when now is 2.
EKLUND = {
    (3, 10, "fat-tail"): 48.4,
    (3, 10, "normal"): 36.8,
    (1.5, 10, "fat-tail"): 32.9,
    (1.5, 10, "normal"): 19.5,
    (0.5, 10, "normal"): 7.1,
    (0.5, 10, "fat-tail"): 6.8,
    (0.5, 100, "fat-tail"): 10.4,
    (0.5, 100, "normal"): 8.7,
}


def test_eklunds_t_column_within_three_points():
    cells = study_power([0.5, 1.5, 3], [10], [2], 0.01, "both", 20_000, 0)["cells"]
    cells += study_power([0.5], [100], [2], 0.01, "both", 20_000, 0)["cells"]
    found = {(cell["shift"], cell["past"], cell["noise"]): 100 * cell["t"] for cell in cells}
    assert found == pytest.approx(EKLUND, abs=3)


@pytest.mark.parametrize(
    ("side", "alternative"), [("both", "two-sided"), ("up", "greater"), ("down", "less")]
)
def test_the_rank_column_is_the_exact_test(side, alternative):
    x = np.random.default_rng(0).standard_normal((200, 17))
    exact = mannwhitneyu(x[:, 12:], x[:, :12], alternative=alternative, method="exact", axis=1)
    small = exact.pvalue < 0.5
    assert p_values(x, 12, side)["rank"][small] == pytest.approx(exact.pvalue[small])


def test_ranks_keep_their_size_and_beat_t_on_fat_tails(study):
    printed = study("power", "--past", 100, "--now", 10, "--trials", 2500, "--json").stdout
    cells = {(cell["noise"], cell["shift"]): cell for cell in json.loads(printed)["cells"]}
    assert cells["fat-tail", 0]["rank"] == pytest.approx(0.01, abs=0.006)
    assert cells["fat-tail", 0.5]["rank"] > cells["fat-tail", 0.5]["t"] + 0.05


def test_windows_with_no_power_are_marked_and_plotted(study, tmp_path):
    plot = tmp_path / "power.svg"
    done = study("power", "--past", 10, "--now", 2, "--trials", 50, "--plot", plot)
    assert done.stdout.count("* 0.0") == 8
    assert "fat-tail, past 10, now 2" in plot.read_text()


@pytest.mark.parametrize(
    "args",
    [("--shift", "nan"), ("--significance", "nan"), ("--now", 1), ("--plot", "power.docx")],
)
def test_bad_options_are_named(study, args):
    done = study("power", *args)
    assert done.exit_code == 2
    assert args[0] in done.stderr
