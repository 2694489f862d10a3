"""Running tasks side by side, one process and one thread per core."""

import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from typing import Any, TypeVar

import loky
import psutil

from graphdoor.base.errors import GraphdoorError
from graphdoor.base.progress import Listener, Step, listen, listener

Outcome = TypeVar("Outcome")
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)
REFRESH_SECONDS = 0.1
_to_parent: Any = None


def affordable_jobs(bytes_each: float) -> int:
    """One per core, or as many as fit into the memory that is free."""
    return max(1, min(loky.cpu_count(), int(psutil.virtual_memory().available // bytes_each)))


def run_all(tasks: dict[str, Callable[[], Outcome]], jobs: int) -> Iterator[tuple[str, Outcome]]:
    """Each task's name and outcome, as it finishes. Its steps are announced under that name."""
    announce = listener()
    if min(jobs, len(tasks)) <= 1:
        for name, task in tasks.items():
            yield name, _run(name, task, announce)
        return
    # Unlike multiprocessing's, loky's workers do not run the user's script a second time.
    news = loky.backend.get_context("loky").SimpleQueue()
    pool = loky.ProcessPoolExecutor(
        min(jobs, len(tasks)), timeout=10, initializer=_start, initargs=(news,), env=ONE_THREAD
    )
    try:
        pending = {pool.submit(_run, name, task, _send): name for name, task in tasks.items()}
        while pending:
            finished, _ = wait(pending, REFRESH_SECONDS, FIRST_COMPLETED)
            while not news.empty():
                announce(news.get())
            for future in finished:
                yield pending.pop(future), future.result()
    except loky.BrokenProcessPool as error:
        raise GraphdoorError("A worker was killed, perhaps for memory; use fewer jobs.") from error
    finally:
        pool.shutdown(kill_workers=True)


def _run(name: str, task: Callable[[], Outcome], announce: Listener) -> Outcome:
    last = 0.0

    def now_and_then(step: Step) -> None:
        nonlocal last
        if time.monotonic() - last > REFRESH_SECONDS:
            last = time.monotonic()
            announce(step._replace(lane=name))

    with listen(now_and_then):
        outcome = task()
    announce(Step("done", 1, 1, name))
    return outcome


def _start(news: Any) -> None:
    global _to_parent
    _to_parent = news
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the parent ends the workers.


def _send(step: Step) -> None:
    _to_parent.put(step)
