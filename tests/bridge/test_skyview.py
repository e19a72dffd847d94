import gzip
import os
import pty
import random

import numpy as np
import pytest

from monitor.bridge.skyview import Clock, SkyView


def framed(text):
    return f"{text}{sum(text.encode()) % 256:02X}\r\n".encode()


def engine(tick=0, oil="+090"):
    stamp = f"1200{tick // 16:02}{tick % 16:02}"
    readings = f"071{oil}24502440231098000274128131259141XXX-0350123401100"
    couples = "X" * 16 + "+184+704+183+703+182+702+181+701" + "XXXX-004"
    inputs = "+0928C-0012T+0599PXXXXXXZZZZZZ+0183G+1252V" + "ZZZZZZ" * 6
    return framed(f"!32{stamp}{readings}{couples}{inputs}{'Z' * 16}065R")


# The example in Appendix E of Dynon's installation guide.
AIR = b"!1121144703-014+00003310811+01736+003-03+1013-033+110831245+01650023176C\r\n"


def test_a_capture_is_printed_with_no_configuration(run, tmp_path):
    (tmp_path / "in.gz").write_bytes(gzip.compress(AIR + framed("!2221144704XXX") + engine()[:-2]))
    result = run("skyview", "--print", tmp_path / "in.gz")
    air, ems = (sample["values"] for sample in result.samples)
    assert result.samples[0]["t"] == 21 * 3600 + 14 * 60 + 47 + 3 / 16
    assert list(air.values()) == [
        *(-1.4, 0, 331, 81.1, 1736, 0.3, -0.03, 1, 13, -330, 11, 83.1, 29.95, 1650, 23, 17)
    ]
    assert {name: value for name, value in ems.items() if value is not None} == {
        "Oil Pressure": 71,
        "Oil Temp": 90,
        "RPM L": 2450,
        "RPM R": 2440,
        "Manifold Pressure": 23.1,
        "Fuel Flow 1": 9.8,
        "Fuel Flow 2": 0,
        "Fuel Pressure": 27.4,
        "Fuel Level L": 12.8,
        "Fuel Level R": 13.1,
        "Fuel Remaining": 25.9,
        "Volts 1": 14.1,
        "Amps": -3.5,
        "Hobbs Time": 123.4,
        "Tach Time": 110,
        "Thermocouple 14": -4,
        **{f"CHT {n}": 180 + n for n in range(1, 5)},
        **{f"EGT {n}": 700 + n for n in range(1, 5)},
        "GP Input 1": 92.8,
        "GP Input 2": -12,
        "GP Input 3": 59.9,
        "GP Input 6": 18.3,
        "GP Input 7": 12.52,
        "Percent Power": 65,
    }
    assert (result.exit_code, result.stderr.strip()) == (0, "Frames: 3 good, 0 bad.")


@pytest.mark.parametrize(
    "damage",
    [
        engine().replace(b"2450", b"2451"),
        engine()[:100],
        engine()[100:],
        framed("!31" + engine()[3:-4].decode()),
        framed(engine()[:-5].decode()),
        b"\xff" * 500 + b"\n",
    ],
    ids=["digit", "cut", "joined late", "version", "short", "noise"],
)
def test_a_bad_frame_is_counted_and_costs_no_other(tally, damage):
    data = damage + engine(1)
    frames = list(SkyView(tally, False).frames(data[n : n + 7] for n in range(0, len(data), 7)))
    assert ([frame.values["RPM L"] for frame in frames], tally.bad) == ([2450], 1)


def test_random_damage_never_raises(tally):
    dice, bus = random.Random(0), SkyView(tally, False)
    for _ in range(500):
        text = bytearray(engine()[:-4])
        text[dice.randrange(3, len(text))] = dice.randrange(34, 127)
        assert len(list(bus.frames([framed(text.decode())]))) == 1


