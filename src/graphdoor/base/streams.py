"""Independent random streams, so that one more draw in one place moves nothing elsewhere."""

from zlib import crc32

import numpy as np


def stream(seed: int, purpose: str) -> np.random.Generator:
    """The generator for one purpose, such as "split" or "dropout", under one seed."""
    return np.random.default_rng([seed, crc32(purpose.encode())])
