"""Names an alert's fault: from labelled logs where they can, and otherwise from the library."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernels.findings import FIRM
from kernels.tuning import LONG_TIME
from monitor.config import Config
from monitor.detect.alert import Alert
from monitor.detect.columns import Column
from monitor.detect.finding import FOREST, Report
from monitor.detect.incidents import Incidents
from monitor.detect.scored import Scored
from monitor.model import Model

RANKED_FAULTS = 3
Odds = dict[str, float]
Labelled = dict[int, Odds]  # by frame


@dataclass(slots=True)
class Memory:
    diagnoser: Any
    windows: np.ndarray  # the latest tick's
    high: int = -1  # a bit for each engine at high power then; -1 before the first tick


class Naming:
    def __init__(self, config: Config, model: Model | None, columns: list[Column]) -> None:
        self._config, self._diagnoser, self._library = config, None, None
        self._shape: tuple[int, ...] = (0, 0)
        if model and "library" in model.parts:
            from monitor.detect.library import Library

            self._library = Library(config, model.parts["library"], columns)
            self._shape = len(model.parts["detection"].get("windows", ())), len(columns)
        if model and "diagnosis" in model.parts:
            from monitor.detect.diagnosis import Diagnoser

            self._diagnoser = Diagnoser(config, model)
        self.labels: tuple[str, ...] = self._diagnoser.labels if self._diagnoser else ()

    def new_state(self) -> Memory:
        diagnoser = self._diagnoser.new_state() if self._diagnoser else None
        return Memory(diagnoser, np.zeros(self._shape, np.float32))

    def remember(self, memory: Memory, scored: Scored) -> None:
        """Call it last, for each block."""
        if self._library and len(scored.ticks):
            memory.windows[...] = scored.windows[-1, :, : self._shape[1]]
            memory.high = int(scored.ticks[-1, 1])

    def follow(
        self, memory: Memory, scored: Scored, reports: list[Report], explain: bool
    ) -> tuple[Labelled, np.ndarray | None]:
        """What labelled logs say where an anomaly is reported and, to `explain`, at every frame.

        In an alert, a frame that looks healthy to them has a fault unknown to them.
        """
        if not self._diagnoser or not len(scored):
            return {}, None
        frames = {r.frame for r in reports if r.finding.kind == "anomaly" and r.frame < len(scored)}
        wanted = np.full(len(scored), explain)
        wanted[list(frames)] = True
        probabilities, unknown = self._diagnoser.update(memory.diagnoser, scored, wanted)
        names, places = ("unknown", *self.labels[1:]), np.cumsum(wanted) - 1
        labelled = {
            frame: {"unknown": 1.0}
            if unknown[places[frame]]
            else dict(zip(names, probabilities[places[frame]].tolist(), strict=True))
            for frame in frames
        }
        return labelled, probabilities if explain else None

    def name(
        self, memory: Memory, incidents: Incidents, scored: Scored, report: Report,
        odds: Odds | None, alert: Alert, news: bool,
    ) -> bool:  # fmt: skip
        """Bring an alert's diagnosis up to date, if it is old or there is other `news`.

        Returns whether that is news.
        """
        own = list(alert.findings.values())
        if alert.diagnosis:  # only a fault that still shows can tell more of itself
            own = [finding for finding in own if finding.cause != FOREST and finding.score > 0]
        if alert.kind != "anomaly" or all(finding.phase != FIRM for finding in own):
            return False
        story = ""
        if self._library and (not odds or max(odds, key=odds.__getitem__) == "unknown"):
            age, rested = report.t - alert.onset, report.t - alert.diagnosed
            wait = age / 2 if alert.sure and not alert.challenger[1] else age / 8
            if alert.diagnosis and not news and 0 <= rested < min(wait, 2 * LONG_TIME):
                return False  # an old alert's symptoms change slowly
            windows, high = memory.windows, memory.high
            if (tick := int(np.searchsorted(scored.ticks[:, 0], report.frame, "right")) - 1) >= 0:
                windows, high = scored.windows[tick], int(scored.ticks[tick, 1])
            if high >= 0:
                others = {finding.subject for finding in incidents.findings()}
                others -= {finding.subject for finding in alert.findings.values()}
                odds, cylinder = self._library.name(alert, others, windows, high)
                best, alert.diagnosed = max(odds, key=odds.__getitem__), report.t
                story = self._library.story(alert, best, odds[best], cylinder, windows)
        if not odds:
            return False
        ranked = sorted(odds.items(), key=lambda item: -item[1])[:RANKED_FAULTS]
        fault = self._config.faults.get(ranked[0][0])
        diagnosis = [{"fault": name, "probability": round(p, 3)} for name, p in ranked]
        return alert.weigh(diagnosis, story, fault is not None and fault.urgent)
