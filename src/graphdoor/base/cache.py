"""Arrays that are slow to compute, kept on disk under a hash of all that they depend on.

The cache only ever saves time: when it is damaged, full or read-only, the arrays are computed.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load, save

from graphdoor.base.files import remove_drafts, write_atomically
from graphdoor.base.hashing import code_digest, digest, processor

Arrays = dict[str, NDArray[Any]]
SIZE_LIMIT = 2 * 2**30
_made_afresh: ContextVar[set[Path] | None] = ContextVar("made afresh", default=None)


class Entry(NamedTuple):
    """One file in the cache."""

    kind: str
    path: Path
    size: int
    last_used: float


def folder() -> Path:
    """Return the cache folder: `GRAPHDOOR_CACHE`, or else the user's."""
    return Path(os.environ.get("GRAPHDOOR_CACHE") or user_cache_path("graphdoor")).expanduser()


def cached(kind: str, key: Iterable[object], build: Callable[[], Arrays]) -> Arrays:
    """Return the arrays that `build` gives, from the cache if it has them.

    `key` must hold every input that can change them.
    """
    path = folder() / "derived" / f"{kind}-{digest(code_digest(), processor(), *key)}.safetensors"
    with ExitStack() as locks:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            locks.enter_context(FileLock(path.with_suffix(".lock")))
        made = _made_afresh.get()
        arrays = _read(path) if made is None or path in made else None
        if made is not None:
            made.add(path)
        if arrays is None:
            arrays = {name: np.ascontiguousarray(array) for name, array in build().items()}
            with suppress(OSError):
                checked = {**arrays, "checksum": _checksum(path, arrays)}
                write_atomically(path, save(checked, {"format": "1"}))
                shrink_to(SIZE_LIMIT)
        return arrays


@contextmanager
def afresh() -> Iterator[None]:
    """Inside the block, work takes as long as if the cache had started empty."""
    token = _made_afresh.set(set())
    try:
        yield
    finally:
        _made_afresh.reset(token)


def entries() -> list[Entry]:
    """List the cache's files, most recently used first."""
    stored = []
    for path in (folder() / "derived").glob("*.safetensors"):
        with suppress(FileNotFoundError):  # Another run may be removing it.
            status = path.stat()
            stored.append(
                Entry(path.stem.rpartition("-")[0], path, status.st_size, status.st_mtime)
            )
    return sorted(stored, key=lambda entry: -entry.last_used)


def shrink_to(limit: int) -> list[Entry]:
    """Remove the least recently used entries until `limit` bytes remain, and return them."""
    total, removed = 0, []
    for entry in entries():
        total += entry.size
        if total > limit:
            entry.path.unlink(missing_ok=True)
            entry.path.with_suffix(".lock").unlink(missing_ok=True)
            removed.append(entry)
    return removed


def clear() -> list[Entry]:
    """Remove every entry, and any draft that a killed run left behind."""
    remove_drafts(folder() / "derived")
    return shrink_to(-1)


def _checksum(path: Path, arrays: Arrays) -> NDArray[np.uint8]:
    names = sorted(arrays)
    checksum = digest(path.name, names, *(arrays[name] for name in names))
    return np.frombuffer(bytes.fromhex(checksum), np.uint8)


def _read(path: Path) -> Arrays | None:
    try:
        arrays = load(path.read_bytes())
        if not np.array_equal(arrays.pop("checksum"), _checksum(path, arrays)):
            return None
    except (OSError, KeyError, SafetensorError):
        return None
    with suppress(OSError):
        os.utime(path)
    return arrays
