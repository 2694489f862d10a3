"""A feature trigger: a few columns, set to a high value (Eq. 4 of PerCBA's paper)."""

import numpy as np

from graphdoor.attacks.triggers import FeatureTrigger
from graphdoor.base.arrays import Ints
from graphdoor.graph.columns import NO_GROUP, row_divisors
from graphdoor.graph.graph import Graph

HIGH = 0.95
ColumnNames = tuple[str | int, ...] | None


def controlled_columns(graph: Graph, wanted: ColumnNames) -> Ints:
    """Return the features of the columns with these names or positions. By default, all."""
    if not wanted:
        return np.arange(graph.num_features)
    names = list(dict.fromkeys(map(graph.schema.owner, range(graph.num_features))))

    def named(column: str | int) -> str:
        is_position = isinstance(column, int) and str(column) not in names
        return names[int(column)] if is_position and 0 <= int(column) < len(names) else str(column)

    return graph.schema.find(list(map(named, wanted)))


def whole_columns(graph: Graph, controlled: Ints) -> Ints:
    """Return one feature per controlled column: for a categorical one, its first category."""
    groups = graph.schema.groups[controlled]
    return np.extract((groups == NO_GROUP) | (groups == controlled), controlled)


def design_trigger(
    graph: Graph, controlled: Ints, pattern: str, size: int, rng: np.random.Generator
) -> FeatureTrigger:
    """Set `size` of the `controlled` columns to the `HIGH` quantile of their non-zero values.

    That is 1 on binary data. A categorical column gets its rarest category. Where the victim
    normalises rows, only a value's share counts, so each column gets a typical row's whole sum.
    """
    choices, groups = whole_columns(graph, controlled), graph.schema.groups
    if pattern == "uniform":
        chosen = choices[np.arange(size) * len(choices) // size]
    elif pattern == "dense":
        chosen = choices[np.arange(size) + rng.integers(len(choices) - size + 1)]
    else:
        chosen = choices[np.sort(rng.choice(len(choices), size, replace=False))]
    columns = np.union1d(chosen, np.flatnonzero(np.isin(groups, chosen)))
    by_column = graph.features[:, columns].tocsc()
    seen, counts = np.split(by_column.data, by_column.indptr[1:-1]), np.diff(by_column.indptr)
    values = np.array([np.quantile(x, HIGH, method="higher") if len(x) else 1 for x in seen])
    if graph.normalise_rows:
        values[:] = np.median(row_divisors(graph.features))
    for group in set(groups[columns]) - {NO_GROUP}:
        members = np.flatnonzero(groups[columns] == group)
        values[members] = members == members[counts[members].argmin()]
    return FeatureTrigger(columns, values.astype(np.float32), graph.columns)
