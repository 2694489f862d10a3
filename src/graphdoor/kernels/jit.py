"""How every kernel is compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar, cast

import numba
import numpy as np
from filelock import FileLock

from graphdoor.base.hashing import digest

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
        stem = Path(dispatcher.stats.cache_path, function.__name__)
        with FileLock(stem.with_suffix(".lock")), _checked_cache(stem):
            return compile_or_load(signature)

    dispatcher.compile = one_process_at_a_time
    return cast("Function", dispatcher)


@contextmanager
def _checked_cache(stem: Path) -> Iterator[None]:
    """Remove a kernel's cached files if they have changed since Numba last wrote them.

    Numba has no checksum of its own, and would fail on a damaged file or run it.
    """

    def files() -> list[Path]:
        return sorted(stem.parent.glob(f"*.{stem.name}-*.nb[ic]"))

    def checksum() -> bytes:
        return digest(*(np.fromfile(file, np.uint8) for file in files())).encode()

    record = stem.with_suffix(".checksum")
    recorded = record.read_bytes() if record.exists() else None
    if checksum() != recorded:
        for file in files():
            file.unlink()
    yield
    if (current := checksum()) != recorded:
        record.write_bytes(current)
