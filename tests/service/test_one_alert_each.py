"""Whatever else happens, a gross fault gets one alert of its own, for as long as it stands."""

import random
from dataclasses import dataclass

import numpy as np
import pytest

from benchmarks.daemon_rig import LIMIT, Rig, channels, healthy
from monitor.config import parse_config
from monitor.ground.training import train
from monitor.samples import Block
from monitor.service.operator import control

COUNT = 8
TABLE = channels(COUNT) | {"bus": {"silence": "1 h"}, "alerts": {"false_alert_every": "10000 h"}}
NAMES = list(TABLE["channels"])
STEP = 150  # seconds between acts: what begins closer together may have one cause
REST = 5 * STEP  # for a channel to prove itself healthy, or to be learned
MOST_FAULTS = 3  # with more, the engine as a whole would not be watched
NEVER = float("inf")


@dataclass
class Fault:
    kind: str  # of the alert that it should raise
    channel: int
    offset: float
    start: int
    end: float = NEVER


def train_two():
    logs = [Block(f"e{k}", np.arange(2000.0), healthy(2000, COUNT, k)) for k in range(8)]
    return [train(parse_config(TABLE), half)[0] for half in (logs[:4], logs[4:])]


class Play:
    def __init__(self, rig, seed, models):
        self.rig, self.dice, self.models, self.seed = rig, random.Random(seed), models, seed
        self.bus, self.t, self.faults, self.story = rig.publisher(), 0, [], []
        self.probes = np.zeros(COUNT)  # what new probes read beyond the old
        self.free_at = [0] * COUNT
        self.renewed = set()

    def run(self, steps):
        self.rig.configure(TABLE, self.models[0])
        self.rig.start()
        self.fly(3000)
        self.rig.stop()  # for a checkpoint
        self.rig.start()
        acts = [self.fail] * 3 + [self.drop_out, self.mend, self.mend, self.mark, self.mark]
        acts += [self.reset, self.reload, self.kill]
        for _ in range(steps):
            act = self.dice.choice(acts)
            self.story.append((self.t, act.__name__, act()))
            self.fly(STEP)
        while self.standing():
            self.mend()
            self.fly(STEP)
        self.fly(2 * REST)
        return self.rig.events()

    def fly(self, seconds):
        values = healthy(seconds, COUNT, self.seed * 10**6 + self.t) + self.probes
        for fault in self.standing():
            values[:, fault.channel] += fault.offset
        self.bus.send_block("e", np.arange(self.t, self.t + seconds), values, NAMES)
        self.bus.flush()
        self.t += seconds

    def standing(self, *kinds):
        return [f for f in self.faults if f.end == NEVER and (f.kind in kinds or not kinds)]

    def _begin(self, kind, offset, barred):
        free = [c for c in range(COUNT) if self.free_at[c] <= self.t and c not in barred]
        faulty = [f.channel for f in self.standing() if f.channel in free]
        if free and len(self.standing()) < MOST_FAULTS:
            self.faults.append(Fault(kind, self.dice.choice(free + 3 * faulty), offset, self.t))
            return self.faults[-1]
        return None

    def _end(self, fault):
        fault.end, self.free_at[fault.channel] = self.t, self.t + REST

    def fail(self):
        kind, offset = self.dice.choice([("anomaly", 60), ("anomaly", -60), ("limit", 2 * LIMIT)])
        return self._begin(kind, offset, {fault.channel for fault in self.standing()})

    def drop_out(self):
        return self._begin("sensor", np.nan, {fault.channel for fault in self.standing("sensor")})

    def mend(self):
        if faults := self.standing():
            self._end(fault := self.dice.choice(faults))
            return fault
        return None

    def mark(self):
        if alerts := self.rig.status()["assets"]["e"]["alerts"]:
            alert = self.dice.choice(alerts)["id"]
            act = self.dice.choice(
                [control.Acknowledge(alert, ""), control.Shelve(alert, 3600, "")]
            )
            return control.ask(self.rig.config, act)["event"]["state"]
        return None

    def reset(self):
        """New probes, which keep the offset of any anomaly."""
        chosen = [self.dice.choice([f.channel for f in self.standing()] or range(COUNT))]
        chosen = chosen if self.dice.random() < 0.8 else []
        for fault in self.standing():
            if fault.channel in chosen or not chosen:
                self._end(fault)
                self.probes[fault.channel] += fault.offset if fault.kind == "anomaly" else 0
        control.ask(self.rig.config, control.Reset("e", "", [NAMES[c] for c in chosen]))
        self.renewed.update(chosen or range(COUNT))
        self._relearn(chosen or range(COUNT))
        return chosen

    def _relearn(self, chosen):
        for c in chosen:
            self.free_at[c] = self.t + REST

    def reload(self):
        which, budget = self.dice.randrange(2), f"{self.dice.randrange(10000, 20000)} h"
        self.rig.configure(TABLE | {"alerts": {"false_alert_every": budget}}, self.models[which])
        assert "reload" not in self.rig.reload()["problems"]
        self._relearn(self.renewed)
        return which

    def kill(self):
        ingest, sidecar = self.dice.choice([(True, True), (True, False), (False, True)])
        restarts = self.rig.status()["sidecar_restarts"]
        self.rig.kill(ingest, sidecar)
        if ingest:
            self.rig.start()
            self._relearn(self.renewed)  # the checkpoint may be from just after their reset
        else:
            self.rig.until(lambda status: status["ready"] and status["sidecar_restarts"] > restarts)
        return ingest, sidecar


def audit(faults, events):
    """What is wrong with these events, as the alerts of these faults."""
    raised = {event["id"]: event for event in events if event["state"] == "raised"}
    cleared = {event["id"]: event["t"] for event in events if event["state"] == "cleared"}
    wrong = [f"{alert} never cleared" for alert in raised.keys() - cleared.keys()]
    for fault in faults:
        own = [
            alert
            for alert, event in raised.items()
            if (event["kind"], event["channels"]) == (fault.kind, [NAMES[fault.channel]])
            and fault.start <= event["t"] < fault.end
        ]
        if len(own) != 1:
            wrong.append(f"{fault} raised {own}")
        elif cleared.get(own[0], NEVER) < fault.end - 1:  # a reset has the last sample's time
            wrong.append(f"{fault} cleared at {cleared[own[0]]}")
        for alert in own:
            del raised[alert]
    return wrong + [f"no fault raised {e['id']}: {e['summary']}" for e in raised.values()]


@pytest.mark.parametrize(("seed", "modelled"), [(0, False), (0, True), (3, True), (5, True)])
def test_each_fault_has_one_alert_for_as_long_as_it_stands(tmp_path, seed, modelled):
    with Rig(tmp_path, TABLE, forked=True) as rig:
        play = Play(rig, seed, train_two() if modelled else [None, None])
        events = play.run(70)
        assert "Traceback" not in rig.log.read_text()
    assert audit(play.faults, events) == [], play.story
    assert {fault.kind for fault in play.faults} == {"anomaly", "limit", "sensor"}


def test_the_audit_notices_a_missing_doubled_or_early_alert():
    fault = Fault("limit", 0, LIMIT, 10, 50)
    first = {"id": "a", "state": "raised", "kind": "limit", "channels": NAMES[:1], "t": 10}
    first["summary"], second = "", first | {"id": "b"}
    ends = [event | {"state": "cleared", "t": 60} for event in (first, second)]
    assert audit([fault], [first, ends[0]]) == []
    for events in ([], [first], [first, second, *ends], [first, ends[0] | {"t": 30}]):
        assert audit([fault], events)
    assert audit([], [first, ends[0]])
