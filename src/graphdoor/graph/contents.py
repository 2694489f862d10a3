"""What a graph holds, and all that can be read from it. graph.py adds building and editing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError, listed, unknown_name
from graphdoor.base.hashing import digest
from graphdoor.graph import edits
from graphdoor.graph.adjacency import has_same_entries, undirected
from graphdoor.graph.checks import Sparse, as_vector, node_pairs, text
from graphdoor.graph.columns import NO_GROUP, Columns, with_rows_normalised
from graphdoor.graph.edge_table import EdgeTable
from graphdoor.graph.labels import UNKNOWN, Role
from graphdoor.graph.parts import CHECKS, check_agreement, checked, freeze
from graphdoor.kernels.edges import Edges


@dataclass(frozen=True, eq=False, repr=False)
class GraphContents:
    """The parts of a `Graph`, which are checked, read-only, and in step with each other."""

    adjacency: Sparse
    """The undirected, unweighted view of the edges: symmetric, of ones, without self-loops."""
    features: Sparse
    labels: Ints
    """Each node's position in `class_names`, or -1 where unknown."""
    class_names: tuple[str, ...]
    ids: NDArray[Any]
    """The owner's name for each node."""
    roles: Ints | None = None
    """A `Role` for each node, once the graph is split."""
    name: str = "graph"
    label_rate: float | None = None
    """The share of nodes that semi-supervised work on this data usually labels."""
    columns: Columns | None = None
    """Names, categories and scales, for features that came from a table."""
    times: Floats | None = None
    """Each node's time. If given, splits go by time."""
    notes: tuple[str, ...] = ()
    """Sentences that say what was done with the input."""
    normalise_rows: bool = False
    """Whether networks see each row without negative values scaled to sum to 1."""
    edge_table: EdgeTable | None = None
    """The edges with their direction, weight, type and time; None if `adjacency` says it all."""

    def __post_init__(self) -> None:
        self._set(checked(**vars(self)))
        self._check_edges_agree()

    @property
    def num_nodes(self) -> int:
        return len(self.labels)

    @property
    def num_edges(self) -> int:
        """The number of edges, with each undirected edge counted once."""
        return self.adjacency.nnz // 2

    @property
    def num_features(self) -> int:
        return self.features.shape[1]

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def degrees(self) -> Ints:
        return np.diff(self.adjacency.indptr)

    @property
    def class_sizes(self) -> Ints:
        """How many nodes are known to be in each class."""
        return np.bincount(self.labels[self.labels != UNKNOWN], minlength=self.num_classes)

    @cached_property
    def edges(self) -> Edges:
        """The undirected edges in CSR form, each in both directions."""
        return Edges.of(self.adjacency)

    @cached_property
    def schema(self) -> Columns:
        """The graph's `columns`, or else columns that are named by their numbers."""
        ones, names = np.ones(self.num_features, np.float32), map(str, range(self.num_features))
        return self.columns or Columns(tuple(names), np.full(len(ones), NO_GROUP), 0 * ones, ones)

    @cached_property
    def scaled_features(self) -> Sparse:
        """The features as the built-in networks see them."""
        if self.normalise_rows:
            return with_rows_normalised(self.features)
        if self.columns is None or len(self.columns.rescaled) == 0:
            return self.features
        scaled, column = self.features.copy(), self.features.indices
        scaled.data = (scaled.data - self.columns.offset[column]) * self.columns.scale[column]
        return scaled

    @cached_property
    def row_lengths(self) -> Floats:
        """The L2 norm of each row of the scaled features."""
        lengths: Floats = np.sqrt((self.scaled_features**2).sum(axis=1))
        return lengths

    @cached_property
    def structure_digest(self) -> str:
        """A hash of the undirected adjacency matrix."""
        return _pattern_digest(self.adjacency)

    @cached_property
    def feature_digest(self) -> str:
        """A hash of the features as the built-in networks see them."""
        return digest(_pattern_digest(self.features), self.scaled_features.data)

    @property
    def digest(self) -> str:
        """A hash of all that can change a result."""
        content = self.structure_digest, self.feature_digest, self.labels, self.roles
        table = () if self.edge_table is None else (self.edge_table.digest,)
        return digest(*content, self.num_classes, self.label_rate, self.times, *table)

    def describe(self) -> dict[str, Any]:
        """Return the name, hash, sizes, classes and notes, as a result stores them."""
        sizes = {"nodes": self.num_nodes, "edges": self.num_edges, "features": self.num_features}
        texts = {"classes": list(self.class_names), "notes": list(self.notes)}
        return {"name": self.name, "hash": self.digest, **sizes, **texts}

    def edge_labels(self) -> Ints:
        """Return, in two rows, the labels at both ends of each edge between labelled nodes."""
        ends = self.labels[self.edges.as_pairs()]
        return ends[:, (ends != UNKNOWN).all(axis=0)]

    def check_two_classes(self, called: str = "The graph") -> None:
        """Refuse a graph whose labels cover fewer than two classes."""
        if np.count_nonzero(self.class_sizes) < 2:
            raise GraphdoorError(f"{called} has labels of fewer than two classes; add labels.")

    def role_sizes(self) -> dict[str, int] | None:
        """Count the nodes of each role, or return `None` if the graph is not split."""
        if self.roles is None:
            return None
        return {role.name.lower(): len(self.nodes(role)) for role in Role}

    def nodes(self, *roles: Role) -> Ints:
        """Return the row numbers of the nodes that have one of `roles`."""
        if self.roles is None:
            raise GraphdoorError("The graph has no split yet; use pipeline.split(graph, seed).")
        return np.flatnonzero(np.isin(self.roles, roles))

    def rows_of(self, ids: Any) -> Ints:
        """Return the row numbers of the nodes with these ids. 7 and "7" are the same id."""
        wanted = [text(node_id) for node_id in as_vector("ids", ids).tolist()]
        if unknown := [node_id for node_id in wanted if node_id not in self._row_by_id]:
            raise GraphdoorError(f"No node has the id {listed(unknown)}; see graph.ids.")
        return np.array([self._row_by_id[node_id] for node_id in wanted], np.int64)

    def replace(self, **changes: Any) -> Self:
        """Return a graph that differs in `changes` and shares everything else.

        Whichever of `adjacency` and `edge_table` is changed, the other follows.
        """
        for name in changes.keys() - CHECKS.keys():
            raise unknown_name("part of a graph", name, CHECKS)
        parts = checked(**changes)
        table = parts.get("edge_table", self.edge_table)
        if table is not None and "adjacency" in parts and "edge_table" in parts:
            return self._with(**parts)._check_edges_agree()
        if table is not None and "adjacency" in parts:
            parts["edge_table"] = edits.table_following(table, self.adjacency, parts["adjacency"])
        elif table is not None and "edge_table" in parts:
            size = parts.get("features", self.features).shape[0]
            parts["adjacency"] = undirected(node_pairs(table.pairs, size), size)
        return self._with(**parts)

    def features_under(self, names: Sequence[str]) -> Sparse:
        """Return the features in columns of these names, which must include all of the graph's."""
        place, old = {name: column for column, name in enumerate(names)}, self.features
        moved = np.array([place[name] for name in self.schema.names], np.int32)
        parts = old.data.copy(), moved[old.indices], old.indptr.copy()
        return csr_array(parts, shape=(self.num_nodes, len(names)))

    @cached_property
    def _row_by_id(self) -> dict[str, int]:
        return {str(node_id): row for row, node_id in enumerate(self.ids.tolist())}

    def _with(self, **parts: Any) -> Self:
        """Like `replace`, but for parts that are already checked and that no caller holds."""
        unchanged = {name: getattr(self, name) for name in CHECKS}
        return object.__new__(type(self))._set(unchanged | parts)

    def _set(self, parts: dict[str, Any]) -> Self:
        vars(self).update(parts)
        check_agreement({name: getattr(self, name) for name in CHECKS})
        self.adjacency.sum_duplicates()
        self.features.sum_duplicates()
        freeze(parts.values())
        return self

    def _check_edges_agree(self) -> Self:
        table, size = self.edge_table, self.num_nodes
        if table is None or has_same_entries(
            undirected(node_pairs(table.pairs, size), size), self.adjacency
        ):
            return self
        raise GraphdoorError(
            "The adjacency matrix and the edge table disagree; give graph.replace only one of "
            "them, and the other follows."
        )

    def __repr__(self) -> str:
        return (
            f"Graph({self.name!r}: {self.num_nodes:,} nodes, {self.num_edges:,} edges, "
            f"{self.num_features:,} features, {self.num_classes} classes)"
        )


def _pattern_digest(matrix: Sparse) -> str:
    # SciPy chooses the index type by circumstance, which must not change the hash.
    indices = matrix.indices.astype(np.int32, copy=False)
    return digest(tuple(map(int, matrix.shape)), matrix.indptr.astype(np.int64), indices)
