"""Where jobs run: in processes on this machine, or on a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from monitor.errors import UserError

CONNECT_SECONDS = 10


class Workers(NamedTuple):
    size: int
    map: Callable[[Callable[[Any, Any], Any], Any, Sequence[Any]], Iterator[Any]]
    """`map(function, common, jobs)` gives `function(common, job)` for each job, in order."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _follow_parent() -> None:
    """A worker ends, quietly, on Ctrl-C and when the scan is killed."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def processes(count: int) -> Iterator[Workers]:
    """Forked where that is safe, so that they start with the kernels already loaded."""
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    pool = ProcessPoolExecutor(count, context, _follow_parent)
    try:
        yield Workers(count, lambda call, common, jobs: pool.map(partial(call, common), jobs))
    except BrokenProcessPool:
        raise UserError("a worker was killed, perhaps for memory: try fewer --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def cluster(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker
    except ModuleNotFoundError:
        raise UserError(
            "--dask needs the cluster extra: "
            "run pip install '.[cluster]' in the onwing source folder"
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise UserError(f"no Dask scheduler with workers at {address}: {error}") from None

    def spread(call: Callable[[Any, Any], Any], common: Any, jobs: Sequence[Any]) -> Iterator[Any]:
        [sent] = client.scatter([common], broadcast=True, hash=False)
        futures = [client.submit(call, sent, job, pure=False) for job in jobs]
        return (future.result() for future in futures)

    with client:
        try:
            yield Workers(sum(client.nthreads().values()), spread)
        except KilledWorker as error:
            raise UserError(f"the Dask cluster could not finish the scan: {error}") from None
