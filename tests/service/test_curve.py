import contextlib

import pytest
import zmq.auth

from benchmarks.daemon_rig import Rig, free_address
from monitor.client import Keys, NoAnswer, Publisher, Subscriber
from monitor.sockets import Sockets
from tests.service.support import TABLE, beat_until, heard, send


def test_only_listed_keys_get_in(tmp_path):
    for name in ("daemon", "sensor", "display", "stranger"):
        zmq.auth.create_certificates(tmp_path, name)

    def keys(name):
        return Keys.load(tmp_path / f"{name}.key_secret", [tmp_path / "daemon.key"])

    sensors, alerts, catch_up = (f"tcp://{free_address()}" for _ in range(3))
    curve = {
        "key": "daemon.key_secret",
        "allowed": "display.key",
        "sensors": {sensors: "sensor.key"},
    }
    bus = {"sensors": [sensors], "alerts": alerts, "catch_up": catch_up, "curve": curve}
    bus["silence"] = "1 h"
    with contextlib.ExitStack() as stack:
        rig = stack.enter_context(Rig(tmp_path, TABLE | {"bus": bus, "state": {"max_events": 2}}))
        rig.start()
        with Publisher(sensors, keys=keys("stranger")):
            assert not rig.until(lambda s: "handshake" in s["problems"])["feeds"][sensors]

        sockets = stack.enter_context(contextlib.closing(Sockets()))
        outsiders = [sockets.connect(zmq.SUB, alerts, key) for key in (keys("stranger"), None)]
        for outsider in outsiders:
            outsider.subscribe(b"")
        display = stack.enter_context(Subscriber(alerts, catch_up, keys=keys("display")))
        beat_until(display, lambda _: display.epoch)  # in step, so that retention costs it nothing
        with Publisher(sensors, lossless=True, keys=keys("sensor")) as publisher:
            for asset in "abc":
                send(publisher, asset, 0, 1, hot=0)
        assert [e["asset"] for e in heard(display, lambda e: e["asset"] == "c")] == list("abc")
        assert not any(outsider.poll(0) for outsider in outsiders)
        for key in (keys("stranger"), None):
            with pytest.raises(NoAnswer):
                sockets.ask(catch_up, {"after": 0}, 0.3, key)

        local = rig.subscriber()  # it uses the daemon's own key; retention has left it a gap
        first = local.catch_up()[0]
        assert local.missed == first["seq"] - 1 > 0
