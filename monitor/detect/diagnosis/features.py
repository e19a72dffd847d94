"""The features that diagnosis works on. Training and flight both compute them here."""

from dataclasses import dataclass

import numpy as np

from kernels import symptoms
from monitor.config import Config
from monitor.detect.diagnosis.parts import indices, numbers, require, scales
from monitor.detect.screened import LEARNING, WATCHING, Screened
from monitor.model import Part, array


def usable_rows(screened: Screened) -> np.ndarray:
    return (screened.status == WATCHING) | (screened.status == LEARNING)


class Inputs:
    """Picks from a block the channels and ratios to explain, and the conditions that do so."""

    def __init__(self, config: Config, part: Part) -> None:
        self.channels = indices(part, "channels", len(config.monitored), None)
        self.ratios = indices(part, "ratios", len(config.names), None, 2)
        self.conditions = indices(part, "conditions", len(config.names), None)
        self.state_columns = indices(part, "state_columns", len(config.names), None)
        self.states = numbers(part, "states", len(self.state_columns))
        count = len(self.conditions) + len(self.states)
        self.bounds = array(part, "bounds", np.float64, 2, count)
        require(
            np.isfinite(self.bounds).all() and (self.bounds[0] < self.bounds[1]).all(), "bounds"
        )
        self.pairs = indices(part, "pairs", count, None, 2)
        self.term_count = 1 + len(symptoms.CONTEXT_RATES) * count + len(self.pairs)

    def new_state(self) -> np.ndarray:
        """The filtered conditions, and last a row that marks those read at least once."""
        return np.zeros((len(symptoms.CONTEXT_RATES) + 1, self.bounds.shape[1]))

    def targets(self, values: np.ndarray) -> np.ndarray:
        above, below = values[:, self.ratios[:, 0]], values[:, self.ratios[:, 1]]
        ratios = np.full(above.shape, np.nan)
        np.divide(above, below, out=ratios, where=below != 0, dtype=np.float64)
        return np.concatenate([values[:, self.channels], ratios], axis=1)

    def flags(self, values: np.ndarray) -> np.ndarray:
        """For each known state of a category: 1 if it holds, 0 if not, NaN without a reading."""
        read = values[:, self.state_columns]
        return np.where(np.isnan(read), read, read == self.states)

    def terms(self, state: np.ndarray, values: np.ndarray, flags: np.ndarray) -> np.ndarray:
        context = np.empty((len(values), self.bounds.shape[1]), np.float32)
        np.concatenate([values[:, self.conditions], flags], axis=1, out=context)
        terms = np.empty((len(values), self.term_count))
        symptoms.context_terms(context, self.bounds, self.pairs, state[:-1], state[-1], terms)
        return terms


class Deviations:
    """How far each row lies from health, in standard deviations.

    The columns are each channel's level and each ratio given the conditions, the first stage's
    residuals, and the categories' flags.
    """

    def __init__(self, config: Config, part: Part) -> None:
        self.inputs = inputs = Inputs(config, part)
        self.levels = len(inputs.channels)
        targets = self.levels + len(inputs.ratios)
        self.width = targets + self.levels + len(inputs.states)
        self.expectation = array(part, "expectation", np.float64, inputs.term_count, targets)
        require(np.isfinite(self.expectation).all(), "expectation")
        self.spreads = scales(part, "spreads", targets)

    def __call__(self, state: np.ndarray, screened: Screened) -> np.ndarray:
        inputs, values = self.inputs, screened.values
        flags = inputs.flags(values)
        expected = inputs.terms(state, values, flags) @ self.expectation
        off = (inputs.targets(values) - expected) / self.spreads
        out = np.empty((len(values), self.width), np.float32)
        columns = [off.clip(-symptoms.HUGE, symptoms.HUGE), screened.residuals[:, inputs.channels]]
        return np.concatenate([*columns, flags], axis=1, out=out)


@dataclass(slots=True)
class Memory:
    history: np.ndarray
    doubt: np.ndarray
    moments: np.ndarray


class Tracker:
    """Turns deviations into features: running moments of them, and of signals made from them."""

    def __init__(self, deviations: Deviations, part: Part) -> None:
        n = self.levels = deviations.levels
        signals = deviations.width + len(symptoms.DERIVED) * n
        self.weights = numbers(part, "weights", 2 * n, (1 + symptoms.LAGS) * n)
        self.steps = scales(part, "steps", 2, n)
        self.start = numbers(part, "start", symptoms.MOMENTS, signals)
        limits = (signals, symptoms.MOMENTS, symptoms.KURTOSIS + 1)
        self.recipes = indices(part, "recipes", limits, None, 3)
        _, moment, form = self.recipes.T
        require((moment[form == symptoms.KURTOSIS] >= symptoms.ENERGY).all(), "recipes")
        self._scratch = np.empty(signals, np.float32)

    def new_state(self) -> Memory:
        """As after a long healthy run, so that a log which starts faulty looks like an onset."""
        history = np.zeros(self.weights.shape[1], np.float32)
        return Memory(history, np.zeros(self.levels, np.float32), self.start.copy())

    def __call__(
        self, memory: Memory, deviations: np.ndarray, usable: np.ndarray, wanted: np.ndarray
    ) -> np.ndarray:
        out = np.empty((np.count_nonzero(wanted), len(self.recipes)), np.float32)
        model = self.weights, self.steps, self.recipes
        state = memory.history, memory.doubt, memory.moments
        symptoms.track(deviations, usable, wanted, *model, *state, self._scratch, out)
        return out
