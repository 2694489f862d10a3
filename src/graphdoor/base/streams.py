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
def seeded_globals(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed Python's, NumPy's and PyTorch's generators for the user's code, then restore them.

    CUDA's are seeded only if `device` is one, or CUDA is in use already: to ask for their state
    would start CUDA, which is slow and fails under an old driver.
    """
    import torch

    legacy: Any = np.random
    python_state, numpy_state = random.getstate(), legacy.get_state()
    cuda: Any = torch.cuda
    uses_cuda = torch.device(device).type == "cuda" or cuda.is_initialized()
    with torch.random.fork_rng(devices=range(cuda.device_count() if uses_cuda else 0)):
        try:
            random.seed(seed)
            legacy.seed(seed % 2**32)
            if uses_cuda or torch.device(device).type != "cpu":
                torch.manual_seed(seed)
            else:
                torch.default_generator.manual_seed(seed)
            yield
        finally:
            random.setstate(python_state)
            legacy.set_state(numpy_state)
