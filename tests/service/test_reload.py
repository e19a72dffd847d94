"""SIGHUP, a sidecar that always hangs, an alert address that comes late, and journald."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgpack
import numpy as np
import psutil
import pytest

from benchmarks.daemon_rig import LIMIT, healthy
from monitor.config import load_config, read_toml
from monitor.errors import UserError
from monitor.model import load_model
from monitor.packing import seal
from monitor.service.ingest import supervisor
from monitor.service.operator.wording import never_arrived
from monitor.service.problems import Problems
from tests.service.support import TABLE, drift, heard, limit_events, onwing, send
from tests.service.test_store import RELEASED

STEADY = TABLE | {"bus": {"silence": "1 h"}}


def with_limit(limit):
    return STEADY | {"channels": TABLE["channels"] | {"c001": {"limits": {"max": limit}}}}


def test_a_reload_loses_nothing_and_a_bad_one_changes_nothing(rig):
    rig.configure(with_limit(3 * LIMIT))
    publisher = rig.publisher()
    rig.start()
    send(publisher, "open", 0, 5, hot=0)
    alert = limit_events(rig, "open")[0]["id"]
    onwing(rig, "ack", "--note", "seen", alert)
    t = send(publisher, "e", send(publisher, "e", 0, 3000), 5, hot=1)
    assert limit_events(rig, "e") == []

    rig.configure(with_limit(LIMIT))
    with ThreadPoolExecutor() as threads:
        reloading, sent = threads.submit(rig.reload), 0
        while not reloading.done():
            sent = send(publisher, "busy", sent, 50)
    status = rig.status()
    assert (reloading.result()["reloads"], status["samples"]) == (1, 3010 + sent)
    assert status["assets"]["e"]["state"] == "watching" and not status["sidecar_restarts"]

    rig.path.write_text("[channels")
    assert "not valid TOML" in rig.reload()["problems"]["reload"]
    rig.configure(with_limit(3 * LIMIT) | {"state": {"max_events": 7}})
    assert "only a restart can change [state] max_events" in onwing(rig, "reload").stderr
    send(publisher, "e", t, 5, hot=1)
    assert [event["state"] for event in limit_events(rig, "e")] == ["raised"]
    send(publisher, "open", 5, 5, hot=0)
    (brief,) = [a for a in rig.status()["assets"]["open"]["alerts"] if a["kind"] == "limit"]
    assert (brief["id"], brief["acknowledged_note"]) == (alert, "seen")

    # A sidecar that dies with a reload in its queue still comes to the new set-up.
    rig.configure(with_limit(LIMIT) | {"service": {"commissioning": True}})
    stopped = psutil.Process(rig.status()["sidecar_pid"])
    stopped.suspend()
    rig.process.send_signal(signal.SIGHUP)
    rig.until(lambda status: status["commissioning"])
    stopped.kill()
    assert "reload" not in rig.until(lambda status: status["reloads"] == 2)["problems"]
    rig.kill(ingest=False)
    rig.until(lambda status: status["ready"] and status["sidecar_restarts"] == 2)
    drift(publisher, "quiet")
    assert any(a["commissioning"] for a in rig.status()["assets"]["quiet"]["alerts"])
    assert "Traceback" not in rig.log.read_text()


def test_a_released_state_folder_runs_and_a_damaged_model_is_not_reloaded(rig):
    shutil.copytree(RELEASED / "with-model", rig.config.state.dir)
    model = load_model(RELEASED / "engine.model", load_config(RELEASED / "engine.toml"))
    rig.configure(read_toml(RELEASED / "engine.toml") | {"bus": {}, "state": {}}, model)
    before = rig.start().status()
    assert not before["problems"] and before["assets"]["worn"]["alerts"][0]["acknowledged"]
    model.with_part("diagnosis", {}).save(rig.folder / "onwing.model")
    assert "diagnosis" in rig.reload()["problems"]["reload"]
    model.save(rig.folder / "onwing.model")
    after = rig.reload()
    assert not after["problems"] and after["reloads"] == 1
    assert after["assets"]["worn"]["alerts"][0]["id"] == before["assets"]["worn"]["alerts"][0]["id"]


def test_a_sidecar_that_always_hangs_is_given_up(monkeypatch, tmp_path):
    program = tmp_path / "hangs"
    program.write_text("#!/bin/sh\nexec sleep 600\n")
    program.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(program))
    monkeypatch.setattr(supervisor, "fork", supervisor.spawn)
    monkeypatch.setattr(supervisor, "START_SECONDS", -1.0)
    with program.open() as claim:
        sidecar = supervisor.Supervisor(b"", claim.fileno(), 10, Problems())
        try:
            with pytest.raises(UserError, match="hung 5 times"):
                for _ in range(5):
                    sidecar.supervise()
        finally:
            sidecar.stop(0)


def test_it_waits_for_its_alert_address_and_outlasts_a_wild_seq(rig):
    rig.configure(TABLE | {"bus": {"alerts": "ipc://later/alerts", "silence": "1 h"}})
    publisher = rig.publisher()
    assert "cannot listen" in rig.start().status()["problems"]["alert bus"]
    for t in range(300):
        sample = {"t": t, "values": {"c000": 1.0}, "seq": 2**62 - t if t % 10 == 9 else t}
        publisher._socket.send_multipart([b"sensors/wild/", msgpack.packb(sample)])
    send(publisher, "e", 0, 5, hot=0)
    (rig.folder / "later").mkdir()
    assert rig.until(lambda status: "alert bus" not in status["problems"])["lost"] <= 2**53
    send(publisher, "f", 0, 5, hot=0)
    events = heard(rig.subscriber(), lambda event: event["asset"] == "f")
    assert "e" in {event["asset"] for event in events}
    status = rig.status()
    assert status["assets"]["wild"]["missing"] == ["c001", "c002", "c003"]
    assert "never arrived from wild" in status["problems"]["missing channels"]
    watching = onwing(rig, "status", "--watching")
    assert watching.exit_code == 1 and watching.stderr.endswith("not being watched: wild\n")
    assert not status["sidecar_restarts"]
    assert "did you mean 'c001'" in onwing(rig, "reset", "--channel", "c0001", "e").stderr


def test_an_error_reaches_journald_as_one(rig):
    (rig.config.state.dir / "checkpoints").mkdir(parents=True)
    (rig.config.state.dir / "checkpoints/x").write_bytes(seal("checkpoint", 99, {}))
    with rig.log.open("wb") as log:
        stream = os.fstat(log.fileno())
        environment = os.environ | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        command = [sys.executable, "-m", "monitor", "run", *rig.arguments]
        assert subprocess.run(command, stderr=log, env=environment, timeout=60).returncode == 1
    assert rig.log.read_text().startswith("<3>") and "newer onwing" in rig.log.read_text()


def test_a_channel_that_never_arrives_is_named_with_the_nearest_that_did():
    text = never_arrived("e", ("OilP",), frozenset({"OilPress", "RPM"}), 0)
    assert text.endswith("from e: OilP (did you mean 'OilPress'?)")


def test_status_fails_only_while_a_running_engine_is_not_watched(rig):
    rig.configure(STEADY)
    publisher = rig.publisher()
    rig.start()
    t = send(publisher, "e", 0, 500)
    assert onwing(rig, "status", "--watching").exit_code == 0
    publisher.send_block("e", np.arange(t, t + 100), healthy(100, 1), ["c000"])
    publisher.flush()
    assert onwing(rig, "status").exit_code == 0
    assert onwing(rig, "status", "--watching").stderr.endswith("not being watched: e\n")
    send(publisher, "e", t + 100, 1000)
    assert onwing(rig, "status", "--watching").exit_code == 0


def test_a_feed_that_dies_while_its_engine_runs_fails_status_and_raises_no_alert(rig):
    rig.configure(TABLE | {"bus": {"silence": "1 s"}, "running": {"c003": {"max": LIMIT / 2}}})
    publisher = rig.publisher()
    rig.start()
    send(publisher, "cut off", 0, 200)
    send(publisher, "parked", 0, 200, hot=3)
    rig.until(lambda status: all(a["state"] == "stale" for a in status["assets"].values()))
    assert onwing(rig, "status").exit_code == 0
    watching = onwing(rig, "status", "--watching")
    assert watching.exit_code == 1 and watching.stderr.endswith("not being watched: cut off\n")
    assert not [event for event in rig.events() if event["asset"] == "cut off"]
    onwing(rig, "reset", "cut off")  # as for an engine that has been retired
    assert onwing(rig, "status", "--watching").exit_code == 0
