"""Logs as they are really written give the same samples, or an error that names the cause."""

import gzip
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from monitor.config import parse_config
from monitor.errors import UserError
from monitor.ground.logs import find_logs, read_log, read_whole, text
from monitor.samples import category_number

NOON = datetime(2024, 3, 15, 12, tzinfo=UTC).timestamp()
CLEAN = "t,EGT,Oil Press\n0,1400.5,60\n1,1401.25,\n2,1399,-2.5\n"
VALUES = [[1400.5, 60], [1401.25, np.nan], [1399, -2.5]]


def configured(channels=("EGT", "Oil Press"), **log):
    channels = channels if isinstance(channels, dict) else {name: {} for name in channels}
    return parse_config({"channels": channels, "log": log})


@pytest.fixture
def read(tmp_path):
    def read(content, *channels, name="log.csv", label=None, **log):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_whole([path], configured(*channels, **log), label)

    return read


SAVINGS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped": 't,EGT,Oil Press\n0,"1,400.5",60\n1,"1,401.25",\n2,"1,399",-2.5\n',
    "grouped by points": "t;EGT;Oil Press\n0;1.400,5;60\n1;1.401,25;\n2;1.399;-2,5\n",
    "aligned": '# t  EGT  "Oil Press"\n  0  1400.5  60\n  1 1401.25 NA\n  2  1399  -2.5\n',
    "padded": CLEAN.replace(",", ",   "),
    "quoted": '"t","EGT","Oil Press"\n"0","1400.5","60"\n"1", "1401.25",""\n"2","1399","-2.5"\n',
    "title": 'Engine log\nEGT, and more\n\n#made, by="x"\n' + CLEAN,
    "units and types": CLEAN.replace("Press\n", "Press\ns,deg F,psi\nfloat,float,float\n"),
    "units in names": CLEAN.replace("EGT,Oil Press", "EGT (°F),Oil Press [psi]"),
    "retyped names": CLEAN.replace("t,EGT,Oil Press", "T, egt ,OIL_PRESS"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "comment": CLEAN.replace("\n1,", "\n# engine, restarted, twice\n1,"),
    "header again": CLEAN.replace("\n2,", "\nt,EGT,Oil Press\n2,"),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("Press,", "Press"),
    "not available": CLEAN.replace("25,", "25,N/A"),
    "totals": "n," + CLEAN.replace("\n", "\n1,")[:-2] + "Total,,4200,57\nAverage,,1400,29\n\n",
    "padded, with a word": CLEAN.replace("25,", "25,NA").replace(",", ",   "),
    "cut short": CLEAN + "3,14",
    "padded with nul": CLEAN + "\0" * 99,
    "other columns": 'a,t,EGT,a,Oil Press,note\n,0,1400.5,5" x,60,"two\nlines"\n'
    "?,1,1401.25,,,\n1,2,1399,2,-2.5,some, more\n".replace("some, more", '"some, more"'),
    "latin-1 elsewhere": CLEAN.replace("Press\n", "Press\ns,°F,psi\n").encode("latin-1"),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_savings_give_the_same_samples(read, saving):
    [block] = read(SAVINGS[saving], time="t")
    np.testing.assert_array_equal(block.values, VALUES)
    assert block.t.tolist() == [0, 1, 2]
    assert (block.asset, block.new_log) == ("log", True)


@pytest.mark.parametrize("times", [range(40, 0, -1), np.random.default_rng(0).permutation(40)])
def test_rows_sorted_another_way_are_refused(read, times):
    with pytest.raises(UserError, match=r"line \d: the time runs backwards.*oldest first"):
        read("t,EGT\n" + "".join(f"{t},1400\n" for t in times), ["EGT"], time="t")


def test_a_day_number_beside_a_time_of_day(read):
    [block] = read("Date,Time,EGT\n45366,12:00:00,1\n45367,12:00:01,2\n", ["EGT"])
    assert block.t.tolist() == [NOON, NOON + 86401]


def test_padding_does_not_make_another_code(read):
    log = "t,EGT,c\n0,1,LOW OIL\n20,1,LOW\u00a0OIL\n40,1,LOW OIL\0\0\n"
    [block] = read(log, ["EGT"], codes="c")
    assert block.codes == [(row, "LOW OIL") for row in range(3)]


def test_a_code_that_stands_occurs_again_before_its_alert_could_clear(read):
    log = "t,EGT,c\n" + "".join(f"{t},1,{'OIL CHIP' * (t >= 100)}\n" for t in range(3000))
    [block] = read(log, ["EGT"], codes="c", time="t")
    assert [row for row, _ in block.codes] == [100, 600, 1200, 1800, 2400]


def test_gzip_and_parquet(read, tmp_path):
    [packed] = read(gzip.compress(CLEAN.encode()), name="N12.csv.gz", time="t")
    stamps = pa.array([int(NOON * 1000) + 500 * i for i in range(3)], pa.timestamp("ms", "CET"))
    columns = {"EGT": [1400.5, 1401.25, 1399], "Oil Press": [60, None, -2.5], "x": [[1], [], []]}
    pq.write_table(pa.table({"t": stamps, **columns}), tmp_path / "N12.parquet")
    [table] = read_whole([tmp_path / "N12.parquet"], configured(time="t"))
    for block in (packed, table):
        np.testing.assert_array_equal(block.values, VALUES)
        assert block.asset == "N12"
    assert (table.t - NOON).tolist() == [0, 0.5, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("t,EGT,Oil Press\n", "no rows"),
        (CLEAN.replace("EGT", "EGT1"), r"no column 'EGT' \(did you mean 'EGT1'"),
        ("t,EGT,EGT,Oil Press\n0,1,2,3\n", "2 columns are called 'EGT'"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("0,1400,60\n1,1401,61\n", "no header"),
        ("t,EGT,Oil Press\n0,hot,1\n1,cold,2\n", "line 2: 'EGT' holds text .*category"),
        ("t,EGT,Oil Press\n0,1,1\n1,2 F,2\n2,3 F,2\n", "line 3: 'EGT' is '2 F', which is not"),
        ("t\tEGT\tOil Press\n0\t1,400\t60\n", "line 2: 'EGT' is '1,400'.*set decimal"),
        ("t;EGT;Oil Press\n0;950;60\n1;1.050;60\n", "line 3: 'EGT' is '1.050'.*set decimal"),
        ("t,EGT,Oil Press\n24-03-05 10:00:00,1,1\n", "two ways: set dates"),
        ("t,EGT,Oil Press\n" + "0,1400,5,60,1\n" * 9, "line 2 has 5 cells but the header has 3"),
        (CLEAN + '3,"1400,60\n' + "4,1,1\n" * 30, "line 5 opens a quotation"),
        ("t,EGT,Oil Press\n01/02/2024 10:00:00,1,1\n", "two ways: set dates"),
        ("t,EGT,Oil Press\n10:00,1,1\n10:01,1,1\n", "hours and minutes, or minutes and"),
        ("t,EGT,Oil Press\n2024-13-45 10:00:00,1,1\n", "line 2: the time '2024-13-45"),
        ("t,EGT,Oil Press\n,1,1\n,2,2\n", "no rows with a time"),
    ],
)
def test_errors_name_the_file_and_the_cause(read, content, message):
    with pytest.raises(UserError, match=f"log.csv: .*{message}"):
        read(content, time="t")


def test_a_damaged_archive_is_an_error(read):
    with pytest.raises(UserError, match=r"log\.csv\.gz: .*[Tt]runcated"):
        read(gzip.compress(CLEAN.encode() * 50)[:-20], name="log.csv.gz", time="t")


def test_a_unit_is_never_taken_for_a_name_or_for_another_unit(read):
    content = "t,Speed,EGT\ns,rpm,deg C\n0,2300,700\n"
    with pytest.raises(UserError, match="no column 'RPM'"):
        read(content, ["RPM", "EGT"], time="t")
    with pytest.raises(UserError, match="'EGT' is in deg C here, but configured in degF"):
        read(content, {"EGT": {"unit": "degF"}}, time="t")
    assert read(content, {"EGT": {"unit": "°C"}}, time="t")[0].values.tolist() == [[700]]


def test_a_channel_is_not_confused_with_the_clock_or_a_title(read):
    assert read("T\n20\n19\n", ["T"])[0].t.tolist() == [0, 1]
    assert read("T\nt,T\n5,20\n", ["T"])[0].t.tolist() == [5]
    with pytest.raises(UserError, match="no column 'T'"):
        read("t,x\n0,1\n", ["T"], time="t")


def test_strays_are_skipped_and_told(read, capsys):
    rows = [f"{t},1400,60" for t in range(20)]
    rows[3], rows[5], rows[7] = "3,FAIL,60", "5,1400,6@0", "7,14"
    content = "\n".join(["t,EGT,Oil Press", *rows, "End,28000,1200", "20,1400,6"])
    [block] = read(content, time="t")
    assert block.t.tolist() == [t for t in range(20) if t != 7]
    assert np.argwhere(np.isnan(block.values)).tolist() == [[3, 0], [5, 1]]
    told = capsys.readouterr().err
    for remark in ("'FAIL' in 'EGT' as no reading (line 5)", "3 cells (line 9)", "short (line 23)"):
        assert remark in told
    assert "no readable time (line 22)" in told


@pytest.mark.parametrize(
    ("first", "second", "log"),
    [
        ("2024-03-15 12:00:00", "2024-03-15 12:00:01", {}),
        ("2024-03-15T12:00:00.000Z", "2024-03-15T13:00:01+01:00", {}),
        ("2024-03-15T13:00:00.0+01:00", "2024-03-15T12:00:01Z", {}),
        ("2024-03-15T13:00:00+01:00", "2024-03-15T12:00:01", {}),
        ("15.03.2024 12:00:00", "15.03.2024 12:00:01", {}),
        ("3/15/2024 12:00:00 PM", "3/15/24 5:00:01 am -0700", {}),
        ("15/03/2024 12:00:00", "15-Mar-2024 12:00:01", {"dates": "day-first"}),
        (int(NOON), NOON + 1, {}),
        (int(NOON * 1000), int(NOON * 1000) + 1000, {}),
        ("45366.5", "45366.500011574", {}),
    ],
)
def test_spellings_of_time(read, first, second, log):
    [block] = read(f"t,EGT\n{first},1\n{second},2\n", ["EGT"], time="t", **log)
    assert (block.t - NOON).tolist() == [0, 1]


def test_times_pass_as_they_are_but_for_midnight(read):
    times = ["23:59:58", "23:59:59", "23:59:59", "23:59:50", "00:00:00", "00:00:01.5"]
    [block] = read("Time,EGT\n" + "".join(f"{t},1\n" for t in times), ["EGT"])
    assert (block.t - 86400).tolist() == [-2, -1, -1, -10, 0, 1.5]


def test_time_in_its_unit_or_by_period(read, capsys):
    assert read("t (min),EGT\n0,1\n2,1\n", ["EGT"], time="t")[0].t.tolist() == [0, 120]
    assert read("EGT\n1\n1\n", ["EGT"], period="3 min")[0].t.tolist() == [0, 180]
    assert not capsys.readouterr().err
    assert read("EGT\n1\n1\n", ["EGT"])[0].t.tolist() == [0, 1]
    assert "1 s apart" in capsys.readouterr().err


def test_garmin_rows_before_the_clock_is_set_keep_their_readings(read):
    [block] = read(
        '#airframe_info, log_version="1.03"\n'
        "#yyy-mm-dd, hh:mm:ss,   hh:mm,   deg F\n"
        "  Lcl Date, Lcl Time, UTCOfst, E1 EGT1\n"
        "          ,         ,        ,        \n"
        "          ,         ,        ,   71.00\n"
        "2024-03-15, 07:00:00,  -05:00,   72.00\n"
        "2024-03-15, 07:00:01,  -05:00,        \n"
        "          ,         ,        ,   74.00\n",
        ["E1 EGT1"],
    )
    assert (block.t - NOON).tolist() == [-1, 0, 1, 1]
    np.testing.assert_array_equal(block.values[:, 0], [71, 72, np.nan, 74])


@pytest.mark.parametrize("name", ["EGT1", "EGT1 (deg F)", "E1 EGT1"])
def test_a_column_answers_to_both_rows_of_names(read, name):
    content = "Sats,Oil Temp (deg F),EGT1 (deg F)\n,E1 OilT,E1 EGT1\n4,180,1300\n"
    assert read(content, [name], period=1)[0].values.tolist() == [[1300]]


def test_categories_codes_and_labels(read):
    channels = {"EGT": {}, "Valve": {"type": "category"}}
    rows = ["0,1,3,A / B,ok", "1,1,3.0,A,ok", "2,1, open,,7.0", "3,1,,A;C,7", "99,1,NA,A,7"]
    content = "\n".join(["t,EGT,Valve,CAS,fault", *rows, ""])
    [block] = read(content, channels, time="t", codes="CAS", label="fault")
    assert [block.texts.get(n) for n in block.values[:, 1]] == ["3", "3", "open", None, None]
    assert block.values[2, 1] == category_number("open")
    assert block.codes == [(0, "A"), (0, "B"), (3, "A"), (3, "C"), (4, "A")]
    assert block.labels.tolist() == ["ok", "ok", "7", "7", "7"]


def test_sheets_of_any_size_give_the_same_blocks(read, monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        f"{(23 + i // 600) % 24:02d}:{i // 10 % 60:02d}:{i % 10:02d},e{rng.integers(3)},"
        f'{rng.normal():.2f},{"AB"[i // 70 % 2]},"a\nb"'
        for i in range(900)
    ]
    content = "\n".join(["t,id,EGT,code,note", *rows, ""])
    log = {"time": "t", "asset": "id", "codes": "code"}
    whole = read(content, ["EGT"], **log)
    monkeypatch.setattr(text, "SHEET_CHARACTERS", 150)
    pieces = list(read_log(tmp_path / "log.csv", configured(["EGT"], **log)))
    assert len(pieces) > 100 and sum(block.new_log for block in pieces) == 3
    for one, other in zip(whole, read(content, ["EGT"], **log), strict=True):
        assert (one.asset, one.codes) == (other.asset, other.codes)
        assert one.t.tolist() == other.t.tolist() == sorted(one.t)
        assert one.values.tolist() == other.values.tolist()
    assert sum(map(len, whole)) == 900


def test_folders_are_read_in_natural_order_and_dated_logs_by_date(tmp_path):
    folder = tmp_path / "N12"
    folder.mkdir()
    for name, day in (("f10.csv", 20), ("f2.CSV", 25), ("f1.csv", 22), (".hidden.csv", 1)):
        (folder / name).write_text(f"t,EGT\n2024-03-{day} 10:00:00,1\n")
    (folder / "report.html").touch()
    assert [p.stem for p in find_logs([tmp_path, folder / "f1.csv"])] == ["f1", "f2", "f10"]
    blocks = read_whole([tmp_path], configured(["EGT"], asset_from="folder"))
    assert [(b.asset, b.source) for b in blocks] == [("N12", "f10"), ("N12", "f1"), ("N12", "f2")]
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match="no logs in this folder"):
        find_logs([tmp_path / "empty"])


def test_damage_gives_samples_or_a_clear_error(read):
    rng = np.random.default_rng(0)
    rows = [f"15/03/2024,10:00:{s:02d},e{s % 2},{1400 + s}.5,open,A;B" for s in range(30)]
    clean = "\n".join(["title", "day,t,id,EGT,Valve,code", ",,,degF,,", *rows, ""]).encode()
    channels = {"EGT": {}, "Valve": {"type": "category"}}
    outcomes = set()
    for _ in range(300):
        content = bytearray(clean[: rng.choice([len(clean), rng.integers(len(clean))])])
        for place in rng.integers(len(content) + 1, size=3):
            content[place : place + rng.integers(3)] = bytes(
                rng.choice(list(b'\0\xff\n",;:/ -9e'), 2).tolist()
            )
        try:
            blocks = read(bytes(content), channels, time=["day", "t"], asset="id", codes="code")
        except UserError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            assert all(np.isfinite(block.t).all() for block in blocks)
    assert outcomes == {"read", "refused"}
