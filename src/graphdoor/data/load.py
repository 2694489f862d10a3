"""One entry point for every kind of data."""

from typing import Any

from graphdoor.base.errors import GraphdoorError
from graphdoor.data.named import load_named
from graphdoor.data.synthetic import generate
from graphdoor.graph.graph import Graph
from graphdoor.graph.pyg import from_pyg
from graphdoor.settings.datasets import parse_data_name


def load(data: Any) -> Graph:
    """A graph from a data set's name, a PyG `Data` or a `Graph`.

    >>> load("synthetic:nodes=500")
    Graph('synthetic:nodes=500': 500 nodes, 1,000 edges, 1,000 features, 6 classes)
    """
    if isinstance(data, Graph):
        return data
    if isinstance(data, str):
        named = parse_data_name(data)
        return load_named(named) if isinstance(named, str) else generate(named).replace(name=data)
    if hasattr(data, "edge_index"):
        return from_pyg(data)
    raise GraphdoorError(f"Cannot load a {type(data).__name__}; give a name, Graph or PyG Data.")
