"""Checks of what a defence's hook returns, before it can reach a kernel."""

from typing import Any

import numpy as np

from graphdoor.base.arrays import Floats
from graphdoor.base.errors import GraphdoorError, expect
from graphdoor.graph.checks import as_dense, finite_numbers
from graphdoor.graph.graph import Graph
from graphdoor.kernels.edges import Edges


def returned_graph(name: str, graph: Any, given: Graph) -> Graph:
    """Check that the hook of defence `name` returned a graph of the `given` one's shape."""
    checked = expect(graph, Graph, f"result of {name}", "return a graph")
    if checked.features.shape != given.features.shape:
        raise GraphdoorError(f"{name} drops or adds nodes or columns; isolate or zero them.")
    return checked


def returned_edges(name: str, edges: Any, given: Edges) -> Edges:
    """Check that the hook of defence `name` returned edges among the `given` ones' rows."""
    checked = expect(edges, Edges, f"result of {name}", "return gd.Edges, as edges.only does")
    fits = (checked.rows, checked.columns) == (given.rows, given.columns)
    if not fits or checked.starts[-1] != len(checked.sources):
        raise GraphdoorError(f"{name} returns edges of another size; keep all {given.rows} rows.")
    if checked.sources.max(initial=0) >= given.columns:
        raise GraphdoorError(f"{name} returns an edge from no node; use edges.only.")
    return checked


def returned_array(name: str, array: Any, shape: tuple[int, ...]) -> Floats:
    """Check that the hook of defence `name` returned finite numbers of this shape."""
    called = f"values that {name} returns"
    numbers = finite_numbers(called, as_dense(called, array))
    if numbers.shape != shape:
        raise GraphdoorError(f"{name} returns shape {numbers.shape}; return shape {shape}.")
    return np.ascontiguousarray(numbers, np.float32)
