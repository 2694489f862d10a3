"""A graph with several types of node, of which one has labels, as a graph of one type."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import block_diag, csr_array, hstack

from graphdoor.base.errors import GraphdoorError, listed
from graphdoor.data.arrays.assemble import edge_table
from graphdoor.data.arrays.names import SPLITS, array_names
from graphdoor.data.arrays.splits import given_roles
from graphdoor.graph.building import feature_parts
from graphdoor.graph.checks import Sparse, as_array, as_count
from graphdoor.graph.columns import NO_GROUP, Columns
from graphdoor.graph.edge_table import EdgeTable
from graphdoor.graph.graph import Graph
from graphdoor.graph.labels import UNKNOWN, class_numbers

Stores = Mapping[Any, Mapping[str, Any]]
"""Named arrays for each node type, or for each (source type, relation, target type)."""


def from_stores(nodes: Stores, edges: Stores, unused: list[str], directed: bool | None) -> Graph:
    """Merge all node types into one graph: the labelled type first, each in its own columns."""
    names = {kind: array_names(store).role for kind, store in nodes.items()}
    labelled = [kind for kind in nodes if "labels" in names[kind]]
    if len(labelled) != 1:
        raise GraphdoorError(
            f"{len(labelled)} node types have labels; keep y on exactly one of "
            f"{listed(list(nodes))}, or merge the types with data.to_homogeneous()."
        )
    main, notes = labelled[0], list[str]()
    labels, class_names = class_numbers(nodes[main][names[main]["labels"]], (), notes)
    roles = given_roles(nodes[main], names[main], labels, notes)
    sizes = {main: len(labels)}
    sizes |= {kind: _size(kind, nodes[kind], names[kind]) for kind in nodes if kind != main}
    for kind, store in nodes.items():
        wanted = ("features", "num_nodes", "labels", *(SPLITS if kind == main else ()))
        used = [names[kind].get(role) for role in wanted]
        unused += [f"{kind}.{name}" for name in store if name not in used]
    blocks = {kind: nodes[kind].get(names[kind].get("features", "")) for kind in sizes}
    table, others = _joined_edges(edges, sizes, unused), (0, sum(sizes.values()) - len(labels))
    if len(sizes) == 1:
        features, columns, ids = blocks[main], None, None
    else:
        features, columns = _joined_features(blocks, sizes, notes)
        ids = [f"{kind}:{row}" for kind, size in sizes.items() for row in range(size)]
        notes.append(f"The node types {listed(list(sizes))} share one graph, in that order.")
    graph = Graph.from_edges(
        table,
        features,
        np.pad(labels, others, constant_values=UNKNOWN),
        class_names=class_names,
        ids=ids,
        roles=None if roles is None else np.pad(roles, others),
        directed=directed,
    )
    notes += [f"Not used: {listed(unused, 30)}."] * bool(unused)
    return graph.replace(columns=columns or graph.columns, notes=(*graph.notes, *notes))


def _size(kind: str, store: Mapping[str, Any], names: Mapping[str, str]) -> int:
    if "num_nodes" in names:
        return as_count("numbers of nodes", store[names["num_nodes"]])
    if "features" in names:
        shape = as_array("features", store[names["features"]]).shape
        return int(shape[0]) if shape else 0
    raise GraphdoorError(f"The node type {kind} has no size; give it x or num_nodes.")


def _joined_features(
    blocks: Mapping[str, Any], sizes: Mapping[str, int], notes: list[str]
) -> tuple[Sparse, Columns]:
    """Give each type its own columns, zero for the others, and add the type as a category."""
    matrices, names = [], []
    for kind, size in sizes.items():
        parts = feature_parts(blocks[kind], size, notes)
        matrices.append(parts.get("features", csr_array((size, 0), dtype=np.float32)))
        column_names = (
            parts["columns"].names if "columns" in parts else range(matrices[-1].shape[1])
        )
        names += [f"{kind}.{name}" for name in column_names]
    groups = np.repeat([NO_GROUP, len(names)], [len(names), len(sizes)])
    names += [f"node_type={kind}" for kind in sizes]
    kinds = block_diag([csr_array(np.ones((size, 1))) for size in sizes.values()])
    unscaled = np.ones(len(names), np.float32)
    features = csr_array(hstack([block_diag(matrices), kinds]))
    return features, Columns(tuple(names), groups, 0 * unscaled, unscaled)


def _joined_edges(edges: Stores, sizes: Mapping[str, int], unused: list[str]) -> EdgeTable:
    first_row = dict(zip(sizes, np.cumsum([0, *sizes.values()]), strict=False))
    tables = {}
    for (source, relation, target), store in edges.items():
        name, store_names = f"{source}__{relation}__{target}", array_names(store)
        if "edges" not in store_names.role or not {source, target} <= sizes.keys():
            raise GraphdoorError(f"{name} needs an edge_index, and x or num_nodes at both ends.")
        left_out = list(store_names.unused)
        table = edge_table(store, store_names.role, (sizes[source], sizes[target]), left_out)
        if np.any(table.pairs >= (sizes[source], sizes[target])):
            raise GraphdoorError(f"{name} names a node that its type lacks; check its edge_index.")
        unused += [f"{name}.{key}" for key in left_out + ["edge_type"] * (table.type is not None)]
        tables[name] = table.replace(
            pairs=table.pairs + np.array([first_row[source], first_row[target]])
        )
    if not tables:
        return EdgeTable(np.empty((0, 2), int))
    parts = list(tables.values())
    columns: dict[str, Any] = {}
    if any(part.weight is not None for part in parts):
        weights = [np.ones(len(part)) if part.weight is None else part.weight for part in parts]
        columns["weight"] = np.concatenate(weights)
    for column in ("time", "features"):
        arrays = [part.columns[column] for part in parts if column in part.columns]
        if len(arrays) == len(parts) and len({array.shape[1:] for array in arrays}) == 1:
            columns[column] = np.concatenate(arrays)
        elif arrays:
            unused.append(f"the edges' {column} (not alike in every edge type)")
    return EdgeTable(
        np.concatenate([part.pairs for part in parts]),
        type=np.repeat(np.arange(len(parts)), list(map(len, parts))),
        type_names=tuple(tables),
        **columns,
    )
