"""Kills, hangs, damage and a full disk."""

import os
import resource
import shutil
import signal
import socket
from pathlib import Path

from benchmarks import endurance
from benchmarks.daemon_rig import channels
from kernels import cache
from monitor.service.files import file_name, lock
from tests.service.support import TABLE, heard, limit_events, onwing, send, states


def test_short_endurance_of_kills(tmp_path):
    assert endurance.survive_kills(tmp_path, kills=6).faults == []


def test_short_endurance_of_memory(tmp_path):
    assert endurance.run_long(tmp_path, samples=400_000).faults == []


def test_the_audit_notices_a_lost_or_doubled_event():
    first = {"id": "a", "asset": "standing", "t": 0, "kind": "limit", "state": "raised"}
    first |= {"seq": 1, "epoch": "x", "durable": True}
    both, excursions = [first, first | {"seq": 2}], [("standing", 0)]
    assert endurance.audit([first], [first], excursions) == []
    assert endurance.audit([first], [], excursions)
    assert endurance.audit(both, both, excursions)
    assert endurance.audit([first], [first], [("standing", 1)])


def test_a_hung_sidecar_is_replaced_while_ingest_goes_on(rig):
    rig.configure(TABLE | {"service": {"hung_after": "2 s"}})
    publisher, subscriber = rig.publisher(), rig.subscriber()
    rig.start()
    send(publisher, "e", 0, 5, hot=0)
    hung = rig.processes()[1]
    hung.suspend()
    rig.path.write_text("an edit that is not meant for this run")
    publisher.send("other", 0, {"c001": 5000})
    assert rig.until(lambda status: "other" in status["assets"])["sidecar_restarts"] == 0
    events = heard(subscriber, lambda event: event["asset"] == "other")
    assert [e["asset"] for e in events if e["state"] == "raised"] == ["e", "other"]
    assert not hung.is_running() and rig.status()["sidecar_restarts"] == 1

    rig.processes()[1].suspend()
    rig.kill(sidecar=False)
    os.close(lock(rig.config.state.dir))  # which the orphan held too


def damaged_cache(folder):
    """A copy of the compile cache, in which one quick kernel is cut short."""
    for source in filter(Path.exists, cache.folders()):
        shutil.copytree(source, folder, dirs_exist_ok=True)
    smallest = min(folder.glob("kernels.rank.*"), key=lambda path: path.stat().st_size)
    for path in folder.glob(smallest.name.partition("-")[0] + "-*"):
        path.write_bytes(path.read_bytes()[:-1])
    return str(folder)


def test_state_outlasts_a_stop_damage_a_changed_configuration_and_a_kill(rig):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")  # the kernel picks an abstract name
        systemd.settimeout(60)
        publisher = rig.publisher()
        rig.start(NOTIFY_SOCKET="@" + systemd.getsockname()[1:].decode())
        assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
    for asset in ("kept", "washed", "spoiled"):
        t = send(publisher, asset, 0, 3000)
    t = send(publisher, "kept", t, 5, hot=0)
    alert = limit_events(rig, "kept")[0]["id"]
    onwing(rig, "ack", alert)
    sidecar = rig.processes()[1]
    assert rig.stop(signal.SIGINT) == 0 and not sidecar.is_running()
    assert alert in onwing(rig, "alerts").stdout

    checkpoints = rig.config.state.dir / "checkpoints"
    unwashed = (checkpoints / file_name("washed")).read_bytes()
    (checkpoints / file_name("spoiled")).write_bytes(unwashed[:-100])
    rig.configure(TABLE | {"alerts": {"false_alert_every": "20 h"}})
    rig.start(ONWING_CACHE=damaged_cache(rig.folder / "cache"))
    for asset in ("kept", "washed", "spoiled"):
        send(publisher, asset, t, 100, hot=0 if asset == "kept" else None)
    status = rig.status()
    assert [status["assets"][a]["state"] for a in ("washed", "spoiled")] == ["watching", "learning"]
    assert "damaged" in status["problems"]["checkpoint damage"]
    assert "damaged" in status["problems"]["compile cache"]
    assert [p.read_bytes() for p in rig.config.state.dir.glob("damaged/*")] == [unwashed[:-100]]
    marks = {a["id"]: a["acknowledged"] for a in status["assets"]["kept"]["alerts"]}
    assert marks[alert]

    onwing(rig, "reset", "washed")
    rig.kill()
    (checkpoints / file_name("washed")).write_bytes(unwashed)  # as if the kill had come first
    rig.configure(TABLE | channels(5))
    rig.start()
    send(publisher, "washed", t + 100, 60)
    send(publisher, "kept", t + 100, 10, hot=0)
    assert rig.status()["assets"]["washed"]["state"] == "learning"
    assert {event["id"] for event in limit_events(rig, "kept")} == {alert}
    assert "cleared" not in states(limit_events(rig, "kept"))
    assert "Traceback" not in rig.log.read_text()


def test_a_disk_that_takes_nothing_stops_no_alert(rig):
    def allow(size):
        for process in rig.processes():
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def raised(asset):
        send(publisher, asset, 0, 5, hot=0)
        events = heard(subscriber, lambda event: event["asset"] == asset)
        return [(e["asset"], e["durable"]) for e in events if e["state"] == "raised"]

    publisher, subscriber = rig.publisher(), rig.subscriber()
    rig.start()
    allow(0)
    assert raised("held") == [("held", False)]
    rig.until(lambda status: {"journal", "checkpoints"} <= set(status["problems"]))
    allow(resource.RLIM_INFINITY)
    rig.until(lambda status: not {"journal", "checkpoints"} & set(status["problems"]))
    assert limit_events(rig, "held")[0]["durable"]

    allow(0)
    assert raised("gone") == [("gone", False)]
    rig.kill()
    rig.start()
    assert raised("after") == [("after", True)]  # under the seq that "gone" had
