"""The one data object: how to build one from arrays, and how to edit it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from graphdoor.base.arrays import Ints, Mask
from graphdoor.base.errors import GraphdoorError
from graphdoor.graph import building, edits
from graphdoor.graph.alignment import features_as
from graphdoor.graph.checks import Sparse as Sparse
from graphdoor.graph.checks import as_vector, node_pairs, row_numbers, whole_numbers
from graphdoor.graph.columns import Columns
from graphdoor.graph.contents import GraphContents
from graphdoor.graph.labels import UNKNOWN as UNKNOWN
from graphdoor.graph.labels import Role as Role
from graphdoor.graph.parts import CHECKS, checked


@dataclass(frozen=True, eq=False, repr=False)
class Graph(GraphContents):
    """A graph with node features and labels. It never changes: each edit gives a new one.

    >>> graph = Graph.from_edges([(0, 1), (1, 2)], features=np.eye(3), labels=[0, 1, -1])
    >>> graph.num_edges, graph.class_sizes.tolist()
    (2, [1, 1])
    """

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

    @classmethod
    def without_edges(cls, features: Any, class_names: Sequence[str]) -> Self:
        """Make a graph of unlabelled, isolated nodes."""
        parts = checked(features=features, class_names=class_names)
        size = parts["features"].shape[0]
        parts |= {"labels": np.full(size, UNKNOWN), "ids": np.arange(size)}
        parts["adjacency"] = csr_array((size, size), dtype=np.float32)
        return object.__new__(cls)._set(parts)

    def with_labels_hidden(self) -> Self:
        """Return the graph as victims and attackers see it: with training and validation labels."""
        visible = self.nodes(Role.TRAIN, Role.VALIDATION)
        labels = np.full_like(self.labels, UNKNOWN)
        labels[visible] = self.labels[visible]
        return self._with(labels=labels)

    def with_columns_of(self, columns: Columns | None) -> Self:
        """Return the graph in another's column order and scaling, such as a training graph's."""
        if columns is self.columns:
            return self
        features = features_as(self.features, self.columns, columns)
        if features is self.features:
            return self.replace(columns=columns)
        return self.replace(features=features, columns=columns)

    def isolate(self, nodes: Ints) -> Self:
        """Return the graph without the edges of `nodes`."""
        kept = np.ones(self.num_nodes, bool)
        kept[row_numbers(nodes, self.num_nodes)] = False
        graph = self.with_edges(np.repeat(kept, self.degrees) & kept[self.adjacency.indices])
        table = graph.edge_table
        return (
            graph if table is None else graph._with(edge_table=table.take(kept[table.pairs[:, 0]]))
        )

    def with_edges(self, kept: Mask) -> Self:
        """Return the graph with those of `edges` that are marked in both directions."""
        marks = as_vector("marks for graph.edges", kept, self.adjacency.nnz)
        adjacency = self.adjacency.copy()
        adjacency.data *= marks if marks.dtype == bool else whole_numbers("marks", marks, 0, 2)
        adjacency = csr_array(adjacency.multiply(adjacency.T))
        adjacency.eliminate_zeros()
        table = edits.table_without_cut_edges(self.edge_table, adjacency)
        return self._with(adjacency=adjacency, edge_table=table)

    def with_edges_added(self, pairs: ArrayLike, *, both_ways: bool = True) -> Self:
        """Return the graph with an edge between each pair of rows, except self-loops and repeats.

        New edges get weights, types and times like those of the edges beside them.
        """
        ends = node_pairs(pairs, self.num_nodes)
        parts = edits.edges_added(self.adjacency, self.edge_table, ends, both_ways=both_ways)
        return self._with(**parts)

    def with_edges_removed(self, pairs: ArrayLike, *, both_ways: bool = True) -> Self:
        """Return the graph without any edge between each pair of rows."""
        ends = node_pairs(pairs, self.num_nodes)
        parts = edits.edges_removed(self.adjacency, self.edge_table, ends, both_ways=both_ways)
        return self._with(**parts)

    def with_labels(self, nodes: Ints, labels: Ints | int) -> Self:
        """Return the graph with `nodes` as training nodes of these labels, or unlabelled for -1."""
        nodes, given = row_numbers(nodes, self.num_nodes), as_vector("labels", labels)
        given = given if len(given) == 1 else as_vector("labels", given, len(nodes))
        new_labels, roles = self.labels.copy(), None if self.roles is None else self.roles.copy()
        new_labels[nodes] = whole_numbers("labels", given, UNKNOWN, self.num_classes)
        if roles is not None:
            roles[nodes] = np.where(new_labels[nodes] == UNKNOWN, Role.UNLABELLED, Role.TRAIN)
        return self._with(labels=new_labels, roles=roles)

    def with_features(self, nodes: Ints, rows: Any) -> Self:
        """Return the graph with `rows` as the features of `nodes`.

        The rows are in the owner's units, and a single row serves all the nodes.
        """
        nodes, rows = (
            row_numbers(nodes, self.num_nodes),
            edits.feature_rows(rows, self.num_features),
        )
        return self._with(features=edits.with_rows(self.features, nodes, rows))

    def with_rows_blank(self, nodes: Ints) -> Self:
        """Return the graph with zeros as the features of `nodes`."""
        return self.with_features(nodes, np.zeros(self.num_features))

    def with_nodes(self, features: Any, pairs: Ints, *, both_ways: bool = True) -> Self:
        """Return the graph with an unlabelled node per row of `features`, and edges at `pairs`.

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
        """Return the graph with its nodes reordered, so that row `i` is this graph's `order[i]`."""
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
