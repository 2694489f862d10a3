"""The named arrays inside other libraries' objects. None of those libraries is imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import issparse

from graphdoor.base.errors import GraphdoorError
from graphdoor.data.arrays.assemble import from_arrays
from graphdoor.data.arrays.heterogeneous import from_stores
from graphdoor.data.arrays.names import SPLITS, array_names
from graphdoor.graph.graph import Graph

OGB_NODE_ARRAYS = {
    "node_feat_dict": "x",
    "x_dict": "x",
    "num_nodes_dict": "num_nodes",
    "y_dict": "y",
}
OGB_EDGE_ARRAYS = {
    "edge_index_dict": "edge_index",
    "edge_feat_dict": "edge_attr",
    "edge_attr_dict": "edge_attr",
}
"""PyG's name for each dict, by type, in which OGB keeps a heterogeneous graph's arrays."""


def from_object(data: Any, directed: bool | None) -> Graph:
    """Build a graph from a PyG, OGB or DeepRobust object, a dict, or a tuple of such parts."""
    arrays = _named_arrays(data)
    has_types = any(isinstance(array, Mapping) for array in arrays.values())
    if has_types and "edges" not in array_names(map(str, arrays)).role:
        return from_stores(*_stores(arrays), directed)
    return from_arrays({str(name): array for name, array in arrays.items()}, directed)


def _named_arrays(data: Any) -> dict[Any, Any]:
    if isinstance(data, Mapping):
        return {name: array for name, array in data.items() if array is not None}
    if hasattr(data, "node_stores"):  # PyG's Data or HeteroData
        arrays = dict(data.to_dict())
        return _named_arrays(arrays.pop("_global_store", {}) | arrays)
    if hasattr(data, "get_idx_split") or (hasattr(data, "transform") and hasattr(data, "indices")):
        return _from_dataset(data)
    if isinstance(data, tuple | list) and 0 < len(data) <= 4:
        return _from_sequence(list(data))
    attributes = getattr(data, "__dict__", {})
    arrays = {name: value for name, value in attributes.items() if hasattr(value, "shape")}
    if "edges" in array_names(arrays).role:  # Such as DeepRobust's Dataset
        return arrays
    raise GraphdoorError(
        f"Cannot load this {type(data).__name__}; give a name, a path, a PyG Data or data set, a "
        "dict of arrays or (edges, features, labels), or use Graph.from_edges."
    )


def _from_dataset(dataset: Any) -> dict[Any, Any]:
    if len(dataset) != 1:
        raise GraphdoorError(
            f"The data set holds {len(dataset):,} graphs; give one of them, such as dataset[0]."
        )
    arrays = _named_arrays(dataset[0])  # Indexing is what applies the transform.
    has_split = array_names(map(str, arrays)).role.keys() & SPLITS.keys()
    if hasattr(dataset, "get_idx_split") and not has_split:
        arrays |= _named_arrays(dataset.get_idx_split())
    return arrays


def _from_sequence(parts: list[Any]) -> dict[Any, Any]:
    """Name the parts of (edges, features, labels), or of OGB's (graph, labels) or (graph,).

    A split may follow as the last part.
    """
    split = _named_arrays(parts.pop()) if len(parts) > 1 and _is_split(parts[-1]) else {}
    if len(parts) == 3:
        is_matrix = issparse(parts[0]) or len(set(getattr(parts[0], "shape", (0, 2)))) == 1
        names = "adj" if is_matrix else "edges", "features", "labels"
        return _named_arrays(dict(zip(names, parts, strict=True))) | split
    if len(parts) > 2 or isinstance(parts[0], np.ndarray | list | tuple) or issparse(parts[0]):
        raise GraphdoorError(
            "Cannot tell what these parts are; give (edges, features, labels), with None for no "
            "features, or two data frames (nodes, edges)."
        )
    arrays = _named_arrays(parts[0])
    if len(parts) == 2:
        arrays["y_dict" if isinstance(parts[1], Mapping) else "y"] = parts[1]
    if split:  # It takes the place of any that the graph has.
        old = array_names(map(str, arrays)).role
        arrays = {key: array for key, array in arrays.items() if key not in map(old.get, SPLITS)}
    return arrays | split


def _is_split(part: Any) -> bool:
    return isinstance(part, Mapping) and "train" in array_names(map(str, part)).role


def _stores(arrays: dict[Any, Any]) -> tuple[dict[Any, Any], dict[Any, Any], list[str]]:
    """Return the arrays of each node type and of each edge type, and the names of all others."""
    nodes: dict[Any, Any] = {}
    edges: dict[Any, Any] = {}
    unused, is_ogb = [], "edge_index_dict" in arrays
    split_names = [
        name for part, name in array_names(map(str, arrays)).role.items() if part in SPLITS
    ]
    by_type = OGB_NODE_ARRAYS | OGB_EDGE_ARRAYS | {name: name for name in split_names}
    for key, value in arrays.items():
        if not isinstance(value, Mapping) or (is_ogb and key not in by_type):
            unused.append(str(key))
        elif key in by_type:
            stores = edges if key in OGB_EDGE_ARRAYS else nodes
            for kind, array in value.items():
                stores.setdefault(kind, {})[by_type[key]] = array
        else:
            (edges if isinstance(key, tuple) else nodes).setdefault(key, {}).update(value)
    if any(not isinstance(key, tuple) or len(key) != 3 for key in edges):
        raise GraphdoorError("Name each edge type as (source type, relation, target type).")
    return nodes, edges, [name for name in unused if name != "num_nodes"]
