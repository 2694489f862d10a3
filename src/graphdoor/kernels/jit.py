"""How every kernel is compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba
import numpy as np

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
    return cast("Function", compile_lazily(function))
