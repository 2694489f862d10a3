"""From named arrays to a graph, with a note on each thing that was done or left out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import issparse

from graphdoor.base.errors import GraphdoorError, listed
from graphdoor.data.arrays.names import ALIASES, KIND_PREFIX, SPLITS, ArrayNames, array_names
from graphdoor.data.arrays.splits import given_roles
from graphdoor.graph.adjacency import has_same_entries, undirected
from graphdoor.graph.building import matrix_table
from graphdoor.graph.checks import (
    as_array,
    as_count,
    as_dense,
    as_texts,
    as_vector,
    node_pairs,
)
from graphdoor.graph.edge_table import EdgeTable
from graphdoor.graph.graph import Graph
from graphdoor.graph.labels import UNKNOWN, class_numbers

EDGE_COLUMNS = {"weight": "weight", "type": "type", "time": "time", "edge_features": "features"}
PAIR_LISTS = ("edges", "edge_list")
"""The names of arrays that list each undirected edge once. Others say where messages pass."""


def from_arrays(
    arrays: Mapping[str, Any], directed: bool | None = None, names: ArrayNames | None = None
) -> Graph:
    """Build the graph that `arrays` hold, under any of their usual names."""
    names = names or array_names(arrays)
    given = {role: arrays[name] for role, name in names.role.items()}
    _require("labels", "labels" in given, names)
    _require("edges", "edges" in given or bool(names.edge_copies), names)
    notes: list[str] = []
    unused = list(names.unused)
    class_names = as_texts("class names", given.get("class_names", ()))
    labels, class_names = class_numbers(given["labels"], class_names, notes)
    _check_labels(labels, given)
    edges: Any = _edges(arrays, names, len(labels), unused)
    roles = given.get("roles")
    if roles is None:
        roles = given_roles(arrays, names.role, labels, notes)
    else:
        unused += [names.role[part] for part in SPLITS if part in given]
    if directed is None and "directed" in given:
        directed = bool(as_vector("edge_directed", given["directed"], 1)[0])
    if directed is None and names.role.get("edges", "edges").lower() in PAIR_LISTS:
        directed, edges = False, edges if edges.columns else edges.pairs
    graph = Graph.from_edges(
        edges,
        given.get("features"),
        labels,
        class_names=class_names,
        ids=given.get("ids"),
        roles=roles,
        directed=directed,
    )
    notes += [f"Not used: {listed(unused, 30)}."] * bool(unused)
    label_rate = as_vector("label rates", given.get("label_rate", 0), 1).item() or None
    return graph.replace(
        times=given.get("times"), label_rate=label_rate, notes=(*graph.notes, *notes)
    )


def _require(role: str, is_present: bool, names: ArrayNames) -> None:
    if not is_present:
        others = listed([*names.role.values(), *names.unused]) or "nothing"
        raise GraphdoorError(
            f"The data has no {role}, only {others}; add them as {' or '.join(ALIASES[role][:2])}, "
            "or use Graph.from_edges(edges, features, labels)."
        )


def _check_labels(labels: Any, given: Mapping[str, Any]) -> None:
    """Refuse labels of the wrong number, or those of 1 and -1, since -1 means unknown."""
    if "num_nodes" in given:
        as_vector("labels", labels, as_count("numbers of nodes", given["num_nodes"]))
    if "class_names" not in given and set(np.unique(labels).tolist()) == {UNKNOWN, 1}:
        raise GraphdoorError(
            "The labels are 1 and -1, but -1 means unknown; give `labels > 0` if it is a class."
        )


def _edges(arrays: Mapping[str, Any], names: ArrayNames, size: int, unused: list[str]) -> EdgeTable:
    """Return the edges with their attributes; add to `unused` what does not fit them."""
    kinds = [name for name in names.edge_copies if name.startswith(KIND_PREFIX)]
    if "edges" not in names.role:
        unused += [names.role[role] for role in EDGE_COLUMNS if role in names.role]
        return _by_kind(arrays, kinds, size)
    table = edge_table(arrays, names.role, (size, size), unused)
    if "adj" in names.edge_copies and not _agree(table, matrix_table(arrays["adj"]), size):
        raise GraphdoorError("adj and edge_index hold different edges; remove the outdated one.")
    if len(kinds) > 1 and not table.columns and all(_are_pairs(arrays[name]) for name in kinds):
        typed = _by_kind(arrays, kinds, size)
        if table.has_reverse.all() and _agree(table, typed, size):
            return typed.both_ways()
    unused += kinds
    return table


def edge_table(
    arrays: Mapping[str, Any], names: Mapping[str, str], shape: tuple[int, int], unused: list[str]
) -> EdgeTable:
    """Read the edges from `shape[0]` sources to `shape[1]` targets, as pairs or a matrix."""
    name = names["edges"]
    array = as_array("edges", arrays[name])
    array = array.T if name in ("edge_index", "adj_t") else array
    is_pairs = name.lower() in ("edge_index", *PAIR_LISTS)
    if issparse(array) or (array.shape == shape and not is_pairs):
        if array.shape != shape:
            raise GraphdoorError(f"{name} has shape {array.shape}; give it {shape}, by the labels.")
        table = matrix_table(array)
        # PyG's ToSparseTensor leaves the other edge attributes in the order of adj_t's entries.
        table = table.take(np.lexsort(table.pairs.T)) if name == "adj_t" else table
    else:
        table = EdgeTable(node_pairs(array, max(shape)))
    columns = {part: arrays[names[role]] for role, part in EDGE_COLUMNS.items() if role in names}
    if names.get("time") == "time":  # PyG has this one name for the times of nodes and of edges.
        count = as_dense("times", columns["time"]).size
        if count != len(table) or count in shape:
            unused.append("time")
            del columns["time"]
    if "type_names" in names:
        columns["type_names"] = arrays[names["type_names"]]
    return table.replace(**columns)


def _by_kind(arrays: Mapping[str, Any], kinds: list[str], size: int) -> EdgeTable:
    pairs = [node_pairs(arrays[name], size) for name in kinds]
    return EdgeTable(
        np.concatenate(pairs),
        type=np.repeat(np.arange(len(kinds)), list(map(len, pairs))),
        type_names=tuple(name.removeprefix(KIND_PREFIX) for name in kinds),
    )


def _are_pairs(values: Any) -> bool:
    shape = as_array("edges", values).shape
    return len(shape) == 2 and 2 in shape


def _agree(left: EdgeTable, right: EdgeTable, size: int) -> bool:
    views = (undirected(node_pairs(table.pairs, size), size) for table in (left, right))
    return has_same_entries(*views)
