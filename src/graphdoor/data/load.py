"""One entry point for every kind of data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphdoor.base.errors import GraphdoorError
from graphdoor.data.arrays.objects import from_object
from graphdoor.data.datasets import SyntheticSettings, parse_data_name
from graphdoor.data.named import load_named
from graphdoor.data.npz import CONVERT, read_npz
from graphdoor.data.reading import ReadSettings
from graphdoor.data.synthetic import generate
from graphdoor.data.tables.sources import holds_tables, open_tables
from graphdoor.graph.edge_table import EdgeTable
from graphdoor.graph.graph import Graph

PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".gpickle", ".joblib")


def load(data: Any, **reading: Any) -> Graph:
    """Load a graph from a name, a path, or the objects in which another library holds one.

    A path is a folder of tables or an .npz file. Objects are PyG's `Data`, `HeteroData` and data
    sets; OGB's and DeepRobust's data sets; a dict of arrays; (edges, features, labels); a NetworkX
    graph; and two data frames (nodes, edges). `reading` names the tables' files and columns, and
    `directed` applies to any input.

    The graph's `notes` say what was done with the input.

    >>> load("synthetic:nodes=500")
    Graph('synthetic:nodes=500': 500 nodes, 1,000 edges, 1,000 features, 6 classes)
    """
    settings = ReadSettings(**reading)
    source = parse_data_name(data) if isinstance(data, str) else data
    if holds_tables(source):
        return open_tables(source, settings).graph
    if unused := settings.model_dump(exclude_defaults=True, exclude={"directed"}):
        raise GraphdoorError(f"{next(iter(unused))} is for tables, and this data is none; drop it.")
    if isinstance(source, Path):
        return _read_file(source, settings.directed)
    if isinstance(source, str):
        graph, shadowed = load_named(source, settings.directed), Path(data).is_dir()
        note = f"This is the named data set; for the folder of that name, write ./{data}."
        return graph.replace(notes=(note, *graph.notes)) if shadowed else graph
    if isinstance(source, SyntheticSettings):
        source = generate(source).replace(name=data)
    if isinstance(source, Graph):
        return _with_direction(source, settings.directed)
    return from_object(source, settings.directed)


def load_beside(data: Any, reading: Mapping[str, Any]) -> Graph:
    """Load one of several graphs that share `reading`. Only tables take more than `directed`."""
    return load(data, **reading_for(data, reading))


def reading_for(data: Any, reading: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the part of `reading` that applies to `data`."""
    source = parse_data_name(data) if isinstance(data, str) else data
    return reading if holds_tables(source) else {"directed": reading.get("directed")}


def _with_direction(graph: Graph, directed: bool | None) -> Graph:
    table = graph.edge_table
    if directed is None or directed == (table is not None and table.directed):
        return graph
    table = EdgeTable(graph.edges.as_pairs().T) if table is None else table
    return graph.replace(edge_table=table.replace(directed=directed))


def _read_file(path: Path, directed: bool | None) -> Graph:
    if not path.exists():
        raise GraphdoorError(f"{path} does not exist; name a folder of tables or an .npz file.")
    if path.suffix.lower() in PICKLES:
        raise GraphdoorError(f"{path} is a pickle, and {CONVERT}")
    if path.suffix.lower() != ".npz":
        raise GraphdoorError(f"{path} is no .npz file; for tables, name their folder.")
    return read_npz(path, directed)
