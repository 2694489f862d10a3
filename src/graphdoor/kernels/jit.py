"""How every kernel is compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk.

    Sums may be reordered, which vectorises them; NaN and infinity keep their meaning.
    """
    compile_lazily = numba.njit(
        cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"}
    )
    return cast("Function", compile_lazily(function))
