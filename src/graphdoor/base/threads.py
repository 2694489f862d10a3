"""Using cores without changing results.

A library's own threads change the order of a sum, and so its last bits. So each computation has
one thread, and cores go to whole trials or to pieces of work that do not depend on each other.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from loky import cpu_count
from threadpoolctl import threadpool_limits

Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")
MOST_THREADS = 4
"""The largest thread pool; more threads would only wait for Python's lock."""


def map_on_spare_cores(work: Callable[[Piece], Outcome], pieces: Iterable[Piece]) -> list[Outcome]:
    """Map `work` over `pieces` on threads, unless this process is limited to one."""
    if os.environ.get("OMP_NUM_THREADS") == "1":
        return list(map(work, pieces))
    with ThreadPoolExecutor(min(MOST_THREADS, cpu_count())) as pool:
        return list(pool.map(work, pieces))


@contextmanager
def single_threaded(*, with_torch: bool = False) -> Iterator[None]:
    """Limit the loaded numerical libraries to one thread, and restore them afterwards."""
    with ExitStack() as restore:
        if with_torch or "torch" in sys.modules:
            import torch

            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        restore.enter_context(threadpool_limits(1))
        yield
