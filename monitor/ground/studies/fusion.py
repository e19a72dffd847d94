"""Goebel's design method: the fuser on simulated classifiers, by Monte Carlo and rated cases."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import stats

from monitor.ground.diagnosis.fusion import fit_fuser
from monitor.ground.evaluation.display import Result, confusion_table, draw_confusion, table
from monitor.ground.evaluation.metrics import Weights, confusion, gain, performance
from monitor.ground.progress import progress
from monitor.ground.studies.cases import Rated
from monitor.ground.studies.classifiers import MODELS, Design, simulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TEST_BATCHES = 10  # each the size of the training set
MEASURES = {"fp": "FP", "fn": "FN", "fc": "FC", "index": "index", "gain": "gain"}


class Run(NamedTuple):
    fused: np.ndarray  # confusion counts
    members: np.ndarray  # the same, for each classifier alone
    errors: np.ndarray | None  # squared, for each rated case


def interval(values: Sequence[float | None]) -> Result | None:
    """The mean of independent runs, and half the width of its 95% interval."""
    sample = np.array(values, float)
    if np.isnan(sample).any():
        return None
    margin = stats.t.ppf(0.975, len(sample) - 1) * stats.sem(sample)
    return {"mean": float(sample.mean()), "margin": float(margin)}


def _run(design: Design, model: str, cases: int, rated: Rated | None, seed: list[int]) -> Run:
    """Train a fuser of its own, and test it on fresh cases."""
    rng, classes = np.random.default_rng(seed), len(design.classes)
    truth = np.tile(np.arange(classes), cases)
    fuser = fit_fuser(simulate(design, model, truth, rng), truth, seed=int(rng.integers(2**31)))
    counts = np.zeros((1 + len(design.classifiers), classes, classes), int)
    for _ in range(TEST_BATCHES):
        outputs = simulate(design, model, truth, rng)
        answers = [fuser(outputs).argmax(axis=1), *outputs.argmax(axis=2).T]
        counts += [confusion(truth, said, classes) for said in answers]
    errors = ((fuser(rated.outputs) - rated.ratings) ** 2).sum(axis=1) if rated else None
    return Run(counts[0], counts[1:], errors)


def _summary(design: Design, runs: list[Run], weights: Weights, rated: Rated | None) -> Result:
    fused = np.array([performance(run.fused, weights) for run in runs])
    alone = np.array([[performance(m, weights).overall for m in run.members] for run in runs])
    best = int(alone.mean(axis=0).argmax())
    columns = [*fused.T, list(map(gain, fused[:, -1], alone[:, best]))]
    summary: Result = dict(zip(MEASURES, map(interval, columns), strict=True))
    summary |= {
        "classifiers": dict(zip(design.classifiers, map(interval, alone.T), strict=True)),
        "best": list(design.classifiers)[best],
        "confusion": np.sum([run.fused for run in runs], axis=0).tolist(),
    }
    if rated:
        errors = np.array([run.errors for run in runs])
        summary["sse"] = interval(errors.sum(axis=1))
        summary["squared_errors"] = errors.mean(axis=0).tolist()
    return summary


def study_fusion(
    design: Design, weights: Weights, runs: int, cases: int, seed: int, rated: Rated | None = None
) -> Result:
    """`runs` fusers for each output model, each trained on `cases` cases of each class."""
    models = {}
    with progress(len(MODELS) * runs, "Fusing") as advance:
        for number, model in enumerate(MODELS):
            done = []
            for run in range(runs):
                done.append(_run(design, model, cases, rated, [seed, number, run]))
                advance()
            models[model] = _summary(design, done, weights, rated)
    return {
        "classes": design.classes,
        "weights": weights,
        "runs": runs,
        "training_cases": cases,
        "test_cases": cases * TEST_BATCHES,
        "rated_lines": rated.lines.tolist() if rated else [],
        "models": models,
        "ranking": sorted(models, key=lambda model: -models[model]["index"]["mean"]),
    }


def _percent(estimate: Result | None) -> str:
    return f"{100 * estimate['mean']:.2f} ± {100 * estimate['margin']:.2f}" if estimate else "-"


def describe(result: Result) -> list[str]:
    models = {name: result["models"][name] for name in result["ranking"]}
    parts = [
        confusion_table(f"Fused, {name}", result["classes"], model["confusion"])
        for name, model in models.items()
    ]
    parts += [
        table(
            "Index of each classifier alone, %",
            ["output model", *models[MODELS[0]]["classifiers"]],
            ([name, *map(_percent, m["classifiers"].values())] for name, m in models.items()),
        ),
        table(
            f"Fused, best first, % with 95% intervals over {result['runs']} runs; "
            "the gain is over the best classifier",
            ["output model", *MEASURES.values()],
            ([name, *(_percent(m[key]) for key in MEASURES)] for name, m in models.items()),
        ),
    ]
    if lines := result["rated_lines"]:
        rows = (
            [
                name,
                "{mean:.2f} ± {margin:.2f}".format(**model["sse"]),
                ", ".join(str(lines[i]) for i in np.argsort(model["squared_errors"])[::-1][:5]),
            ]
            for name, model in models.items()
        )
        header = ["output model", "sum of squared errors", "worst lines"]
        parts.append(table(f"Against your ratings of {len(lines)} cases", header, rows))
    return parts


def draw(result: Result, figure: "Figure") -> None:
    models = result["models"]
    figure.set_size_inches(13, 7.5)
    top, bottom = figure.subplots(2, len(models), height_ratios=[1, 2])
    for upper, lower, (name, model) in zip(top, bottom, models.items(), strict=True):
        estimates = [model["index"], *model["classifiers"].values()]
        for place, estimate in enumerate(estimates):
            mean, margin = 100 * estimate["mean"], 100 * estimate["margin"]
            upper.errorbar(mean, place, xerr=margin, fmt="o", color="grey" if place else "C0")
            upper.annotate(
                f"{mean:.2f}", (mean, place), (0, 6), textcoords="offset points", ha="center"
            )
        upper.set_yticks(range(len(estimates)), ["fused", *model["classifiers"]])
        upper.set(title=name, xlabel="index, % (95% interval)", ylim=(len(estimates) - 0.5, -0.8))
        upper.sharex(top[0])
        draw_confusion(lower, result["classes"], model["confusion"])
        lower.set_title("fused, % of each row", size=10)
    top[0].margins(x=0.1)
