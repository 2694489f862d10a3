"""Checking a graph's parts, alone and together. The kernels check nothing, and rely on this."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphdoor.base.errors import GraphdoorError
from graphdoor.graph.adjacency import checked_adjacency
from graphdoor.graph.checks import (
    as_flag,
    as_texts,
    as_vector,
    feature_matrix,
    finite_numbers,
    text,
    whole_numbers,
)
from graphdoor.graph.columns import Columns
from graphdoor.graph.edge_table import EdgeTable
from graphdoor.graph.labels import UNKNOWN, Role
from graphdoor.graph.limits import LIMITS

OPTIONAL = ("roles", "times", "columns", "edge_table", "label_rate")


def checked(**parts: Any) -> dict[str, Any]:
    """Check each part, and convert it to the form that a graph holds. Arrays are copied."""
    return {
        name: None if part is None and name in OPTIONAL else CHECKS[name](part)
        for name, part in parts.items()
    }


def check_agreement(parts: dict[str, Any]) -> None:
    """Refuse parts that disagree on the number of nodes, classes or features."""
    size, width = parts["features"].shape
    for name in ("labels", "ids", "roles", "times", "adjacency"):
        if parts[name] is not None and parts[name].shape[0] != size:
            raise GraphdoorError(
                f"The graph's parts disagree: {size:,} nodes in its features, and "
                f"{parts[name].shape[0]:,} in its {name}; to add nodes, use graph.with_nodes."
            )
    if parts["labels"].max(initial=UNKNOWN) >= (classes := len(parts["class_names"])):
        raise GraphdoorError(f"A label names no class; use -1 to {classes - 1}.")
    if parts["columns"] and len(parts["columns"].names) != width:
        raise GraphdoorError(
            f"The graph has {width} features; give it {len(parts['columns'].names)}."
        )


def freeze(parts: Iterable[Any]) -> None:
    """Make the arrays among the parts read-only."""
    for part in parts:
        for array in (
            (part.data, part.indices, part.indptr) if isinstance(part, csr_array) else (part,)
        ):
            if isinstance(array, np.ndarray):
                array.flags.writeable = False


def _ids(values: Any) -> NDArray[Any]:
    ids = as_vector("ids", values).copy()
    if ids.dtype.kind not in "iu":
        ids = np.array([text(node_id) for node_id in ids.tolist()], object)
    if len(set(ids.tolist())) != len(ids):
        raise GraphdoorError(f"Ids must be {len(ids)} different values, one for each node.")
    return ids


def _class_names(values: Any) -> tuple[str, ...]:
    names = as_texts("class names", values)
    if len(set(names)) < len(names):
        raise GraphdoorError("A class name is there twice; give each class its own.")
    return names


def _label_rate(value: Any) -> float:
    if not isinstance(value, float | np.floating | int) or not 0 <= value <= 1:
        raise GraphdoorError(f"The label rate is {value!r}; give a share between 0 and 1.")
    return float(value)


def _integers(name: str, low: int, high: int) -> Callable[[Any], Any]:
    return lambda values: whole_numbers(name, as_vector(name, values), low, high)


def _instance(name: str, kind: type) -> Callable[[Any], Any]:
    def check(part: Any) -> Any:
        if not isinstance(part, kind):
            raise GraphdoorError(f"{name} is a {type(part).__name__}; give a {kind.__name__}.")
        return part

    return check


CHECKS: dict[str, Callable[[Any], Any]] = {
    "adjacency": checked_adjacency,
    "features": feature_matrix,
    "labels": _integers("labels", UNKNOWN, LIMITS["classes"]),
    "class_names": _class_names,
    "ids": _ids,
    "roles": _integers("roles", 0, len(Role)),
    "name": str,
    "label_rate": _label_rate,
    "columns": _instance("columns", Columns),
    "times": lambda values: finite_numbers("times", as_vector("times", values)),
    "notes": partial(as_texts, "notes"),
    "normalise_rows": partial(as_flag, "normalise_rows"),
    "edge_table": _instance("edge_table", EdgeTable),
}
