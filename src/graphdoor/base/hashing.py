"""Content hashes of arrays and settings."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import xxhash
from threadpoolctl import threadpool_info

LIBRARIES = ("graphdoor", "numba", "numpy", "scikit-learn", "scipy", "torch", "torch-geometric")


def digest(*parts: object) -> str:
    """Return a 128-bit hash: of arrays by type, shape and content, and of the rest by `repr`."""
    state = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            state.update(f"{part!r}\0".encode())
    return state.hexdigest()


@cache
def library_versions() -> dict[str, str]:
    """Return the version of each library that can change a result."""
    return {name: version(name) for name in LIBRARIES}


@cache
def processor() -> list[str]:
    """Return the BLAS architectures in use, each of which rounds in its own way."""
    return sorted({library.get("architecture") for library in threadpool_info()} - {None})


@cache
def code_digest() -> str:
    """Return a hash of the package's source and of `library_versions`."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest(library_versions(), *(file.read_bytes() for file in files))
