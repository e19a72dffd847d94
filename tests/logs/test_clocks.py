"""Clocks, titles and folders as recorders leave them, from `init` through to the samples."""

import numpy as np
import pandas as pd
import pytest

from monitor.errors import UserError
from monitor.ground.init import draft_config
from monitor.ground.logs import find_logs, read_each, read_whole, text
from tests.logs.test_init import drafted, noise, table
from tests.logs.test_reading import NOON, configured

DAY = 86400


def times(path):
    [block] = read_whole([path], drafted(path))
    return block.t


def of_day(seconds):
    return [f"{s // 3600 % 24:02d}:{s // 60 % 60:02d}:{s % 60:02d}" for s in seconds]


@pytest.mark.parametrize(
    ("title", "first", "start"),
    [
        ("Avidyne Engine Data Log\n3/4/24 12:00:00\n", 43200, NOON - 11 * DAY),
        ("Started 2024-03-14 23:59:58\n", 3, NOON - 43197),
        ("Flight of 15.03.2024\n", 86390, NOON + 43190),
        ("Local Time: 2024/03/14 22:00:00\nZulu Time.: 2024/03/15 05:00:00\n", 79200, NOON - 25200),
        ("Local Time: 2024/03/14 22:00:00\nZulu Time.: 2024/03/15 05:00:00\n", 18000, NOON - 25200),
        ("Exported 2024-03-15 12:00:00\n", 43200, 43200),
        ("3/4/24 12:00:00\n", 43200, 43200),
    ],
)
def test_a_title_dates_times_of_day(tmp_path, title, first, start):
    columns = {"TIME": of_day(range(first, first + 60)), "EGT": noise(900)}
    assert (times(table(tmp_path / "a.csv", columns, title)) - start).tolist() == [*range(60)]


@pytest.mark.parametrize(("date", "days"), [("3/4/2024", -11), ("15/3/2024", 0)])
def test_a_known_layout_settles_only_dates_that_are_open(tmp_path, date, days):
    log = table(tmp_path / "a.csv", {"DATE": [date], "TIME": ["12:00:00"], "E1": [900], "C1": [9]})
    assert read_whole([log], configured(["E1"]))[0].t.tolist() == [NOON + days * DAY]


@pytest.mark.parametrize("size", [300, 1 << 21])
def test_a_timer_stands_in_until_each_power_on_has_a_fix(tmp_path, monkeypatch, size):
    stamps = [f"2024-03-{day} {t}" for day in (15, 16, 24) for t in of_day(range(43200, 43260))]
    stamps[:3], stamps[60:130] = ["UNKNOWN_DATE_TIME"] * 3, ["UNKNOWN_DATE_TIME"] * 70
    columns = {"Session Time": [*range(1, 61)] * 3, "GPS Date & Time": stamps, "EGT": noise(9, 180)}
    config = drafted(table(tmp_path / "a.csv", columns))
    monkeypatch.setattr(text, "SHEET_CHARACTERS", size)
    t = read_whole([tmp_path], config)[0].t - NOON
    assert t.tolist() == [*range(120), *range(9 * DAY, 9 * DAY + 60)]


def test_rows_dated_1970_come_just_before_the_first_real_time(tmp_path):
    t = [0, 1, 2, *range(int(NOON), int(NOON) + 57)]
    assert times(table(tmp_path / "a.csv", {"t": t, "EGT": noise(9)}))[0] == NOON - 3


@pytest.mark.parametrize("size", [100, 1 << 21])
def test_an_undated_clock_that_starts_again_runs_on_but_a_glitch_stays(tmp_path, monkeypatch, size):
    t = [*range(300), *range(200)]
    t[100] = 3
    log = table(tmp_path / "a.csv", {"t": t, "EGT": noise(9, 500)})
    monkeypatch.setattr(text, "SHEET_CHARACTERS", size)
    assert times(log).tolist() == [*t[:300], *range(DAY, DAY + 200)]


