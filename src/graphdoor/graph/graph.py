"""The one data object."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, vstack

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.base.errors import GraphdoorError, listed, unknown_name
from graphdoor.base.hashing import digest
from graphdoor.graph import building, edits
from graphdoor.graph.adjacency import has_same_entries, undirected
from graphdoor.graph.alignment import features_as
from graphdoor.graph.checks import Sparse as Sparse
from graphdoor.graph.checks import as_vector, node_pairs, row_numbers, text, whole_numbers
from graphdoor.graph.columns import NO_GROUP, Columns, with_rows_normalised
from graphdoor.graph.edge_table import EdgeTable
from graphdoor.graph.labels import UNKNOWN as UNKNOWN
from graphdoor.graph.labels import Role as Role
from graphdoor.graph.parts import CHECKS, check_agreement, checked, freeze
from graphdoor.kernels.edges import Edges


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A graph with node features and labels. It never changes: each edit gives a new one.

    >>> graph = Graph.from_edges([(0, 1), (1, 2)], features=np.eye(3), labels=[0, 1, -1])
    >>> graph.num_edges, graph.class_sizes.tolist()
    (2, [1, 1])
    """

    adjacency: Sparse
    """The undirected, unweighted view of the edges: symmetric, of ones, without self-loops."""
    features: Sparse
    labels: Ints
    """Positions in `class_names`; -1 where unknown."""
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
    """If given, splits go by time."""
    notes: tuple[str, ...] = ()
    """What was done with the input."""
    normalise_rows: bool = False
    """Whether networks see each row without negative values scaled to sum to 1."""
    edge_table: EdgeTable | None = None
    """The edges with their direction, weight, type and time; None if `adjacency` says it all."""

    def __post_init__(self) -> None:
        self._set(checked(**vars(self)))
        self._check_edges_agree()

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        features: Any,
        labels: ArrayLike,
        *,
        class_names: Sequence[str] = (),
        ids: ArrayLike | None = None,
        roles: ArrayLike | None = None,
        name: str = "graph",
        directed: bool | None = None,
        edge_weight: ArrayLike | None = None,
        edge_type: ArrayLike | None = None,
        edge_time: ArrayLike | None = None,
    ) -> Self:
        """Copy a graph from NumPy, SciPy or PyTorch arrays. Its `notes` say what was done.

        `edges` are pairs of row numbers, an adjacency matrix or an `EdgeTable`. Unless `directed`
        says otherwise, pairs are undirected, and the others are directed if they are not
        symmetric. `features` may be None or hold NaN. `labels` are numbers, text or one-hot rows,
        with -1, NaN or None where they are unknown.
        """
        notes: list[str] = []
        parts = building.label_parts(labels, CHECKS["class_names"](class_names), notes)
        size = len(parts["labels"])
        parts |= building.feature_parts(features, size, notes)
        columns = {"weight": edge_weight, "type": edge_type, "time": edge_time}
        parts |= building.edge_parts(edges, size, directed, columns, notes)
        if "features" not in parts:
            parts["features"] = building.degree_features(parts["adjacency"])
            notes.append("There are no features, so each node gets the band that its degree is in.")
        parts |= {"ids": np.arange(size)} if ids is None else checked(ids=ids)
        return object.__new__(cls)._set(parts | checked(roles=roles, name=name, notes=notes))

    @property
    def num_nodes(self) -> int:
        return len(self.labels)

    @property
    def num_edges(self) -> int:
        """Each undirected edge counts once."""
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
        return Edges.of(self.adjacency)

    @cached_property
    def schema(self) -> Columns:
        """`columns`, or else columns that are called by their numbers."""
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
        """Of the scaled features."""
        lengths: Floats = np.sqrt((self.scaled_features**2).sum(axis=1))
        return lengths

    @cached_property
    def structure_digest(self) -> str:
        return _pattern_digest(self.adjacency)

    @cached_property
    def feature_digest(self) -> str:
        """Of the features as the built-in networks see them."""
        return digest(_pattern_digest(self.features), self.scaled_features.data)

    @property
    def digest(self) -> str:
        """A hash of all that can change a result."""
        content = self.structure_digest, self.feature_digest, self.labels, self.roles
        table = () if self.edge_table is None else (self.edge_table.digest,)
        return digest(*content, self.num_classes, self.label_rate, self.times, *table)

    def describe(self) -> dict[str, Any]:
        sizes = {"nodes": self.num_nodes, "edges": self.num_edges, "features": self.num_features}
        texts = {"classes": list(self.class_names), "notes": list(self.notes)}
        return {"name": self.name, "hash": self.digest, **sizes, **texts}

    def edge_labels(self) -> Ints:
        """The two ends' labels, in two rows, of each edge between labelled nodes."""
        ends = self.labels[self.edges.as_pairs()]
        return ends[:, (ends != UNKNOWN).all(axis=0)]

    def check_two_classes(self, called: str = "The graph") -> None:
        if np.count_nonzero(self.class_sizes) < 2:
            raise GraphdoorError(f"{called} has labels of fewer than two classes; add labels.")

    def role_sizes(self) -> dict[str, int] | None:
        if self.roles is None:
            return None
        return {role.name.lower(): len(self.nodes(role)) for role in Role}

    def nodes(self, *roles: Role) -> Ints:
        """The row numbers of the nodes that have one of `roles`."""
        if self.roles is None:
            raise GraphdoorError("The graph has no split yet; use pipeline.split(graph, seed).")
        return np.flatnonzero(np.isin(self.roles, roles))

    def rows_of(self, ids: Any) -> Ints:
        """The row numbers of the nodes with these ids. 7 and "7" are the same id."""
        wanted = [text(node_id) for node_id in as_vector("ids", ids).tolist()]
        if unknown := [node_id for node_id in wanted if node_id not in self._row_by_id]:
            raise GraphdoorError(f"No node has the id {listed(unknown)}; see graph.ids.")
        return np.array([self._row_by_id[node_id] for node_id in wanted], np.int64)

    def replace(self, **changes: Any) -> Self:
        """A graph that differs in `changes` and shares everything else.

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

    def with_labels_hidden(self) -> Self:
        """The graph as victims and attackers see it: with training and validation labels only."""
        visible = self.nodes(Role.TRAIN, Role.VALIDATION)
        labels = np.full_like(self.labels, UNKNOWN)
        labels[visible] = self.labels[visible]
        return self._with(labels=labels)

    def with_columns_of(self, columns: Columns | None) -> Self:
        """In the column order and scaling of another graph, such as a model's training graph."""
        if columns is self.columns:
            return self
        features = features_as(self.features, self.columns, columns)
        if features is self.features:
            return self.replace(columns=columns)
        return self.replace(features=features, columns=columns)

    def features_under(self, names: Sequence[str]) -> Sparse:
        """The features in columns of these names, among which are all of its own."""
        place, old = {name: at for at, name in enumerate(names)}, self.features
        moved = np.array([place[name] for name in self.schema.names], np.int32)
        parts = old.data.copy(), moved[old.indices], old.indptr.copy()
        return csr_array(parts, shape=(self.num_nodes, len(names)))

    def isolate(self, nodes: Ints) -> Self:
        """The graph without the edges of `nodes`."""
        kept = np.ones(self.num_nodes, bool)
        kept[row_numbers(nodes, self.num_nodes)] = False
        graph = self.with_edges(np.repeat(kept, self.degrees) & kept[self.adjacency.indices])
        table = graph.edge_table
        return (
            graph if table is None else graph._with(edge_table=table.take(kept[table.pairs[:, 0]]))
        )

    def with_edges(self, kept: Mask) -> Self:
        """The graph with those of `edges` that are marked in both directions."""
        marks = as_vector("marks for graph.edges", kept, self.adjacency.nnz)
        adjacency = self.adjacency.copy()
        adjacency.data *= whole_numbers("marks for graph.edges", marks, 0, 2)
        adjacency = csr_array(adjacency.multiply(adjacency.T))
        adjacency.eliminate_zeros()
        table = edits.table_without_cut_edges(self.edge_table, adjacency)
        return self._with(adjacency=adjacency, edge_table=table)

    def with_edges_added(self, pairs: ArrayLike, *, both_ways: bool = True) -> Self:
        """The graph with an edge between each pair of rows, but for self-loops and repeats.

        New edges get weights, types and times like those of the edges beside them.
        """
        ends = node_pairs(pairs, self.num_nodes)
        parts = edits.edges_added(self.adjacency, self.edge_table, ends, both_ways=both_ways)
        return self._with(**parts)

    def with_edges_removed(self, pairs: ArrayLike, *, both_ways: bool = True) -> Self:
        """The graph without any edge between each pair of rows."""
        ends = node_pairs(pairs, self.num_nodes)
        parts = edits.edges_removed(self.adjacency, self.edge_table, ends, both_ways=both_ways)
        return self._with(**parts)

    def with_labels(self, nodes: Ints, labels: Ints | int) -> Self:
        """With `nodes` as training nodes of these labels, or as unlabelled nodes for -1."""
        nodes, given = row_numbers(nodes, self.num_nodes), as_vector("labels", labels)
        given = given if len(given) == 1 else as_vector("labels", given, len(nodes))
        new_labels, roles = self.labels.copy(), None if self.roles is None else self.roles.copy()
        new_labels[nodes] = whole_numbers("labels", given, UNKNOWN, self.num_classes)
        if roles is not None:
            roles[nodes] = np.where(new_labels[nodes] == UNKNOWN, Role.UNLABELLED, Role.TRAIN)
        return self._with(labels=new_labels, roles=roles)

    def with_features(self, nodes: Ints, rows: Any) -> Self:
        """With `rows`, in the owner's units, as the features of `nodes`. One row serves all."""
        nodes, rows = (
            row_numbers(nodes, self.num_nodes),
            edits.feature_rows(rows, self.num_features),
        )
        return self._with(features=edits.with_rows(self.features, nodes, rows))

    def with_rows_blank(self, nodes: Ints) -> Self:
        """With zeros as the features of `nodes`."""
        return self.with_features(nodes, np.zeros(self.num_features))

    def with_nodes(self, features: Any, pairs: Ints, *, both_ways: bool = True) -> Self:
        """With an unlabelled node for each row of `features`, and edges between `pairs` of rows.

        The new nodes' rows follow the old ones, from `num_nodes` on.
        """
        rows = edits.feature_rows(features, self.num_features)
        count, size = rows.shape[0], self.num_nodes + rows.shape[0]
        pairs, adjacency, times = node_pairs(pairs, size), edits.resized(self.adjacency, size), None
        if self.times is not None:
            times = np.append(self.times, edits.times_of_new_nodes(self.times, count, pairs))
        return self._with(
            **edits.edges_added(adjacency, self.edge_table, pairs, both_ways=both_ways),
            features=csr_array(vstack([self.features, rows], "csr")),
            labels=np.pad(self.labels, (0, count), constant_values=UNKNOWN),
            ids=np.concatenate([self.ids, edits.unused_ids(self.ids, count)]),
            roles=None if self.roles is None else np.pad(self.roles, (0, count)),
            times=times,
        )

    def permuted(self, order: Ints) -> Self:
        """The same graph with its nodes in another order: row `i` is this graph's `order[i]`."""
        order = row_numbers(order, self.num_nodes)
        if len(order) != self.num_nodes or not np.all(np.bincount(order) == 1):
            raise GraphdoorError(
                f"The order is no permutation; list {self.num_nodes} rows once each."
            )
        per_node = {
            name: getattr(self, name) for name in ("features", "labels", "ids", "roles", "times")
        }
        table = self.edge_table
        return self._with(
            **{name: part[order] for name, part in per_node.items() if part is not None},
            adjacency=self.adjacency[order][:, order],
            edge_table=None if table is None else table.renumbered(np.argsort(order)),
        )

    @cached_property
    def _row_by_id(self) -> dict[str, int]:
        return {str(node_id): row for row, node_id in enumerate(self.ids.tolist())}

    def _with(self, **parts: Any) -> Self:
        """Like `replace`, for parts that are already in the right form and belong to nobody."""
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
