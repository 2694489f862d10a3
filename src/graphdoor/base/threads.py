"""One thread per computation. Cores are used by running several trials at once.

Threads change the order of a sum, and so its last bits; and on matrices this small they only wait
for each other.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def single_threaded(*, with_torch: bool = False) -> Iterator[None]:
    """Limit the loaded numerical libraries to one thread, and restore them afterwards."""
    with ExitStack() as restore:
        if with_torch or "torch" in sys.modules:
            import torch

            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        restore.enter_context(threadpool_limits(1, "blas"))
        yield
