"""The one data object."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, vstack

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.base.errors import GraphdoorError, listed
from graphdoor.base.hashing import digest
from graphdoor.graph.checks import (
    degree_features,
    edge_pairs,
    feature_matrix,
    text,
    undirected,
    whole_numbers,
)
from graphdoor.graph.columns import NO_GROUP, Columns, with_rows_normalised
from graphdoor.graph.limits import LIMITS, check_limit
from graphdoor.kernels.edges import Edges

Sparse: TypeAlias = "csr_array[Any]"
UNKNOWN = -1


class Role(IntEnum):
    UNLABELLED = 0
    TRAIN = 1
    VALIDATION = 2
    TEST = 3


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An undirected graph with node features and labels. Its arrays are read-only.

    >>> graph = Graph.from_edges([(0, 1), (1, 2)], features=np.eye(3), labels=[0, 1, -1])
    >>> graph.num_edges, graph.class_sizes.tolist()
    (2, [1, 1])
    """

    adjacency: Sparse
    """Symmetric, without self-loops."""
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

    def __post_init__(self) -> None:
        # The kernels check no bounds, so whatever they index by is checked here.
        size = self.features.shape[0]
        shapes = {
            array.shape
            for array in (self.labels, self.ids, self.roles, self.times)
            if array is not None
        }
        if shapes != {(size,)} or self.adjacency.shape != (size, size):
            raise GraphdoorError(f"The graph's parts disagree; give each one {size} nodes.")
        if (
            self.labels.min(initial=0) < UNKNOWN
            or self.labels.max(initial=UNKNOWN) >= self.num_classes
        ):
            raise GraphdoorError(f"A label names no class; use -1 to {self.num_classes - 1}.")
        if self.columns and len(self.columns.names) != self.num_features:
            raise GraphdoorError(
                f"The graph has {self.num_features} features; give it {len(self.columns.names)}."
            )
        arrays = [self.labels, self.ids, self.roles, self.times]
        for matrix in (self.adjacency, self.features):
            matrix.sum_duplicates()
            arrays += [matrix.data, matrix.indices, matrix.indptr]
        for array in arrays:
            if array is not None:
                array.flags.writeable = False

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        features: Any,
        labels: ArrayLike,
        *,
        class_names: tuple[str, ...] = (),
        ids: ArrayLike | None = None,
        roles: ArrayLike | None = None,
        name: str = "graph",
    ) -> Self:
        """Copy a graph from pairs of row numbers or a SciPy matrix, and features or `None`.

        Direction, weights, repeats and self-loops are dropped, as the graph's `notes` then say.
        """
        size = len(np.atleast_1d(labels))
        check_limit("nodes", size, "The graph")
        if features is not None and tuple(np.shape(features)[:1]) != (size,):
            raise GraphdoorError(
                f"The features have shape {np.shape(features)}, but there are {size} labels."
            )
        known = whole_numbers(
            "labels", labels, (size,), UNKNOWN, len(class_names) or LIMITS["classes"]
        )
        pairs, notes = edge_pairs(edges, size)
        adjacency, on_edges = undirected(pairs, size)
        notes += on_edges
        if unknown := np.count_nonzero(known == UNKNOWN):
            notes.append(f"Nodes without a label, kept as unlabelled: {unknown:,}.")
        if features is None or np.shape(features)[-1:] == (0,):
            features = degree_features(adjacency)
            notes.append("There are no features, so each node gets the band that its degree is in.")
        node_ids = np.arange(size) if ids is None else np.array(ids)
        if node_ids.dtype.kind not in "iu":
            node_ids = np.array([text(one) for one in node_ids.tolist()], object)
        if ids is not None and (node_ids.shape != (size,) or len(set(node_ids.tolist())) != size):
            raise GraphdoorError(f"Ids must be {size} different values, one for each node.")
        if len(set(class_names)) < len(class_names):
            raise GraphdoorError("A class name is there twice; give each class its own.")
        return cls(
            adjacency=adjacency,
            features=feature_matrix(features),
            labels=known,
            class_names=class_names or tuple(map(str, range(known.max(initial=UNKNOWN) + 1))),
            ids=node_ids,
            roles=None if roles is None else whole_numbers("roles", roles, (size,), 0, len(Role)),
            name=name,
            notes=tuple(notes),
        )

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
        scaled, at = self.features.copy(), self.features.indices
        scaled.data = (scaled.data - self.columns.offset[at]) * self.columns.scale[at]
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
        return digest(*content, self.num_classes, self.label_rate, self.times)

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

    def replace(self, **changes: Any) -> Self:
        """A graph that differs in `changes` and shares everything else."""
        copies = {at: new.copy() for at, new in changes.items() if isinstance(new, np.ndarray)}
        changes.update(copies)
        return replace(self, **changes)

    def with_labels_hidden(self) -> Self:
        """The graph as victims and attackers see it: with training and validation labels only."""
        visible = self.nodes(Role.TRAIN, Role.VALIDATION)
        labels = np.full_like(self.labels, UNKNOWN)
        labels[visible] = self.labels[visible]
        return self.replace(labels=labels)

    def with_columns_of(self, columns: Columns | None) -> Self:
        """In the column order and scaling of another graph, such as a model's training graph."""
        if columns is self.columns:
            return self
        if columns is None or self.columns is None:
            return self.replace(columns=columns)
        categories = {columns.names[at] for at in np.flatnonzero(columns.groups != NO_GROUP)}
        # A category may be absent from a graph, but nothing else may differ.
        if differing := sorted((set(columns.names) ^ set(self.columns.names)) - categories):
            raise GraphdoorError(f"Only one graph has {listed(differing)}; give both the same.")
        return self.replace(features=self.features_under(columns.names), columns=columns)

    def features_under(self, names: Sequence[str]) -> Sparse:
        """The features in columns of these names, among which are all of its own."""
        place, old = {name: at for at, name in enumerate(names)}, self.features
        moved = np.array([place[name] for name in self.schema.names], np.int32)
        parts = old.data.copy(), moved[old.indices], old.indptr.copy()
        return csr_array(parts, shape=(self.num_nodes, len(names)))

    def isolate(self, nodes: Ints) -> Self:
        """The graph without the edges of `nodes`."""
        kept = np.ones(self.num_nodes, bool)
        kept[nodes] = False
        return self.with_edges(np.repeat(kept, self.degrees) & kept[self.adjacency.indices])

    def with_edges(self, kept: Mask) -> Self:
        """Only those of `edges` that are marked in both directions."""
        adjacency = self.adjacency.copy()
        adjacency.data *= kept
        adjacency = csr_array(adjacency.multiply(adjacency.T))
        adjacency.eliminate_zeros()
        return self.replace(adjacency=adjacency)

    def with_labels(self, nodes: Ints, labels: Ints | int) -> Self:
        """With `nodes` as training nodes of these labels, or as unlabelled nodes for -1."""
        new_labels, roles = self.labels.copy(), None if self.roles is None else self.roles.copy()
        new_labels[nodes] = labels
        if roles is not None:
            roles[nodes] = np.where(new_labels[nodes] == UNKNOWN, Role.UNLABELLED, Role.TRAIN)
        return self.replace(labels=new_labels, roles=roles)

    def with_rows_blank(self, nodes: Ints) -> Self:
        features = self.features.copy()
        features.data[
            np.repeat(np.isin(np.arange(self.num_nodes), nodes), np.diff(features.indptr))
        ] = 0
        features.eliminate_zeros()
        return self.replace(features=features)

    def with_nodes(self, features: Any, pairs: Ints) -> Self:
        """With an unlabelled node for each row of `features`, and edges between these rows."""
        count, size = features.shape[0], self.num_nodes + features.shape[0]
        adjacency: Any = self.adjacency.copy()
        adjacency.resize((size, size))
        ids: Any = np.arange(self.num_nodes, size)
        if self.ids.dtype.kind in "iu":
            ids += max(0, int(self.ids.max()) + 1 - self.num_nodes)
        else:
            taken = set(self.ids.tolist())
            free = (name for at in itertools.count(1) if (name := f"new-{at}") not in taken)
            ids = np.array(list(itertools.islice(free, count)), object)
        return self.replace(
            adjacency=adjacency.maximum(undirected(pairs, size)[0]),
            features=csr_array(vstack([self.features, feature_matrix(features)], "csr")),
            labels=np.pad(self.labels, (0, count), constant_values=UNKNOWN),
            ids=np.concatenate([self.ids, ids]),
            roles=None if self.roles is None else np.pad(self.roles, (0, count)),
            times=None if self.times is None else np.pad(self.times, (0, count), "minimum"),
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
