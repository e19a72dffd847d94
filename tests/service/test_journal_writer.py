import shutil
import sqlite3

import pytest

from monitor.config.service import State
from monitor.errors import UserError
from monitor.service.problems import Problems
from monitor.service.store import journal_writer
from monitor.service.store.files import file_name
from monitor.service.store.journal import FILE, KEPT_FOLDER, Journal
from monitor.service.store.journal_writer import JournalWriter
from tests.service.support import event


def opened(folder, **settings):
    problems = Problems()
    return JournalWriter(State(dir=folder, **settings), problems), problems.current


def write(journal, numbers):
    events = [journal.add(event(number)) for number in numbers]
    journal.put("asset", "e", 0, {"asset": "e", "last": numbers[-1]})
    journal.commit()
    return events


def stored(folder):
    with Journal(folder) as journal:
        return list(journal.events())


def fill(folder, count=200):
    journal, _ = opened(folder)
    events = write(journal, range(count))
    journal.close()
    return events


def test_seq_epoch_and_state_outlast_a_restart(tmp_path):
    first = fill(tmp_path, 700)
    journal, problems = opened(tmp_path)
    assert journal.assets["e"]["last"] == 699
    events = first + write(journal, [700])
    assert stored(tmp_path) == events
    assert [e["seq"] for e in events] == list(range(1, 702))
    assert {(e["epoch"], e["durable"]) for e in events} == {(first[0]["epoch"], True)}
    assert not problems


def test_retention_bounds_the_files(tmp_path):
    journal, _ = opened(tmp_path, max_events=50)
    for start in range(0, 20_000, 50):
        write(journal, range(start, start + 50))
        journal.tidy()
    assert [e["seq"] for e in journal.since(0)[0]] == list(range(19_951, 20_001))
    assert (tmp_path / FILE).stat().st_size < 100_000
    assert (tmp_path / f"{FILE}-wal").stat().st_size <= journal_writer.BALLAST_BYTES


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: bytes(100) + data[100:],
        lambda data: data[: len(data) // 2],
        lambda data: data[:-8192] + b"\xff" * 8192,
        lambda data: data[:60] + (0).to_bytes(4) + data[64:],
    ],
    ids=["emptied", "header", "cut short", "pages", "no format"],
)
def test_a_damaged_journal_is_set_aside_and_replaced(tmp_path, spoil):
    old = fill(tmp_path)
    damaged = spoil((tmp_path / FILE).read_bytes())
    (tmp_path / FILE).write_bytes(damaged)
    with pytest.raises(UserError, match="cannot read the journal"):
        stored(tmp_path)
    journal, problems = opened(tmp_path)
    (new,) = write(journal, [0])
    assert new["durable"] and new["seq"] == 1 and new["epoch"] != old[0]["epoch"]
    assert "damaged" in problems["journal damage"]
    assert [path.read_bytes() for path in (tmp_path / "damaged").glob("*.db")] == [damaged]


def test_open_alerts_outlast_damage_to_another_part_of_the_journal(tmp_path):
    fill(tmp_path)
    data = bytearray((tmp_path / FILE).read_bytes())
    page = data.index(b"summary 000100") // 4096 * 4096
    data[page : page + 4096] = b"\xff" * 4096
    (tmp_path / FILE).write_bytes(data)
    for start in range(2):
        journal, problems = opened(tmp_path)
        assert ("journal damage" in problems) == (start == 0)
        assert journal.assets == {"e": {"asset": "e", "last": 199}} and journal.head["seq"] == 0
        journal.close()


def test_a_changed_byte_costs_one_event(tmp_path):
    events = fill(tmp_path)
    path = tmp_path / FILE
    path.write_bytes(path.read_bytes().replace(b"summary 000100", b"summary 000900"))
    journal, problems = opened(tmp_path)
    assert journal.since(0) == (events[:100] + events[101:], 200)
    assert problems["journal records"].startswith("1 ")


def test_events_lost_with_a_damaged_log_are_told_and_their_seq_not_reused(tmp_path):
    fill(tmp_path, 3)
    (running := opened(tmp_path)[0]).tidy()
    write(running, range(3, 6))
    running.tidy()
    crashed = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-crashed"))
    running.close()
    (crashed / f"{FILE}-wal").write_bytes(b"junk" * 1000)
    journal, problems = opened(crashed)
    assert "events 4 to 6" in problems["journal damage"]
    assert write(journal, [6])[0]["seq"] == 7
    assert [path.read_bytes() for path in crashed.glob("damaged/*")] == [b"junk" * 1000]


@pytest.mark.parametrize("loss", ["journal", "latest events"])
def test_a_loss_is_told_at_one_start_only(tmp_path, loss):
    fill(tmp_path, 3)
    older = (tmp_path / FILE).read_bytes()
    fill(tmp_path, 3)
    (tmp_path / FILE).write_bytes(b"junk" * 1000 if loss == "journal" else older)
    first, problems = opened(tmp_path)
    assert "journal damage" in problems
    first.close()
    second, problems = opened(tmp_path)
    assert not problems and second.head == first.head


def test_damaged_samples_are_named(tmp_path):
    fill(tmp_path, 1)
    (tmp_path / KEPT_FOLDER).mkdir()
    (tmp_path / KEPT_FOLDER / file_name("e-0")).write_bytes(b"junk")
    with Journal(tmp_path) as journal, pytest.raises(UserError, match=file_name("e-0")):
        journal.kept("e-0")


def test_a_journal_deleted_in_use_is_made_again(tmp_path):
    journal, problems = opened(tmp_path)
    write(journal, [0])
    (tmp_path / FILE).unlink()
    assert write(journal, [1]) == stored(tmp_path) and "deleted" in problems["journal damage"]


def test_events_wait_in_memory_while_the_disk_is_full(tmp_path):
    journal, problems = opened(tmp_path)
    first = write(journal, [0])
    database = journal._tables.database
    database.execute("PRAGMA max_page_count = 1")
    held = write(journal, range(1, 100))
    assert not any(e["durable"] for e in held) and "full" in problems["journal"]
    assert (journal.since(0), journal.since(1), journal.durable_seq) == ((first, 1), (held, 100), 1)
    database.execute("PRAGMA max_page_count = 100000")
    journal.commit()
    assert stored(tmp_path) == first + held and not problems


def test_a_reader_cannot_write(tmp_path):
    fill(tmp_path)
    with Journal(tmp_path) as journal, pytest.raises(sqlite3.OperationalError, match="readonly"):
        journal._tables.database.execute("DELETE FROM events")
