"""Roles from a split that comes as masks or as lists of row numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from graphdoor.base.arrays import Ints, Mask
from graphdoor.base.errors import GraphdoorError
from graphdoor.data.arrays.names import SPLITS
from graphdoor.graph.checks import as_dense, as_vector, whole_numbers
from graphdoor.graph.labels import UNKNOWN, Role


def given_roles(
    arrays: Mapping[str, Any], names: Mapping[str, str], labels: Ints, notes: list[str]
) -> Ints | None:
    """Return each node's role, or None without a split. `names` says which array is which."""
    roles = np.full(len(labels), Role.UNLABELLED)
    for part, role in SPLITS.items():
        if part in names:
            members = as_mask(names[part], arrays[names[part]], len(labels), notes)
            if shared := np.count_nonzero(roles[members]):
                raise GraphdoorError(
                    f"The masks overlap: {names[part]} shares {shared:,} nodes with another; put "
                    "each node in at most one of them."
                )
            roles[members] = role
    if not roles.any():
        return None
    lacks_label = (labels == UNKNOWN) & np.isin(roles, (Role.TRAIN, Role.VALIDATION))
    if count := np.count_nonzero(lacks_label):
        notes.append(f"Training or validation nodes without a label, left out: {count:,}.")
    return np.where(lacks_label, Role.UNLABELLED, roles)


def as_mask(name: str, values: Any, size: int, notes: list[str]) -> Mask:
    """Convert a mask or row numbers to a mask. Of several splits, the first is used."""
    called = f"entries of {name}"
    array = as_dense(called, values)
    if array.ndim == 2 and min(array.shape) > 1:
        # PyG gives each split a column; files more often give it a row.
        splits = array.T if len(array) == size else array
        notes.append(f"{name} holds {len(splits)} splits, and the first is used.")
        array = splits[0]
    array = as_vector(called, array)
    rows = whole_numbers(called, array, 0, max(size, 2))
    if array.dtype.kind == "b" or (len(rows) == size and rows.max(initial=0) <= 1):
        return as_vector(called, array, size).astype(bool)
    mask = np.zeros(size, bool)
    mask[whole_numbers(called, array, 0, size)] = True
    return mask
