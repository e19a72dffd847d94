import csv
import json
from itertools import combinations

import numpy as np
import pytest

from monitor.ground.studies.cases import covering_array, read_ratings
from monitor.ground.studies.classifiers import EXAMPLE, MODELS, load_design, simulate
from monitor.ground.studies.fusion import interval

DESIGN = """
classes = ["healthy", "fan", "bleed"]
classifiers.a = [[85, 10, 5], [15, 75, 10], [10, 10, 80]]
classifiers.b = [[80, 10, 10], [10, 85, 5], [15, 10, 75]]
classifiers.c = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]
"""
QUICK = ("--runs", 2, "--cases", 150)


@pytest.fixture
def design(tmp_path):
    (tmp_path / "design.toml").write_text(DESIGN)
    return tmp_path / "design.toml"


@pytest.fixture
def blank(study, design, tmp_path):
    assert study("fusion", design, "--write-cases", tmp_path / "cases.csv").exit_code == 0
    return tmp_path / "cases.csv"


def rate_by_vote(blank):
    header, *rows = csv.reader(blank.read_text().splitlines())
    for row in rows:
        row[6:] = [f"{row[:6].count(name) / 3:.2f}" for name in ("healthy", "fan", "bleed")]
    return [header, *rows]


def save(path, rows):
    path.write_text("\n".join(map(",".join, rows)) + "\n")
    return path


@pytest.mark.parametrize("model", MODELS)
def test_outputs_pass_a_half_as_often_as_the_matrix_says(model):
    design = load_design(EXAMPLE)
    outputs = simulate(design, model, np.repeat(np.arange(7), 5000), np.random.default_rng(0))
    assert 0 <= outputs.min() < outputs.max() <= 1
    above = (outputs > 0.5).reshape(7, 5000, 3, 7).mean(axis=1)
    assert above == pytest.approx(design.rates, abs=0.025)


def test_the_models_have_their_own_shapes(design):
    def upper_quarters(model, **changes):
        changed = load_design(design).model_copy(update=changes)
        outputs = simulate(changed, model, np.zeros(40_000, int), np.random.default_rng(0))
        counts = np.histogram(outputs[:, 0, 0], np.linspace(0.5, 1, 5))[0]
        return counts / counts.sum()

    assert (np.diff(upper_quarters("one-sided Gaussian")) > 0).all()
    assert np.sign(np.diff(upper_quarters("bivariate Gaussian")))[[0, 2]].tolist() == [1, -1]
    assert upper_quarters("bivariate uniform") == pytest.approx(0.25, abs=0.01)
    assert upper_quarters("bivariate Gaussian", spread=100) == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("levels", [[7, 3] * 3, [2, 3] * 2, [4, 3] * 5])
def test_any_two_factors_meet_in_every_pair_of_levels(levels):
    runs = covering_array(levels)
    assert len(runs) < np.prod(levels)
    for a, b in combinations(range(len(levels)), 2):
        assert len(np.unique(runs[:, [a, b]], axis=0)) == levels[a] * levels[b]


def test_the_interval_is_students():
    assert interval([1, 2, 3]) == pytest.approx({"mean": 2, "margin": 4.303 / 3**0.5}, rel=1e-3)


def test_fusion_gains_and_is_scored_against_ratings(study, design, blank, tmp_path):
    rows = rate_by_vote(blank)
    unanimous = next(i for i, row in enumerate(rows) if row[6:] == ["0.00", "1.00", "0.00"])
    rows[unanimous][6:] = ["1", "", ""]
    plot = tmp_path / "fusion.svg"
    done = study("fusion", design, *QUICK, "--ratings", save(blank, rows), "--json", "--plot", plot)
    result = json.loads(done.stdout)
    assert result["ranking"][-1] == "bivariate uniform"
    for name, model in result["models"].items():
        assert model["gain"]["mean"] > 0.1
        assert np.sum(model["confusion"]) == 2 * 3 * 1500
        assert model["sse"]["mean"] == pytest.approx(sum(model["squared_errors"]))
        assert result["rated_lines"][np.argmax(model["squared_errors"])] == unanimous + 1
        assert name in plot.read_text()


def test_tables_and_weights(study, design, blank):
    args = ("--runs", 2, "--cases", 20, "--weights", 2, 0, 0)
    rows = rate_by_vote(blank)
    rows[5][6:] = ["", "", ""]
    printed = study("fusion", design, *args, "--ratings", save(blank, rows)).stdout
    fused, ratings = printed.split("\n\n")[-2:]
    figures = fused.splitlines()[-1].split()[2::3]
    assert float(figures[0]) + float(figures[3]) == pytest.approx(100, abs=0.011)
    assert ratings.startswith(f"Against your ratings of {len(rows) - 2} cases")


def test_a_sheet_saved_another_way_reads_the_same(design, blank, tmp_path):
    clean = save(blank, rate_by_vote(blank))
    other = tmp_path / "other.csv"
    text = clean.read_text().replace(",", ";").replace(".", ",").replace("0,00", "").upper()
    other.write_text("My ratings\n\n" + text.replace("\n", "\n\n", 3), "utf-8-sig")
    first, second = (read_ratings(load_design(design), path) for path in (clean, other))
    assert np.array_equal(first.ratings, second.ratings)
    assert np.array_equal(first.outputs, second.outputs)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [(6, "80", "line 3: 'rating healthy' must be from 0 to 1"), (0, "fann", "did you mean 'fan'")],
)
def test_a_bad_cell_is_named(study, design, blank, column, cell, message):
    rows = rate_by_vote(blank)
    rows[2][column] = cell
    assert message in study("fusion", design, "--ratings", save(blank, rows)).stderr


def test_a_sheet_is_neither_scored_blank_nor_overwritten(study, design, blank):
    assert "no case is rated" in study("fusion", design, "--ratings", blank).stderr
    before = save(blank, rate_by_vote(blank)).read_text()
    assert "exists" in study("fusion", design, "--write-cases", blank).stderr
    assert blank.read_text() == before


def test_ratings_are_not_dropped_in_silence(study, design, blank, tmp_path):
    done = study("fusion", design, "--ratings", blank, "--write-cases", tmp_path / "new.csv")
    assert "takes no --ratings" in done.stderr
    assert not (tmp_path / "new.csv").exists()


def test_a_design_that_is_not_utf8_is_named(study, design):
    design.write_text(DESIGN, "utf-16")
    assert "save it as UTF-8" in study("fusion", design).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[85, 10, 5]", "[85, 15]", "'a' needs 3 rows of 3"),
        ("85, 10", "-85, 10", "classifiers.a.0.0"),
        ('"healthy", "fan"', '"fan", "healthy"', "must come first"),
        ('"bleed"', '"=1+1"', "classes.2"),
        ("classes =", "clases =", "did you mean 'classes'"),
        ("classes =", "classes", "not valid TOML"),
    ],
)
def test_a_bad_design_is_named(study, design, old, new, message):
    design.write_text(DESIGN.replace(old, new))
    done = study("fusion", design)
    assert done.exit_code == 1
    assert message in done.stderr
