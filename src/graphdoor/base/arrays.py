"""Names for the kinds of array that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Named: TypeAlias = dict[str, Floats]
"""A mapping from parameter names to weights, or to their gradients."""


def shapes(arrays: Named) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in arrays.items()}
