import tomllib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from monitor import api
from monitor.client import Publisher
from monitor.config import parse_config
from monitor.demo.simulator import CONFIG, fly, write_csv
from monitor.errors import UserError
from monitor.ground import listen
from monitor.ground.init import draft_config
from monitor.ground.logs import read_whole
from tests.logs.conftest import onwing


def drafted(*paths):
    """The configuration for some logs, once it has been shown to read them."""
    config = parse_config(tomllib.loads(draft_config(paths)))
    assert read_whole(paths, config)
    return config


def table(path, columns, above="", separator=","):
    rows = zip(*columns.values(), strict=True)
    lines = [separator.join(map(str, row)) for row in [columns, *rows]]
    path.write_text(above + "\n".join(lines) + "\n")
    return path


def noise(middle, rows=60):
    return np.random.default_rng(middle).normal(middle, 2, rows).round(2)


def test_a_piston_log_of_the_whole_aircraft(tmp_path):
    columns = {"Lcl Date": ["2024-03-15"] * 60, "Lcl Time": [f"10:00:{s:02d}" for s in range(60)]}
    columns |= {name: noise(10) for name in ("Pitch", "Roll", "HDG", "AltMSL", "AltGPS", "volt1")}
    columns |= {"IAS": noise(110), "E1 RPM": noise(2400), "E1 FFlow": noise(9)}
    columns |= {"E1 EGT1": noise(1400), "E1 OilP": noise(60), "E2 EGT1": [""] * 60}
    units = "#yyy-mm-dd,hh:mm:ss,deg,deg,deg,ft msl,ft wgs,volts,kt,rpm,gph,deg F,psi,deg F\n"
    config = drafted(table(tmp_path / "a.csv", columns, '#airframe_info, a="1"\n' + units))
    assert config.monitored == ("E1 EGT1", "E1 OilP")
    assert config.conditions == ("AltMSL", "E1 FFlow", "E1 RPM", "IAS")
    assert config.channels["E1 EGT1"].unit == "deg F"
    assert config.log.time == ["Lcl Date", "Lcl Time"]
    assert (config.running["E1 RPM"].min, config.flying["IAS"].min, config.gate) == (500, 50, {})
    egt, rpm, ias = (config.channels[name] for name in ("E1 EGT1", "E1 RPM", "IAS"))
    assert (egt.quantity, egt.engine, egt.cylinder) == ("egt", "1", 1)
    assert (rpm.engine, ias.engine) == ("1", "")


def test_a_turbofan_log(tmp_path):
    write_csv(fly(1, 1500), parse_config(CONFIG), tmp_path / "a.csv")
    config = drafted(tmp_path / "a.csv")
    assert set(config.names) == set(CONFIG["channels"])
    assert {"EGT", "FuelFlow", "N2", "OilPressure", "Vibration"} <= set(config.monitored)
    assert {"Throttle", "Altitude", "Mach", "TAT"} <= set(config.conditions)
    assert (config.log.time, config.log.asset, config.log.codes) == ("t", "asset", "codes")
    assert config.categories == ("Bleed",)


def test_unknown_columns_are_monitored_whatever_their_names(tmp_path):
    odd = ["a.b", 'say "hi"', "Öl\\x", "]\t[x"]
    columns = {"when": [f"2024-01-{day:02d}" for day in range(1, 31)], "n": range(30)}
    columns |= {name: noise(5 + at, 30) for at, name in enumerate(odd)} | {"anomaly": [0] * 30}
    config = drafted(table(tmp_path / "a.csv", columns, separator=";"))
    assert set(config.monitored) == set(odd)
    assert config.log.time == "when"
    assert config.alerts.false_alert_every == (1000, "samples")


def test_only_columns_in_most_logs_are_taken_and_a_bad_log_is_left_out(tmp_path, capsys):
    one = table(tmp_path / "1.csv", {"x (psi)": noise(1), "y": noise(2), "z (F)": noise(3)})
    two = table(tmp_path / "2.csv", {"X": noise(1), "z (C)": noise(3)})
    (tmp_path / "3.csv").touch()
    config = parse_config(tomllib.loads(draft_config([one, two, tmp_path / "3.csv"])))
    assert (config.names, config.log.period) == (("x",), 1)
    assert "3.csv: the file is empty" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("folders", "owner"),
    [
        (["N123AB"], "folder"),
        (["ESN 7301"], "folder"),
        (["skyhawk", "the twin"], "folder"),
        (["flights"], "file"),
        (["2024-03", "2024-04"], "file"),
        (["March 2024", "April 2024"], "file"),
        (["healthy", "faulty"], "file"),
    ],
)
def test_folders_name_the_assets_where_that_is_clear(tmp_path, capsys, folders, owner):
    logs = [tmp_path / folder / f"{n}.csv" for folder in folders for n in (1, 2)]
    for log in logs:
        log.parent.mkdir(exist_ok=True)
        table(log, {"t": range(60), "x": noise(1)})
    assert drafted(*logs).log.asset_from == owner
    assert ("no trend" in capsys.readouterr().err) == (owner == "file")


