"""Running tasks side by side: in local processes of one thread each, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import loky
import psutil

from graphdoor.base.errors import GraphdoorError
from graphdoor.base.progress import Listener, Step, listen, listener

Outcome = TypeVar("Outcome")
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)
NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
"""Otherwise loky takes a larger graph than the first task's for a leak."""
REFRESH_SECONDS = 0.1
_to_parent: Any = None


class Pool(NamedTuple):
    """An executor, local or on a cluster, with its capacity and its queue of progress steps."""

    executor: Executor
    capacity: Callable[[], int]
    """Returns how many tasks to submit at a time."""
    step_queue: Any = None
    """A queue of the workers' steps, if they can send any."""


def affordable_jobs(bytes_each: float) -> int:
    """Return the number of jobs: one per core, or as many as fit into the free memory."""
    return max(1, min(loky.cpu_count(), int(psutil.virtual_memory().available // bytes_each)))


def run_all(
    tasks: Mapping[str, Callable[[], Outcome]], jobs: int, scheduler: str | None = None
) -> Iterator[tuple[str, Outcome | Exception]]:
    """Yield each task's name and its outcome or error, as it finishes.

    A task's progress steps carry its name as their lane.
    """
    announce, waiting = listener(), dict(reversed(list(tasks.items())))
    if not scheduler and min(jobs, len(tasks)) <= 1:
        for name, task in tasks.items():
            yield name, _run(name, task, announce)
            announce(Step("done", 1, 1, name))
        return
    while waiting:  # A local pool breaks when a worker is killed; a new one takes the rest.
        with _cluster(scheduler) if scheduler else _processes(min(jobs, len(waiting))) as pool:
            yield from _until_done_or_broken(pool, waiting, announce)


def _until_done_or_broken(
    pool: Pool, waiting: dict[str, Callable[[], Outcome]], announce: Listener
) -> Iterator[tuple[str, Outcome | Exception]]:
    running: dict[Future[Outcome | Exception], str] = {}
    broken = False
    while running or (waiting and not broken):
        while waiting and not broken and len(running) < pool.capacity():
            name, task = waiting.popitem()
            try:
                running[pool.executor.submit(_run, name, task, _send)] = name
            except loky.BrokenProcessPool:
                waiting[name], broken = task, True
        finished, _ = wait(running, REFRESH_SECONDS, FIRST_COMPLETED)
        while pool.step_queue and not pool.step_queue.empty():
            announce(pool.step_queue.get())
        for future in finished:
            name, lost = running.pop(future), future.exception()
            announce(Step("done", 1, 1, name))
            message = f"Its worker was lost ({type(lost).__name__}); if for memory, use fewer jobs."
            yield name, GraphdoorError(message) if lost else future.result()


@contextmanager
def _processes(jobs: int) -> Iterator[Pool]:
    # Unlike multiprocessing's, loky's workers do not run the user's script a second time.
    step_queue = loky.backend.get_context("loky").SimpleQueue()
    executor = loky.ProcessPoolExecutor(
        jobs, initializer=_start, initargs=(step_queue, os.getpid()), env=ONE_THREAD | NO_RESTARTS
    )
    try:
        yield Pool(executor, lambda: jobs, step_queue)
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client
    except ImportError as error:
        raise GraphdoorError("A scheduler needs Dask; install the extra [cluster].") from error
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise GraphdoorError(f"No Dask scheduler answers at {address}; start one.") from error
    with client:
        # Two each keep the workers busy, without the scheduler holding every task's graph.
        yield Pool(
            client.get_executor(pure=False), lambda: 2 * sum(client.nthreads().values()) or 1
        )


def _run(name: str, task: Callable[[], Outcome], announce: Listener) -> Outcome | Exception:
    last = 0.0

    def throttled(step: Step) -> None:
        nonlocal last
        if time.monotonic() - last > REFRESH_SECONDS:
            last = time.monotonic()
            announce(step._replace(lane=name))

    try:
        with listen(throttled):
            return task()
    except Exception as error:
        return error


def _start(step_queue: Any, parent: int) -> None:
    global _to_parent
    _to_parent = step_queue
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the parent ends the workers.
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """Exit once the parent process is gone, since a killed parent cannot end its workers."""
    while psutil.pid_exists(parent):
        time.sleep(0.5)
    os._exit(1)


def _send(step: Step) -> None:
    if _to_parent:
        _to_parent.put(step)
