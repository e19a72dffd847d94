import itertools

import can
import pytest

from monitor.bridge import canbus
from monitor.bridge.canbus import Dbc

DBC = """VERSION ""
BU_: ECU
BO_ 256 Engine: 8 ECU
 SG_ N1 : 0|16@1+ (0.01,0) [0|120] "%" ECU
 SG_ OilT : 23|16@0- (0.1,-10) [0|0] "°C" ECU
 SG_ Mode : 32|2@1+ (1,0) [0|3] "" ECU
 SG_ Counter : 40|8@1+ (1,0) [0|0] "" ECU
BO_ 257 Cylinders: 4 ECU
 SG_ Page M : 0|8@1+ (1,0) [0|0] "" ECU
 SG_ EGT1 m0 : 8|16@1+ (1,0) [0|0] "K" ECU
 SG_ EGT2 m1 : 8|16@1+ (1,0) [0|0] "K" ECU
 SG_ Counter : 24|8@1+ (1,0) [0|0] "" ECU
BO_ 2364540158 EEC1: 8 ECU
 SG_ Speed : 24|16@1+ (0.125,0) [0|0] "rpm" ECU
BA_DEF_ BO_ "VFrameFormat" ENUM "StandardCAN","ExtendedCAN","reserved","J1939PG";
BA_DEF_DEF_ "VFrameFormat" "StandardCAN";
BA_ "VFrameFormat" BO_ 2364540158 3;
VAL_ 256 OilT 32767 "Sensor_Failed" ;
VAL_ 256 Mode 0 "Run" 3 "Fault" ;
"""


def frame(identifier, data, t=1.5, **more):
    more = {"is_extended_id": identifier > 0x7FF} | more
    return can.Message(t, identifier, data=bytes.fromhex(data), **more)


RUNNING = frame(256, "2823 03e8 03 07 0000")
READINGS = {"N1": 90, "OilT": 90, "Mode": 3, "Engine.Counter": 7}


@pytest.fixture
def dbc(tmp_path):
    (tmp_path / "engine.dbc").write_bytes(DBC.encode("cp1252"))
    return tmp_path / "engine.dbc"


@pytest.mark.parametrize(
    ("heard", "values", "bad"),
    [
        (RUNNING, [READINGS], 0),
        (frame(256, "ffff 7fff 03 07 0000"), [READINGS | {"N1": None, "OilT": None}], 0),
        (frame(256, "e02e ff9c 03 07 0000"), [READINGS | {"N1": 120, "OilT": -20}], 0),
        (frame(256, "d430 03e8 03 07 0000"), [READINGS | {"N1": 125}], 0),  # past the maximum
        (frame(256, "feff 03e8 03 07 0000"), [READINGS | {"N1": None}], 0),
        (frame(257, "01 e803 05"), [{"Page": 1, "EGT2": 1000, "Cylinders.Counter": 5}], 0),
        (frame(0x18F00400, "ffffff 6813 ffffff"), [{"Speed": 621}], 0),
        (frame(0x0CF00400, "ffffff 00fe ffffff"), [{"Speed": None}], 0),
        (frame(256, "2823"), [], 1),
        (frame(257, "09 e803 05"), [], 1),
        (frame(0, "", is_error_frame=True), [], 1),
        (frame(256, "", is_remote_frame=True), [], 0),
        (frame(256, "2823 03e8 03 07 0000", is_extended_id=True), [], 0),
        (frame(999, "00"), [], 0),
    ],
)
def test_frames(dbc, tally, heard, values, bad):
    assert [found.values for found in Dbc(dbc, tally).frames([heard])] == values
    assert tally.bad == bad


@pytest.mark.parametrize(("node", "speed"), [(None, 1), (1, 2)])
def test_two_j1939_engines_are_not_mixed(dbc, tally, node, speed):
    heard = [frame(0x0CF00400 + n, f"ffffff {8 + 8 * n:02x}00 ffffff") for n in (0, 1, 0, 1)]
    assert [f.values["Speed"] for f in Dbc(dbc, tally, node).frames(heard)] == [speed] * 2


@pytest.mark.parametrize("ending", ["asc", "blf", "csv", "log"])
def test_logs(run, dbc, tmp_path, ending):
    with can.Logger(tmp_path / f"flight.{ending}") as log:
        for t in (1.7e9, 1.7e9 + 0.5):
            log(frame(256, RUNNING.data.hex(), t))
    first, second = run("can", "--dbc", dbc, "--print", tmp_path / f"flight.{ending}").samples
    assert (first["values"], second["t"] - first["t"]) == (READINGS, pytest.approx(0.5))


def test_files_of_another_kind_are_named(run, dbc, tmp_path):
    (tmp_path / "flight.log").write_text("not frames\n")
    assert "as a CAN log" in run("can", "--dbc", dbc, "--print", tmp_path / "flight.log").stderr
    assert "No such file" in run("can", "--dbc", dbc, "--print", tmp_path / "lost.log").stderr
    assert "not a DBC" in run("can", "--dbc", tmp_path / "flight.log", "--print", dbc).stderr


def test_a_live_bus_is_opened_again_after_it_fails(dbc, tally, monkeypatch):
    opened, real = [], can.Bus

    def open_and_send(*arguments, **settings):
        opened.append(real(*arguments, **settings))
        sender.send(RUNNING)
        return opened[-1]

    monkeypatch.setattr(can, "Bus", open_and_send)
    monkeypatch.setattr(canbus, "RETRY_SECONDS", 0)
    with real("engine", "virtual") as sender:
        frames = Dbc(dbc, tally).frames(canbus.from_bus("virtual", "engine", None, tally))
        for found in itertools.islice(frames, 2):
            assert found.values == READINGS
            opened[-1].shutdown()
    assert len(opened) == 2
