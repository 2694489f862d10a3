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
    """A graph from a name, a path, or the objects in which another library holds one.

    A path is a folder of tables or an .npz file. Objects are PyG's `Data`, `HeteroData` and data
    sets; OGB's and DeepRobust's data sets; a dict of arrays; (edges, features, labels); a NetworkX
    graph; and two data frames (nodes, edges). `reading` names the tables' files and columns, and
    `directed` applies to any input.

    The graph's `notes` say what was done with the input.

    >>> load("synthetic:nodes=500")
    Graph('synthetic:nodes=500': 500 nodes, 1,000 edges, 1,000 features, 6 classes)
    """
    settings = ReadSettings(**reading)
    found = parse_data_name(data) if isinstance(data, str) else data
    if holds_tables(found):
        return open_tables(found, settings).graph
    if unused := settings.model_dump(exclude_defaults=True, exclude={"directed"}):
        raise GraphdoorError(f"{next(iter(unused))} is for tables, and this data is none; drop it.")
    if isinstance(found, Path):
        return _read_file(found, settings.directed)
    if isinstance(found, str):
        graph, shadowed = load_named(found, settings.directed), Path(data).is_dir()
        note = f"This is the named data set; for the folder of that name, write ./{data}."
        return graph.replace(notes=(note, *graph.notes)) if shadowed else graph
    if isinstance(found, SyntheticSettings):
        found = generate(found).replace(name=data)
    if isinstance(found, Graph):
        return _with_direction(found, settings.directed)
    return from_object(found, settings.directed)


def load_beside(data: Any, reading: Mapping[str, Any]) -> Graph:
    """One of several graphs, of which only the tables take more of `reading` than `directed`."""
    return load(data, **reading_for(data, reading))


def reading_for(data: Any, reading: Mapping[str, Any]) -> Mapping[str, Any]:
    """The part of `reading` that applies to `data`."""
    found = parse_data_name(data) if isinstance(data, str) else data
    return reading if holds_tables(found) else {"directed": reading.get("directed")}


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
