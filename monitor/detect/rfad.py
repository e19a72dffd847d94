"""Random forest anomaly detection: how much a row looks like the made-up ones of training."""

from dataclasses import replace

import numpy as np

from kernels.tuning import DEVIATIONS
from monitor.config import Config
from monitor.detect.codes import CodeFeatures
from monitor.detect.columns import Column
from monitor.detect.forest import Forest
from monitor.detect.scored import Scored
from monitor.model import Part, array


class RfadFeatures:
    """A tick as the forest sees it: windows of each column, conditions, categories, decayed codes.

    NaN is no reading. A condition is clipped to its usual range. A category is its place among the
    values seen in training; any other is one past them if it is monitored, and else no reading.
    """

    def __init__(self, config: Config, part: Part, columns: list[Column]) -> None:
        self._codes = CodeFeatures.from_part(part)
        self._windows = array(part, "windows", np.int64, None)
        self._monitored, self._columns = len(config.monitored), len(columns)
        watched = [column.name for column in columns] * len(self._windows)
        others = config.names[self._monitored :]
        self.watched, self.names = len(watched), (*watched, *others, *self._codes.names)
        self.is_condition = np.zeros(len(self.names), bool)
        self._channels = len(watched) + len(others)
        self.is_condition[self.watched : self._channels] = [
            config.channels[name].role == "condition" for name in others
        ]
        self._conditions = slice(self.watched, self.watched + len(config.conditions))
        self._usual = array(part, "usual conditions", np.float32, 2, len(config.conditions))
        self.levels = {  # by feature
            self.watched + k: array(part, f"levels of {name}", np.float32, None)
            for k, name in enumerate(others)
            if name in config.categories
        }

    def new_state(self) -> np.ndarray:
        return self._codes.new_state()

    def features(self, state: np.ndarray, scored: Scored) -> np.ndarray:
        """float32[ticks, features]. Call it on every block of an asset, in order."""
        frames = scored.ticks[:, 0]
        out = np.zeros((len(frames), len(self.names)), np.float32)
        shown = scored.windows[:, self._windows, : self._columns]
        out[:, : self.watched] = shown.reshape(len(frames), self.watched)
        out[:, self.watched : self._channels] = scored.values[frames, self._monitored :]
        out[:, self._conditions] = out[:, self._conditions].clip(*self._usual)
        if self.levels:
            self._place_categories(out)
        if scored.codes or state.any():  # any other code is an alert of its own, or harmless
            followed = [pair for pair in scored.codes if pair[1] in self._codes.codes]
            decayed = self._codes.update(state, replace(scored, codes=followed))
            out[:, self._channels :] = decayed[frames]
        return out

    def _place_categories(self, out: np.ndarray) -> None:
        context = out[:, self._conditions.start : self._channels]
        novel = np.zeros(out.shape, bool)
        for column, levels in self.levels.items():
            out[:, column], unseen = _look_up(levels, out[:, column])
            out[unseen, column] = np.nan if self.is_condition[column] else len(levels)
            novel[:, column] = unseen
        # A known value is only wrong for its conditions, and it takes all of them to tell.
        unsure = np.isnan(context).any(axis=1, keepdims=True)
        context[unsure & ~novel[:, self._conditions.start : self._channels]] = np.nan


def _look_up(levels: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's place in the sorted `levels` (NaN for no reading), and whether it is new."""
    place = np.searchsorted(levels, values)
    absent = np.isnan(values)
    unseen = (place == np.searchsorted(levels, values, "right")) & ~absent
    return np.where(absent, np.nan, place), unseen


class Rfad(RfadFeatures):
    """The trained detector. One serves all assets, each with its own `new_state()`."""

    def __init__(self, config: Config, part: Part, columns: list[Column]) -> None:
        super().__init__(config, part, columns)
        self._forest = Forest(part.get("forest", {}), len(self.names))
        self.subjects = list(dict.fromkeys(np.array(self.names)[~self.is_condition].tolist()))
        self.features_of = np.array(self.subjects)[:, None] == np.array(self.names)

    def score(self, features: np.ndarray) -> np.ndarray:
        """float32[rows]: the share of the trees that take each row for a fake."""
        return self._forest(features)[:, 0]

    def blame(self, row: np.ndarray) -> str:
        """The column, category or code that is owed the most votes; none for a slight change.

        That is the mean of the votes lost without it and the votes won by it alone, so that
        neither of two faulty channels hides behind the other.
        """
        chosen = self.features_of.copy()
        chosen[chosen[:, list(self.levels)].any(axis=1)] |= self.is_condition  # these go together
        without, alone = self.score(np.where(np.vstack([~chosen, chosen]), row, np.nan)).reshape(
            2, -1
        )
        farthest = (np.nan_to_num(abs(row)) * self.features_of).max(axis=1)
        best = int(np.argmax(alone - without + 1e-4 * np.log1p(farthest)))
        slight = self.features_of[best, : self.watched].any() and farthest[best] < DEVIATIONS
        return "" if slight else self.subjects[best]