@pytest.mark.parametrize(
    ("name", "per_second"),
    [("TimeUS", 10**6), ("time_boot_ms", 1000), ("Time (us)", 10**6), ("timestamp", 10**6)],
)
def test_fractions_of_a_second_since_boot(tmp_path, name, per_second):
    ticks = [400 * per_second + row * per_second // 10 for row in range(60)]
    t = times(table(tmp_path / "a.csv", {name: ticks, "RPM": noise(2400), "CHT": noise(200)}))
    np.testing.assert_allclose(t, 400 + np.arange(60) / 10)


def test_a_time_in_parts(tmp_path):
    parts = {"DATE_YEAR": 2024, "DATE_MONTH": 3, "DATE_DAY": 15, "GMT_HOUR": 12, "GMT_MINUTE": 0}
    columns = {name: [part] * 60 for name, part in parts.items()}
    columns |= {"GMT_SEC": range(60), "EGT": noise(600)}
    assert (times(table(tmp_path / "a.csv", columns)) - NOON).tolist() == [*range(60)]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("start", [0, NOON])
def test_a_data_frames_index(tmp_path, kind, start):
    index = pd.to_timedelta(np.arange(60), "s")
    frame = pd.DataFrame(
        {"EGT": noise(900)}, index + pd.Timestamp(NOON, unit="s") if start else index
    )
    getattr(frame, f"to_{kind}")(tmp_path / f"a.{kind}")
    assert (times(tmp_path / f"a.{kind}") - start).tolist() == [*range(60)]


def test_a_row_per_flight_counts_cycles(tmp_path):
    columns = {"ESN": [7, 8] * 30, "Cycles_Since_New": np.repeat(np.arange(0, 300, 10), 2)}
    columns |= {
        "Fan_Speed": noise(1800),
        "T45": noise(1900),
        "Cumulative_Washes": [0] * 50 + [1] * 10,
    }
    config = drafted(table(tmp_path / "a.csv", columns))
    assert (config.log.cycles, config.names, config.running) == (
        "Cycles_Since_New",
        ("T45", "Fan_Speed"),
        {},
    )
    assert config.alerts.false_alert_every == (1000, "flights")
    assert [(b.asset, b.t[-1]) for b in read_whole([tmp_path], config)] == [("7", 290), ("8", 290)]


def test_a_table_with_no_header(tmp_path):
    log = tmp_path / "a.txt"
    rows = np.column_stack([np.repeat([1, 2], 30), [*range(1, 31)] * 2, noise(80), noise(600)])
    np.savetxt(log, rows, "%g", newline="  \n")
    assert drafted(log).log.columns == ["unit", "cycle", "column 3", "column 4"]
    assert 'quantity = "itt"' in draft_config([log], names=["unit", "cycle", "N1", "ITT"])
    [block] = read_whole([log], configured(["y"], columns=["a", "b", "x", "y"], period=1))
    assert block.values[:, 0].tolist() == rows[:, 3].tolist()
    with pytest.raises(UserError, match=r"line 1 has 4 cells, but columns under .log. names 3"):
        read_whole([log], configured(["y"], columns=["a", "x", "y"]))


def test_logs_whose_headers_name_one_aircraft_are_one_asset(tmp_path):
    titles = {
        "a": '#airframe_info,aircraft_ident="N12",system_id="77"\n',
        "b": "Recording\nAircraft ID....: N12 \n\n",
        "c": '#airframe_info, airframe_name="Cirrus", system_id="25A"\n',
        "d": '#airframe_info,aircraft_ident="",system_id="0"\n',
        "e": "Aircraft: Cessna 172\n",
        "f": "Aircraft:,D-EABC\n",
    }
    for name, title in titles.items():
        table(tmp_path / f"{name}.csv", {"t": range(60), "EGT": noise(900)}, title)
    blocks = read_whole([tmp_path], drafted(*find_logs([tmp_path])))
    assert [block.asset for block in blocks] == ["N12", "N12", "25A", "d", "e", "D-EABC"]


@pytest.mark.parametrize("read", [read_whole, read_each])
def test_logs_with_no_rows_are_skipped_with_a_note(tmp_path, capsys, read):
    empty = {
        "a": "",
        "b": "t,EGT\n",
        "c": "Log\n3/15/24 10:00:00\nt,EGT\ns,F\n",
        "d": "t,EGT\n,70\n",
    }
    for name, content in {**empty, "e": "t,EGT\n0,900\n"}.items():
        (tmp_path / f"{name}.csv").write_text(content)
    assert [block.source for block in read([tmp_path], configured(["EGT"]))] == ["e"]
    told = capsys.readouterr().err
    assert [told.count(f"{name}.csv") for name in empty] == [1] * 4


def test_read_each_gives_the_blocks_of_read_whole_one_log_at_a_time(tmp_path):
    for name, days in {"a": (20, 11), "b": (10, 21), "c": (25, 25)}.items():
        columns = {"t": [f"2024-03-{day}" for day in days], "id": "xy", "EGT": days}
        table(tmp_path / f"{name}.csv", columns)
    config = configured(["EGT"], asset="id")
    whole = [(b.asset, b.values.item()) for b in read_whole([tmp_path], config)]
    assert [(b.asset, b.values.item()) for b in read_each([tmp_path], config)] == whole
    assert whole[:4] == [("x", 10), ("y", 11), ("x", 20), ("y", 21)]
    blocks = read_each([tmp_path], config)
    next(blocks)
    (tmp_path / "c.csv").unlink()
    with pytest.raises(UserError, match=r"c\.csv"):
        list(blocks)


@pytest.mark.parametrize(
    ("clock", "noted"),
    [
        ("07:00:00 EST", False),
        ("5:00:00 AM pdt", False),
        ("14:00:00 CEST", False),
        ("12:00:00Z", False),
        ("14:00:00 GMT+2", False),
        ("17:30:00 IST +05:30", False),
        ("12:00:00 IST", True),  # India, Ireland or Israel
    ],
)
def test_a_named_time_zone_is_applied_or_noted(tmp_path, capsys, clock, noted):
    log = table(tmp_path / "a.csv", {"time": [f"2024-03-15 {clock}"], "x": [1]})
    assert read_whole([log], configured(["x"]))[0].t.tolist() == [NOON]
    assert ("time zone" in capsys.readouterr().err) == noted