def test_a_channel_that_a_few_logs_lack_is_still_watched(tmp_path, capsys):
    for n in range(4):
        columns = {"t": range(600), "EGT1": noise(1400 + n, 600), "RPM": noise(2400 + n, 600)}
        table(tmp_path / f"{n}.csv", columns | {"OilP" if n else "CHT1": noise(60 + n, 600)})
    config = drafted(*sorted(tmp_path.iterdir()))
    assert (config.monitored, config.log.optional) == (("EGT1", "OilP"), ("OilP",))
    assert "CHT1" in capsys.readouterr().err
    model, _ = api.train(config, tmp_path)
    failing = columns | {"OilP": noise(62, 600) - 40 * (np.arange(600) > 400)}
    assert api.scan(config, failing, model).events[0]["channels"] == ["OilP"]
    with pytest.raises(UserError, match="no column 'EGT1'"):
        api.scan(config, {"t": [0], "RPM": [0]})


def test_notes_among_the_logs_are_left_out_and_an_odd_log_is_named(tmp_path, capsys):
    notes = tmp_path / "README.txt"
    notes.write_text("notes\n2024\n")
    odd = table(tmp_path / "odd.csv", {"x": noise(1), "why": noise(2)})
    usual = [table(tmp_path / f"{n}.csv", {"x": noise(n), "y": noise(2)}) for n in (1, 2)]
    draft = draft_config([notes, odd, *usual])
    assert parse_config(tomllib.loads(draft)).names == ("x", "y")
    assert "in too few logs: why" in draft
    told = capsys.readouterr().err
    assert f"left out {notes}: it has none of the columns" in told and "`train` stops" in told


def test_one_log_settles_the_dates_of_another(tmp_path, capsys):
    logs = [
        table(
            tmp_path / f"{day}.csv",
            {"t": [f"{day}/02/2024 1:00:0{s}" for s in range(9)], "x": noise(1, 9)},
        )
        for day in ("01", "13")
    ]
    assert drafted(*logs).log.dates == "day-first"
    assert '# dates = "month-first"' in draft_config(logs[:1])
    assert "choose one" in capsys.readouterr().err


def test_a_log_with_no_numbers_is_refused(tmp_path):
    with pytest.raises(UserError, match="no column of numbers"):
        draft_config([table(tmp_path / "a.csv", {"index": range(30), "who": ["me"] * 30})])


def test_what_is_missing_from_a_draft_is_told(tmp_path, capsys):
    columns = {"t": range(60), "RPM": [0] * 60, "CHT": noise(20), "OilP": ["5 psi"] * 60}
    assert drafted(
        table(tmp_path / "a.csv", columns | {"OilT": noise(21), "MAP": noise(29)})
    ).names == ("CHT", "OilT", "MAP")
    told = capsys.readouterr().err
    assert "not plain numbers: OilP" in told and "No engine runs" in told


def test_a_draft_from_the_bus(tmp_path, monkeypatch):
    monkeypatch.setattr(listen, "MAX_CELLS", 100)  # which ends the listening
    address = f"ipc://{tmp_path}/bus"
    with ThreadPoolExecutor() as pool, Publisher(address) as bus:
        result = pool.submit(onwing, "init", "--listen", address, "--for", "1min")
        bus.wait()
        bus.send_block("N12", range(60), np.c_[noise(2400), noise(1400)], ["RPM", "EGT1"])
        config = parse_config(tomllib.loads(result.result().stdout))
    assert (config.bus.sensors, config.names) == ((address,), ("EGT1", "RPM"))
    assert config.running["RPM"].min == 500
    for wrong in ([], ["--listen", address, tmp_path], ["--listen", address, "--for", "soon"]):
        assert onwing("init", *wrong).exit_code == 2
