"""Labels and values that differ between the nodes that two copies share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from graphdoor.base.arrays import Ints
from graphdoor.data.comparing.listing import changed_columns, comparable, differences
from graphdoor.data.given import Given
from graphdoor.data.tables.assemble import Tables
from graphdoor.data.tables.nodes import INDEXES
from graphdoor.data.tables.sheet import as_text
from graphdoor.graph.alignment import filled_cells
from graphdoor.graph.graph import Graph, Role

VALUE_CHANGED, ROLE_CHANGED = "value changed", "role changed"


@dataclass(frozen=True)
class Shared:
    """The nodes that both copies have: their ids, and their rows in each."""

    ids: pl.Series
    old: Ints
    new: Ints

    def differing(
        self, change: str, column_name: str | None, old: pl.Series, new: pl.Series
    ) -> pl.DataFrame:
        """List where two columns of text differ. A node without a row in one has no value there."""
        old, new = (
            column.extend_constant(None, max(0, int(rows.max()) + 1 - len(column))).gather(rows)
            for column, rows in ((old, self.old), (new, self.new))
        )
        rows = old.ne_missing(new).arg_true()
        if len(rows) and column_name:
            rows = rows.filter(comparable(old[rows]).ne_missing(comparable(new[rows])))
        return differences(
            change, self.ids[rows], what=column_name, before=old[rows], after=new[rows]
        )


def label_differences(old: Graph, new: Graph, shared: Shared) -> list[pl.DataFrame]:
    """List the labels and roles that differ."""
    labels = (_named(graph.class_names, graph.labels) for graph in (old, new))
    change = (
        pl.when(pl.col("after").is_null())
        .then(pl.lit("label erased"))
        .when(pl.col("before").is_null())
        .then(pl.lit("label added"))
        .otherwise("change")
    )
    parts = [shared.differing("label changed", None, *labels).with_columns(change=change)]
    if old.roles is not None and new.roles is not None:
        names = [role.name.lower() for role in Role]
        roles = _named(names, old.roles), _named(names, new.roles)
        parts.append(shared.differing(ROLE_CHANGED, None, *roles))
    return parts


def table_differences(old: Tables, new: Tables, shared: Shared) -> list[pl.DataFrame]:
    """Compare every column of the node tables, feature or not, and the feature lists."""
    before, after = map(_value_columns, (old, new))
    parts = changed_columns(before, after, "column")
    for name in filter(before.__contains__, after):
        is_aligned = np.array_equal(shared.old, shared.new)
        if not (is_aligned and before[name].equals(after[name], check_dtypes=True)):
            texts = old.nodes.sheet[name], new.nodes.sheet[name]
            parts.append(shared.differing(VALUE_CHANGED, name, *texts))
    if old.feature_list or new.feature_list:
        parts.append(_cell_differences(_listed(old), _listed(new), shared))
    return parts


def feature_differences(old: Given, new: Given, shared: Shared) -> list[pl.DataFrame]:
    """Compare the features of copies that are not both tables, each in its own precision."""
    (before, old_names), (after, new_names) = _features(old), _features(new)
    if np.float32 in (before.dtype, after.dtype):  # One has been rounded, so both must be.
        before, after = before.astype(np.float32), after.astype(np.float32)
    parts = [_cell_differences((before, old_names), (after, new_names), shared)]
    if old.graph.times is not None and new.graph.times is not None:
        times = as_text(pl.Series(old.graph.times)), as_text(pl.Series(new.graph.times))
        parts.append(shared.differing(VALUE_CHANGED, "time", *times))
    return parts


def _named(names: Sequence[str], codes: Ints) -> pl.Series:
    return pl.Series([*names, None], dtype=pl.String).gather(np.where(codes < 0, len(names), codes))


def _value_columns(tables: Tables) -> dict[str, pl.Series]:
    nodes = tables.nodes
    compared_otherwise = {nodes.id, nodes.label, nodes.split.column, *nodes.split.masks}
    left_out = {*compared_otherwise, *INDEXES}  # A frame's row numbers shift with any new row.
    return {name: column for name, column in nodes.sheet.columns.items() if name not in left_out}


def _listed(tables: Tables) -> tuple[Any, Sequence[str]]:
    size, entries = len(tables.nodes.ids), tables.feature_list
    if entries is None:
        return csr_array((size, 0)), []
    values = entries.values
    if entries.value and entries.sheet.columns[entries.value].dtype == pl.Float32:
        values = entries.sheet[entries.value].cast(pl.Float64).to_numpy()  # As CSV would have it.
    cells = entries.rows[entries.is_first], entries.columns[entries.is_first]
    return csr_array((values[entries.is_first], cells), (size, len(entries.names))), entries.names


def _features(given: Given) -> tuple[Any, Sequence[str]]:
    """Return the features and their names, with NaN where a value is missing.

    The value that stands in for a missing one depends on the other nodes, so it is not compared.
    """
    graph, array = given.graph, given.feature_array()
    names, markers = graph.schema.names, set(graph.schema.markers.values())
    if array is not None and array.shape == (graph.num_nodes, len(names) - len(markers)):
        array = array.astype(np.float32) if array.dtype == np.float16 else array
        return csr_array(array), names[: array.shape[1]]
    if not markers:
        return graph.features, names
    cells = filled_cells(graph.features, graph.schema)
    gaps = csr_array((np.full(len(cells[0]), np.nan, np.float32), cells), graph.features.shape)
    kept = [column for column in range(len(names)) if column not in markers]
    return (graph.features + gaps)[:, kept], [names[column] for column in kept]


def _cell_differences(
    old: tuple[Any, Sequence[str]], new: tuple[Any, Sequence[str]], shared: Shared
) -> pl.DataFrame:
    names = list(dict.fromkeys([*new[1], *old[1]]))
    position = {name: column for column, name in enumerate(names)}

    def aligned(matrix: Any, given: Sequence[str], rows: Ints) -> Any:
        cells = matrix[rows].tocoo()
        columns = np.array([position[name] for name in given], int)[cells.col]
        return csr_array((cells.data, (cells.row, columns)), (len(rows), len(names)))

    before, after = aligned(*old, shared.old), aligned(*new, shared.new)
    rows, columns = (before != after).nonzero()
    if len(rows) == 0:
        return differences(VALUE_CHANGED, [])
    was, now = (as_text(pl.Series(matrix[rows, columns])) for matrix in (before, after))
    column_names = pl.Series(names, dtype=pl.String).gather(columns)
    table = differences(
        VALUE_CHANGED, shared.ids.gather(rows), what=column_names, before=was, after=now
    )
    return table.filter(was.ne_missing(now))