@pytest.mark.parametrize("gps_from", [0, 50, 1000])
def test_time_is_steady_though_the_sixteenths_wrap_within_a_second(gps_from):
    clock, times = Clock(None), []
    for tick in range(0, 200, 2):
        second = (86395 + tick // 16) % 86400
        hms = f"{second // 3600:02}{second // 60 % 60:02}{second % 60:02}"
        stamp = f"{hms if tick >= gps_from else '------'}{(tick + 10) % 16:02}"
        times.append(clock.time(stamp.encode()))
    assert set(np.diff(times)) == {0.125}


def test_gaps_are_kept_in_a_capture_and_live():
    recorded, live = Clock(None), Clock(iter([1000, 1000.1, 1060.2, 90000]).__next__)
    stamps = [b"12000000", b"12000002", b"12010004", b"------09"]
    assert [recorded.time(stamp) - 43200 for stamp in stamps[:3]] == [0, 0.125, 60.25]
    assert [live.time(stamp) for stamp in stamps] == [1000, 1000.125, 1060.2, 90000]


def test_names_and_units_follow_the_configuration(run, tmp_path):
    capture, config = tmp_path / "in", tmp_path / "engine.toml"
    capture.write_bytes(engine())
    config.write_text('[channels]\noil_temp.unit = "°F"\nBoost.unit = "kPa"\n')
    arguments = ["skyview", "-c", config, "--print", capture, "--rename"]
    values = run(*arguments, "gp input 3=Boost").samples[0]["values"]
    assert (values["Oil Temp"], values["Boost"]) == pytest.approx((194, 413.0), abs=0.01)
    assert "did you mean 'RPM L'" in run(*arguments, "RPM LL=RPM").stderr
    assert "configured in kPa, but the bus gives it in rpm" in run(*arguments, "RPM L=Boost").stderr
    assert "would both be" in run(*arguments, "RPM L=RPM R").stderr


def test_a_reading_that_cannot_be_converted_is_named_once(run, tmp_path, caplog):
    capture, config = tmp_path / "in", tmp_path / "engine.toml"
    capture.write_bytes(engine() * 2)
    config.write_text('[channels]\noil_temp.limits.max = 245\n"RPM L".unit = "1/min"\n')
    assert run("skyview", "-c", config, "--print", capture).samples[0]["values"]["Oil Temp"] == 90
    (said,) = (line for line in caplog.messages if "not converted" in line)
    assert "Oil Temp" in said and "degC" in said


def test_an_input_that_is_missing_or_of_another_kind_is_an_error(run, tmp_path):
    assert "no such file" in run("skyview", "--print", tmp_path / "in").stderr
    (tmp_path / "in").write_text("t,EGT\n")
    result = run("skyview", "--print", tmp_path / "in")
    assert result.exit_code == 1 and "nothing in the input could be decoded" in result.stderr


def test_a_serial_port_reaches_the_daemon_and_may_be_unplugged(daemon, bridge, tmp_path):
    port, running = tmp_path / "port", None
    for plug, oil in enumerate(["+090", "+125"]):
        master, slave = pty.openpty()
        port.symlink_to(os.ttyname(slave))
        running = running or bridge("skyview", "-c", daemon.path, "--asset", "N1AB", port)
        running.says("reading")
        daemon.until(lambda status: all(status["feeds"].values()))
        os.write(master, b"noise\r\n" + b"".join(engine(10 * plug + n, oil) for n in range(10)))
        sent = 10 * (plug + 1)
        daemon.until(lambda s, sent=sent: s["assets"].get("N1AB", {}).get("samples") == sent)
        port.unlink()
        os.close(master)
        os.close(slave)
        running.says("waiting for")
    (alert,) = daemon.until(lambda s: s["assets"]["N1AB"]["alerts"])["assets"]["N1AB"]["alerts"]
    assert (alert["kind"], alert["channels"]) == ("limit", ["oil_temp"])
    assert "257" in alert["summary"] and running.stop() == "Frames: 20 good, 2 bad."
