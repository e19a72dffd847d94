"""Recorded logs through the monitor, with the same outcome on one core or on many."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from monitor.detect.health import without_baseline
from monitor.events import Event
from monitor.ground.maintenance import asset_key, untimed_work
from monitor.ground.progress import progress
from monitor.ground.scan.job import Job, Outcome, Work, by_time, run_job
from monitor.ground.scan.plan import Step, as_given, divide, in_order, size, survey
from monitor.ground.scan.workers import Workers, cluster, processes, usable_cores

BYTES_PER_WORKER = 2 << 20  # with less than this to read, a process does not repay its start


def scan(
    work: Work,
    paths: Sequence[Path],
    jobs: int | None = None,
    dask: str | None = None,
    show_progress: bool = False,
) -> Iterator[Outcome]:
    """An outcome for each log, in order."""
    job = Job(work)  # now, so that a bad model is refused here, and workers inherit the kernels
    total = sum(map(size, paths))
    rereadable = all(path.is_file() for path in paths)
    count = jobs or min(usable_cores(), total // BYTES_PER_WORKER)
    divisible = rereadable and (len(paths) > 1 or work.config.log.asset)
    with ExitStack() as stack:
        bar = stack.enter_context(progress(total, "Scanning", show_progress))
        if rereadable and (dask or (divisible and count > 1)):
            workers = stack.enter_context(cluster(dask) if dask else processes(count))
            paths = [path.absolute() for path in paths] if dask else paths
            outcomes = _spread(work, paths, workers, bar)
        else:
            ordered = rereadable and len(paths) > 1
            steps = in_order(paths, survey(work.config, paths)) if ordered else as_given(paths)
            outcomes = job.run(steps, bar)
        yield from finished(work, outcomes)


def finished(work: Work, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """With their events stamped, and each message only where it first comes."""
    seq, said, unknown = 0, set[str | None](), ""
    for outcome in outcomes:
        outcome.events = stamped(outcome.events, seq)
        seq += len(outcome.events)
        remarks = [*outcome.remarks, *outcome.unjudged()]
        unknown = unknown or without_baseline(work.model, sorted(outcome.assets))
        remarks += [unknown] if unknown else []
        outcome.remarks = [remark for remark in remarks if remark not in said]
        outcome.error = None if outcome.error in said else outcome.error
        said.update([*outcome.remarks, outcome.error])
        yield outcome


def maintenance_remarks(work: Work, starts: Sequence[tuple[str, float]]) -> Iterator[str]:
    """Where the shop's record does not fit the logs, as when it misspells every asset."""
    yield from untimed_work(work.maintenance, starts)
    scanned = {asset_key(asset): asset for asset, _ in sorted(starts)}
    if (
        scanned
        and work.maintenance
        and not any(asset_key(w.asset) in scanned for w in work.maintenance)
    ):
        yield (
            f"No maintenance was applied: it is for assets such as {work.maintenance[0].asset!r}, "
            f"and the logs are of assets such as {next(iter(scanned.values()))!r}."
        )


def stamped(events: Iterable[Event], last_seq: int = 0) -> list[Event]:
    """Events in order, as the journal would number them. None is durable: there is no journal."""
    return [
        {"seq": seq, "epoch": "scan", "durable": False, **event}
        for seq, event in enumerate(by_time(events), last_seq + 1)
    ]


def _spread(
    work: Work, paths: Sequence[Path], workers: Workers, advance: Callable[[float], None]
) -> Iterator[Outcome]:
    each = -(-len(paths) // (4 * workers.size))
    batches = [paths[start : start + each] for start in range(0, len(paths), each)]
    surveys = [found for batch in workers.map(survey, work.config, batches) for found in batch]
    jobs: list[list[Step]] = divide(in_order(paths, surveys), workers.size)
    awaited = Counter(step.number for job in jobs for step in job)
    ready: dict[int, Outcome] = {}
    due = 0
    for job, outcomes in zip(jobs, workers.map(run_job, work, jobs), strict=True):
        advance(sum(step.weight for step in job))
        for part in outcomes:
            awaited[part.number] -= 1
            if (outcome := ready.setdefault(part.number, part)) is not part:
                outcome.merge(part)
        while due in ready and not awaited[due]:
            yield ready.pop(due)
            due += 1
