"""Independent random streams, so that one more draw in one place moves nothing elsewhere."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from zlib import crc32

import numpy as np


def stream(seed: int, purpose: str) -> np.random.Generator:
    """The generator for one purpose, such as "split" or "dropout", under one seed."""
    return np.random.default_rng([seed, crc32(purpose.encode())])


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed Python's, NumPy's and PyTorch's generators for the user's code, then restore them."""
    import torch

    legacy: Any = np.random
    python_state, numpy_state = random.getstate(), legacy.get_state()
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        try:
            random.seed(seed)
            legacy.seed(seed % 2**32)
            torch.manual_seed(seed)
            yield
        finally:
            random.setstate(python_state)
            legacy.set_state(numpy_state)
