"""Kills, hangs, damage and a full disk."""

import os
import resource
import shutil
import signal
import socket
import sys
from pathlib import Path

import msgpack
import psutil

from benchmarks import endurance
from benchmarks.daemon_rig import channels
from kernels import cache
from monitor.client import Subscriber
from monitor.service.store.files import file_name, lock
from tests.service.support import TABLE, beat_until, heard, limit_events, onwing, send, states

STEADY = TABLE | {"bus": {"silence": "1 h"}}  # a slow test does not make its assets stale


def test_short_endurance_of_kills(tmp_path):
    assert endurance.survive_kills(tmp_path, kills=14).faults == []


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


def hang(rig, hung_after):
    """Raise an alert, stop the sidecar in its tracks, and send a sample that raises another."""
    rig.configure(STEADY | {"service": {"hung_after": hung_after}})
    publisher = rig.publisher()
    rig.start()
    send(publisher, "e", 0, 5, hot=0)
    status = rig.until(lambda status: status["ready"])
    hung = psutil.Process(status["sidecar_pid"])
    rig.path.write_text("an edit that is not meant for this run")
    hung.suspend()
    # After a rest, `send` would first wait for the sidecar to confirm that it is there.
    sample = msgpack.packb({"t": 0, "values": {"c001": 5000}})
    publisher._socket.send_multipart([b"sensors/other/", sample])
    return hung, status["sidecar_restarts"]


def test_ingest_goes_on_beside_a_hung_sidecar_and_leaves_no_orphan(rig):
    hang(rig, "1 h")
    assert rig.until(lambda status: "other" in status["assets"])["sidecar_restarts"] == 0
    rig.kill(sidecar=False)
    os.close(lock(rig.config.state.dir))  # which the orphan held too


def test_a_hung_sidecar_is_replaced(rig):
    hung, restarts = hang(rig, "2 s")
    events = heard(rig.subscriber(), lambda event: event["asset"] == "other")
    assert [e["asset"] for e in events if e["state"] == "raised"] == ["e", "other"]
    assert not hung.is_running() and rig.status()["sidecar_restarts"] == restarts + 1


DIE_AFTER_PUBLISHING = """
import os
from monitor.service.store.journal_writer import JournalWriter

def commit(self, commit=JournalWriter.commit):
    self.doomed = bool(self._held)
    commit(self)

def note(self, note=JournalWriter.note):
    if getattr(self, "doomed", False):
        os.kill(os.getpid(), 9)
    note(self)

JournalWriter.commit, JournalWriter.note = commit, note
"""


def test_a_kill_between_publishing_and_the_mark_loses_and_doubles_nothing(rig):
    (rig.folder / "sitecustomize.py").write_text(DIE_AFTER_PUBLISHING)
    rig.configure(STEADY)
    publisher, subscriber = rig.publisher(), rig.subscriber()
    rig.start(PYTHONPATH=os.pathsep.join([str(rig.folder), *sys.path]))
    beat_until(subscriber, bool)
    send(publisher, "e", 0, 1, hot=0)
    assert "restarted before it answered" in onwing(rig, "ack", rig.events()[0]["id"]).stderr
    assert onwing(rig, "reset", "e").exit_code == 0
    events = heard(subscriber, lambda event: event["state"] == "cleared")
    assert events == rig.events() and [event["seq"] for event in events] == [1, 2, 3]
    assert states(events) == ["raised", "acknowledged", "cleared"]
    status = rig.status()
    assert status["sidecar_restarts"] == 3 and "journal damage" not in status["problems"]


def test_a_subscriber_that_starts_first_misses_nothing_after_its_first_heartbeat(rig):
    rig.configure(STEADY)
    with Subscriber.of(rig.config, after=None) as subscriber:
        assert subscriber.poll(0) == []
        publisher = rig.publisher()
        rig.start()
        beat_until(subscriber, bool)
        send(publisher, "e", 0, 5, hot=0)
        assert subscriber.catch_up() == rig.events() != []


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
        rig.configure(STEADY)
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
    rig.configure(STEADY | {"alerts": {"false_alert_every": "20 h"}})
    rig.start(ONWING_CACHE=damaged_cache(rig.folder / "cache"))
    for asset in ("kept", "washed", "spoiled"):
        send(publisher, asset, t, 40, hot=0 if asset == "kept" else None)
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
    rig.configure(STEADY | channels(5))
    rig.start()
    send(publisher, "washed", t + 40, 40)
    send(publisher, "kept", t + 40, 10, hot=0)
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


def test_an_open_alert_outlasts_a_journal_that_is_damaged_at_the_start(rig):
    rig.configure(STEADY)
    publisher = rig.publisher()
    rig.start()
    t = send(publisher, "e", 0, 5, hot=0)
    (raised,) = limit_events(rig, "e")
    rig.stop()
    with (rig.config.state.dir / "journal.db").open("r+b") as journal:
        journal.seek(4096)  # the page of the events
        journal.write(b"\xff" * 4096)
    assert "journal damage" in rig.start().status()["problems"]
    send(publisher, "e", t, 100)
    last = limit_events(rig, "e")[-1]
    assert (last["id"], last["state"]) == (raised["id"], "cleared")
    assert last["epoch"] != raised["epoch"]
