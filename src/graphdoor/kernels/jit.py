"""How every kernel is compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import numba
import numpy as np
from filelock import FileLock

Function = TypeVar("Function", bound=Callable[..., object])

# glibc hands freed memory back to the system, to be faulted in again at the next step, unless it
# has once freed a larger block (of at most 32 MiB; see mallopt(3)). That costs a tenth of a round.
np.empty(31 * 2**20, np.uint8)


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk.

    Sums may be reordered, which vectorises them; NaN and infinity keep their meaning.
    """
    compile_lazily = numba.njit(
        cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"}
    )
    dispatcher = compile_lazily(function)
    compile_or_load = dispatcher.compile

    def one_process_at_a_time(signature: object) -> object:
        # Numba's cache has no lock, so two processes can give one file to two signatures.
        with FileLock(Path(dispatcher.stats.cache_path, f"{function.__name__}.lock")):
            return compile_or_load(signature)

    dispatcher.compile = one_process_at_a_time
    return cast("Function", dispatcher)
