"""Telling the role of each named array, such as edges or labels."""

from collections.abc import Iterable
from typing import NamedTuple

from graphdoor.graph.labels import Role

CSR_PARTS = ("data", "indices", "indptr", "shape")
CSR_MATRICES = ("adj", "attr")
"""The matrices that are stored as four arrays, such as adj_data, as in Shchur et al. (2018)."""
KIND_PREFIX = "edges_"
SPLITS = {"train": Role.TRAIN, "validation": Role.VALIDATION, "test": Role.TEST}


def _split_names(*words: str) -> tuple[str, ...]:
    forms = [
        "{}_mask",
        "{}_masks",
        "mask_{}",
        "idx_{}",
        "{}_idx",
        "{}_index",
        "{}_indices",
        "{}_ids",
        "{}_nodes",
        "{}",
    ]
    return tuple(form.format(word) for form in forms for word in words)


ALIASES = {
    "edges": ("edge_index", "adj", "adj_t", "adjacency", "adj_matrix", "edges", "edge_list", "a"),
    "features": ("x", "attr", "attr_matrix", "features", "node_features", "node_feat", "feat"),
    "labels": ("y", "labels", "node_labels", "label", "node_label"),
    "weight": ("edge_weight", "edge_weights"),
    "type": ("edge_type", "edge_types"),
    "type_names": ("edge_type_names",),
    "time": ("edge_time", "edge_times", "time"),
    "edge_features": ("edge_attr", "edge_feat", "edge_features"),
    "directed": ("edge_directed",),
    "train": _split_names("train", "training"),
    "validation": _split_names("val", "valid", "validation", "dev"),
    "test": _split_names("test", "testing"),
    "roles": ("roles",),
    "class_names": ("class_names",),
    "ids": ("ids", "node_ids"),
    "times": ("times",),
    "label_rate": ("label_rate",),
    "num_nodes": ("num_nodes",),
}
"""The names that each role goes by, in lower case. The first that is present serves."""
BESIDE_CSR = {"edges": ("adj",), "features": ("attr", "attr_matrix"), "labels": ("labels",)}
"""The names that come first where the adjacency matrix is stored as four arrays."""


class ArrayNames(NamedTuple):
    """A set of arrays' names, sorted into those with a role, copies of the edges, and the rest."""

    role: dict[str, str]
    """The array that serves in each role. A matrix in four arrays goes by their prefix."""
    edge_copies: list[str]
    """Other arrays that may hold the same edges: all of them, or those of one kind."""
    unused: list[str]


def array_names(keys: Iterable[str]) -> ArrayNames:
    """Tell the role of each array from its name alone.

    >>> array_names(["X", "adj", "labels", "idx_val", "year"]).role
    {'edges': 'adj', 'features': 'X', 'labels': 'labels', 'validation': 'idx_val'}
    """
    keys = list(keys)
    names = list(dict.fromkeys(map(_without_part, keys)))
    spelled = {name.lower(): name for name in reversed(names)}
    # An edge table that save_graph wrote says more than the matrix beside it.
    first = BESIDE_CSR if "adj_data" in keys and "edge_directed" not in keys else {}
    role = {}
    for wanted, aliases in ALIASES.items():
        if present := [name for name in (*first.get(wanted, ()), *aliases) if name in spelled]:
            role[wanted] = spelled[present[0]]
    copies = [name for name in names if name.startswith(KIND_PREFIX)]
    copies += ["adj"] * ("edge_directed" in keys and "adj" in names)
    used = {*role.values(), *copies}
    return ArrayNames(role, copies, [name for name in names if name not in used])


def _without_part(key: str) -> str:
    matrix, _, part = key.partition("_")
    return matrix if matrix in CSR_MATRICES and part in CSR_PARTS else key
