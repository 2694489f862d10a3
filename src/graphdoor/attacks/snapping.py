"""Bringing perturbed features back to values that their columns can hold."""

import numpy as np
from scipy.sparse import csr_array

from graphdoor.graph.columns import NO_GROUP, column_kinds
from graphdoor.graph.graph import Graph, Sparse


def snapped(features: Sparse, clean: Graph, *, binary_too: bool) -> Sparse:
    """Round the integer columns, and keep only the largest category of each categorical one."""
    groups = clean.schema.groups
    kinds = column_kinds(clean.features, groups)
    whole = (kinds == "integer") | (binary_too & (kinds == "binary"))
    if not whole.any() and (groups == NO_GROUP).all():
        return features
    cells = features.tocoo()
    values = np.where(whole[cells.col], cells.data.round(), cells.data)
    in_group = np.flatnonzero(groups[cells.col] != NO_GROUP)
    row_groups = cells.row[in_group].astype(np.int64) * len(groups) + groups[cells.col[in_group]]
    order = np.lexsort((-values[in_group], row_groups))
    values[in_group[order]] = np.diff(row_groups[order], prepend=-1) != 0
    result = csr_array((values, (cells.row, cells.col)), shape=features.shape)
    result.eliminate_zeros()
    return result
