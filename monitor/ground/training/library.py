"""The fault library added to the user's healthy flights: what is caught, and examples to name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kernels import findings as of
from kernels.intake.state import VALUE
from kernels.scoring import state as at
from kernels.scoring.loop import DECIDE, END, LEARN
from kernels.tuning import FLIGHT_GAP, FOLDS, LONG_TIME
from monitor.config import Config
from monitor.config.knowledge import Effect, Fault
from monitor.detect.columns import Column
from monitor.detect.intake import Framed
from monitor.detect.library import Symptoms
from monitor.detect.scorer import Scorer
from monitor.ground.diagnosis.fusion import stack
from monitor.ground.diagnosis.members import fit_forest, fit_linear, fit_member, fit_network
from monitor.ground.training.healthy import Healthy
from monitor.ground.training.signatures import Signature, applicable_faults, signature_of
from monitor.ground.training.summary import Reach
from monitor.ground.training.trials import run_fold
from monitor.model import Model, Part

TRIALS, EXAMPLES = 48, 12  # for each fault, and from each trial
MOST_FRAMES = 5000  # of a flight, that a trial runs
UNKNOWN = "unknown"
STRANGE_FORMS: dict[float, Literal["step", "noise"]] = {1: "step", -1: "step", 0.3: "noise"}


@dataclass
class Outcome:
    name: str
    size: float  # of the plainest sign, in its channel's unit or in percent
    fold: int
    caught: bool
    windows: np.ndarray  # those of some ticks from then on
    high: np.ndarray
    engine: int
    blamed: int  # the column of its first finding


class Bench:
    """Runs flights with a fault added, each on the model that was not fitted to it."""

    def __init__(self, config: Config, parts: Sequence[Part], logs: Sequence[Healthy]) -> None:
        self._config, self._power = config, parts[0]["power"]
        self._scorers = [Scorer(config, part, part["period"][0]) for part in parts]
        self._flights = []
        for fold, scorer in enumerate(self._scorers):
            baselines = {logs[i].asset: own for i, _, own in run_fold(scorer, logs, fold, LEARN)}
            for log in logs:
                for flight in np.unique(log.frames["flight"][log.fold == fold]):
                    own = (log.frames["flight"] == flight) & (log.frames["running"] != 0)
                    if (frames := np.flatnonzero(own)[:MOST_FRAMES]).size:
                        span = slice(frames[0], frames[-1] + 1)
                        framed = Framed(
                            log.frames[span], log.framed.data[span], log.framed.findings[:0]
                        )
                        self._flights.append((fold, framed, baselines[log.asset]))
        longest = max(len(framed.frames) for _, framed, _ in self._flights)
        self._flights = [one for one in self._flights if len(one[1].frames) > longest / 8]

    def trial(self, signature: Signature, rng: np.random.Generator) -> Outcome:
        fold, framed, baseline = self._flights[rng.integers(len(self._flights))]
        scorer, frames, first = self._scorers[fold], framed.frames, signature.fault.effects[0]
        power, c = np.ones(len(frames)), int(self._power[signature.engine, 0])
        if c >= 0 and np.isfinite(framed.data[:, VALUE, c]).any():
            low, high = np.nanquantile(framed.data[:, VALUE, c], [0.02, 0.98])
            power = np.nan_to_num((framed.data[:, VALUE, c] - low) / (high - low + 1e-9)).clip(0, 1)
        step, begins, onset = float(frames["step"][-1]), signature.fault.begins, 0
        if begins == "in flight" or (begins == "any time" and rng.random() < 0.75):
            aloft = np.flatnonzero((power > 0.3) & (frames["flying"] != 0))
            aloft = aloft if len(aloft) > 10 else np.arange(len(frames))
            onset = aloft[int(rng.uniform(0.1, 0.8) * len(aloft))]
        stop = onset + int(2.5 * LONG_TIME / step) + 30 if onset else len(frames)
        frames, data = frames[:stop], framed.data[:stop].copy()
        small, large = sorted(map(abs, first.size))
        size = np.copysign(
            np.exp(rng.uniform(np.log(max(0.7 * small, 1e-3 * large)), np.log(large))),
            sum(first.size),
        )
        age = (np.arange(len(frames)) - onset) * step
        changes = signature.changes(rng, data[:, VALUE], age, power[:stop], step, size)
        for c, change in changes.items():
            data[:, VALUE, c] += change
        state = scorer.new_state()
        scorer.set_baseline(state.asset, baseline)
        out = scorer.score(state, Framed(frames, data, framed.findings), LEARN | DECIDE | END)
        touched = {self._config.names[c] for c in changes}
        blamed = np.flatnonzero([not touched.isdisjoint(c.channels) for c in scorer.columns])
        found = out.findings[np.isin(out.findings["cause"], (of.SHIFT, of.NOISE))]
        found = found[np.isin(found["index"], blamed) & (found["phase"] == of.FIRM)]
        seen = found["frame"][found["frame"] >= onset]
        chosen = (
            seen[(len(seen) * np.linspace(0, 0.99, EXAMPLES) ** 2).astype(int)]
            if len(seen)
            else seen
        )
        ticks = np.unique(np.searchsorted(out.ticks[:, 0], chosen, "right") - 1).clip(0)[
            : len(out.ticks)
        ]
        unit = 1 if first.percent else next(iter(signature.channels[0].values()))
        high = out.ticks[ticks, 1] >> signature.engine & 1
        return Outcome(
            signature.name,
            abs(size) * unit,
            fold,
            len(seen) > 0,
            out.windows[ticks],
            high,
            signature.engine,
            int(found["index"][found["frame"] >= onset][0]) if len(seen) else -1,
        )


def _strangers(config: Config, part: Part, known: list[Signature]) -> Iterator[Signature]:
    """Changes of one quantity that are the plainest sign of no fault in the library."""
    for engine, quantity in sorted(
        {(config.engine_of(n), config.channels[n].quantity) for n in config.monitored}
    ):
        own = [
            config.channels[n] for n in config.monitored if config.channels[n].quantity == quantity
        ]
        least = config.quantities[quantity].least_change if quantity else 0
        for cylinders in [(), (1,)][: 1 + any(c.cylinder for c in own)] if least else ():
            for sign, form in STRANGE_FORMS.items():
                size = 1.4 * sign * least, 5 * sign * least
                effect = Effect(quantity=(quantity,), size=size, form=form, seconds=(2, 60))
                fault = Fault(effects=(effect,), cylinders=cylinders)
                if not any(
                    _resembles(fault, other.fault) for other in known if other.engine == engine
                ):
                    yield from filter(None, [signature_of(config, part, UNKNOWN, fault, engine)])


def _resembles(one: Fault, other: Fault) -> bool:
    a, b = one.effects[0], other.effects[0]
    steady = [effect.form in ("step", "ramp") for effect in (a, b)]
    alike = steady[0] == steady[1] and (not steady[0] or a.size[0] * b.size[0] > 0)
    alone = len(other.effects) == 1 or bool(other.cylinders) or b.form == "ramp"
    return (
        a.quantity[0] in b.quantity
        and bool(one.cylinders) == bool(other.cylinders)
        and alike
        and alone
    )


def try_library(
    config: Config, parts: Sequence[Part], logs: Sequence[Healthy], rng: np.random.Generator,
    strangers: bool = False,
) -> tuple[list[Outcome], list[Reach]]:  # fmt: skip
    """Trials of each fault that the engines can have, and the size at which it is caught."""
    known = list(applicable_faults(config, parts[0]))
    if not known or parts[0]["period"][0] >= FLIGHT_GAP:
        return [], []
    bench, outcomes, reaches = Bench(config, parts, logs), [], []
    for name in dict.fromkeys(signature.name for signature in known):
        own = [signature for signature in known if signature.name == name]
        trials = [bench.trial(own[k % len(own)], rng) for k in range(TRIALS)]
        outcomes += trials
        effect, channel = own[0].fault.effects[0], next(iter(own[0].channels[0]))
        trials.sort(key=lambda trial: trial.size)
        caught = np.array([trial.caught for trial in trials])
        near = np.convolve(caught, np.ones(TRIALS // 5), "valid") / (TRIALS // 5)
        missed = np.flatnonzero(near < 0.75)
        first = missed[-1] + 1 if len(missed) else 0
        size = trials[first + TRIALS // 10].size if first < len(near) else None
        unit = "%" if effect.percent else config.channels[channel].unit
        reaches.append(
            Reach(name, config.channels[channel].quantity, size, unit, float(caught.mean()))
        )
    others = list(_strangers(config, parts[0], known)) if strangers else []
    outcomes += [
        bench.trial(others[k % len(others)], rng) for k in range(2 * TRIALS * bool(others))
    ]
    return outcomes, reaches


def teach_library(
    config: Config, models: Sequence[Model], logs: Sequence[Healthy], columns: list[Column],
    windows: np.ndarray,
) -> tuple[Part, list[Reach]]:  # fmt: skip
    """The model's "library" part, which is empty if no fault applies."""
    rng, parts = np.random.default_rng(0), [model.parts["detection"] for model in models]
    outcomes, reaches = try_library(config, parts, logs, rng, strangers=True)
    outcomes = [outcome for outcome in outcomes if len(outcome.windows)]
    for name in {outcome.name for outcome in outcomes}:  # each fold must have every label
        own = [k for k, outcome in enumerate(outcomes) if outcome.name == name]
        for place, k in enumerate(sorted(own, key=lambda k: outcomes[k].fold)):
            outcomes[k] = replace(
                outcomes[k], fold=place * FOLDS // len(own) if len(own) >= FOLDS else -1
            )
    outcomes = [outcome for outcome in outcomes if outcome.fold >= 0]
    labels = list(dict.fromkeys(outcome.name for outcome in outcomes))
    if len(labels) < 2:
        return {}, reaches
    usual = np.sqrt(parts[0]["column noise"][at.VARIANCE, : len(columns)])
    least = np.array([column.least_change / column.unit for column in columns])
    part = {"windows": windows, "sizes": np.where(least > 0, least / 2, usual + 1e-9).astype("f4")}
    symptoms = Symptoms(config, part, columns)
    features = np.vstack([symptoms(o.windows, o.engine, o.high, o.blamed)[0] for o in outcomes])
    counts = [len(outcome.windows) for outcome in outcomes]
    truth = np.repeat([labels.index(outcome.name) for outcome in outcomes], counts)
    folds = np.repeat([outcome.fold for outcome in outcomes], counts)
    members, opinions = {}, []
    for name, fit in (("linear", fit_linear), ("forest", fit_forest), ("network", fit_network)):
        member, held_out = fit_member(fit, features, truth, folds, rng, lambda _: None)
        members[name] = member | {"columns": np.arange(symptoms.width, dtype=np.int32)}
        opinions.append(held_out)
    fuser, _ = stack(np.stack(opinions, axis=1), None, truth, folds, 1.0, rng)
    return part | {"labels": labels, "members": members, "fuser": fuser.part}, reaches
