"""What a repair has done to a graph, and the form in which that is listed."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.base.errors import GraphdoorError
from graphdoor.data.change_rows import change_rows
from graphdoor.graph.columns import NO_GROUP
from graphdoor.graph.graph import UNKNOWN, Graph

LABEL_REMOVED, ROLE_REMOVED = "label removed", "role removed"
VALUE_RESET, VALUE_REMOVED = "value reset", "value removed"
NODE_REMOVED, EDGE_REMOVED = "node removed", "edge removed"
SCHEMA = pl.Schema(
    dict.fromkeys(("id", "change", "what", "before", "after", "file"), pl.String())
    | {"row": pl.Int64()}
)


class Copy(ABC):
    """An owner's data with a repair applied."""

    changes: pl.DataFrame
    """A row for each difference from the original, in the columns of `SCHEMA`."""

    @abstractmethod
    def write(self, path: Path) -> None:
        """Write the copy as a new file or folder."""


@dataclass(frozen=True, eq=False)
class Difference:
    """Two graphs of the same rows and columns. The second may lack labels, edges and nodes."""

    before: Graph
    after: Graph
    removed: Ints
    """The nodes that are gone, though `after` keeps a row for each."""

    @cached_property
    def is_removed(self) -> Mask:
        return np.isin(np.arange(self.before.num_nodes), self.removed)

    @cached_property
    def unlabelled(self) -> Ints:
        return np.flatnonzero((self.before.labels != UNKNOWN) & (self.after.labels == UNKNOWN))

    @cached_property
    def cells(self) -> tuple[Ints, Ints, Floats]:
        """The row, column and new value of each feature that differs, column by column."""
        columns, rows = csr_array((self.before.features - self.after.features).T).nonzero()
        values = self.after.features[rows, columns] if len(rows) else np.empty(0, np.float32)
        return rows.astype(np.int64), columns.astype(np.int64), values

    def is_cut(self, pairs: Ints) -> Mask:
        """Mark which of these edges of the owner's are gone."""
        size = self.before.num_nodes
        is_cut = np.isin(pairs[:, 0].astype(np.int64) * size + pairs[:, 1], self._cut_keys)
        return np.asarray(is_cut | self.is_removed[pairs].any(axis=1))

    def counts(self) -> dict[str, int]:
        """Count the labels, values of remaining nodes, nodes and undirected edges that change."""
        (rows, columns, values), schema = self.cells, self.before.schema
        # A new category turns one feature off and another on, and a marker follows its column.
        counted = (schema.groups[columns] == NO_GROUP) | (values != 0)
        counted &= ~np.isin(columns, list(schema.markers.values())) & ~self.is_removed[rows]
        counts = {
            LABEL_REMOVED: len(self.unlabelled),
            VALUE_RESET: int(counted.sum()),
            NODE_REMOVED: int(self.is_removed.sum()),
            EDGE_REMOVED: self.before.num_edges - self.after.num_edges,
        }
        return {change: count for change, count in counts.items() if count}

    @cached_property
    def _cut_keys(self) -> Ints:
        if self.before.adjacency is self.after.adjacency:
            return np.empty(0, np.int64)
        old, new = _edge_keys(self.before), _edge_keys(self.after)
        return old[~np.isin(old, new)]


def listed_changes(change: str, ids: Collection[Any] | pl.Series, **columns: Any) -> pl.DataFrame:
    """Make rows of the list of changes. Each of `columns` is one value, or one for each id."""
    return change_rows(SCHEMA, change, ids, **columns)


class Stamp:
    """The size and time of input files, which must be unchanged when they are copied."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._states = {path.absolute(): self._state(path) for path in paths}

    def check(self) -> None:
        for path, state in self._states.items():
            if not path.exists() or self._state(path) != state:
                raise GraphdoorError(f"{path} has changed since it was read; repair it again.")

    @staticmethod
    def _state(path: Path) -> tuple[int, int]:
        return path.stat().st_size, path.stat().st_mtime_ns


def _edge_keys(graph: Graph) -> Ints:
    table = graph.edge_table
    pairs = np.column_stack(graph.adjacency.nonzero()) if table is None else table.both_ways().pairs
    return pairs[:, 0].astype(np.int64) * graph.num_nodes + pairs[:, 1]
