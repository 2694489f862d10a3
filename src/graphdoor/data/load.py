"""One entry point for every kind of data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphdoor.base.errors import GraphdoorError
from graphdoor.data.datasets import SyntheticSettings, parse_data_name
from graphdoor.data.named import load_named
from graphdoor.data.npz import CONVERT, read_npz
from graphdoor.data.reading import ReadSettings
from graphdoor.data.synthetic import generate
from graphdoor.data.tables.sources import from_frames, from_networkx, open_folder
from graphdoor.graph.graph import Graph
from graphdoor.graph.pyg import from_pyg

PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".gpickle", ".joblib")


def load(data: Any, **reading: Any) -> Graph:
    """A graph from a name, a folder of tables, an .npz file, a PyG `Data`, a NetworkX graph, or
    a pair of data frames (nodes, edges). `reading` names the tables' files and columns.

    The graph's `notes` say what was done with the input.

    >>> load("synthetic:nodes=500")
    Graph('synthetic:nodes=500': 500 nodes, 1,000 edges, 1,000 features, 6 classes)
    """
    settings = ReadSettings(**reading)
    found = parse_data_name(data) if isinstance(data, str) else data
    if folder := folder_of(data):
        return open_folder(folder, settings).graph()
    if isinstance(found, tuple) and len(found) == 2 and hasattr(found[0], "columns"):
        return from_frames(found[0], found[1], settings)
    if hasattr(found, "is_multigraph"):
        return from_networkx(found, settings)
    if unused := settings.model_dump(exclude_defaults=True, exclude={"directed"}):
        raise GraphdoorError(f"{next(iter(unused))} is for tables, and this data is none; drop it.")
    if isinstance(found, Path):
        return _read_file(found, settings.directed)
    if isinstance(found, str):
        graph, shadowed = load_named(found), Path(data).is_dir()
        note = f"This is the named data set; for the folder of that name, write ./{data}."
        return graph.replace(notes=(note, *graph.notes)) if shadowed else graph
    if isinstance(found, SyntheticSettings):
        return generate(found).replace(name=data)
    if hasattr(found, "edge_index"):
        return from_pyg(found, settings.directed)
    if not isinstance(found, Graph):
        raise GraphdoorError(
            f"Cannot load a {type(data).__name__}; for matrices and arrays, use Graph.from_edges."
        )
    return found


def folder_of(data: Any) -> Path | None:
    """The folder of tables that `data` names, if it names one."""
    place = parse_data_name(data) if isinstance(data, str) else data
    return place if isinstance(place, Path) and place.is_dir() else None


def load_beside(data: Any, reading: Mapping[str, Any]) -> Graph:
    """One of several graphs, of which only the tables take `reading`."""
    return load(data, **reading) if folder_of(data) or isinstance(data, tuple) else load(data)


def _read_file(path: Path, directed: bool | None) -> Graph:
    if not path.exists():
        raise GraphdoorError(f"{path} does not exist; name a folder of tables or an .npz file.")
    if path.suffix.lower() in PICKLES:
        raise GraphdoorError(f"{path} is a pickle, and {CONVERT}")
    if path.suffix.lower() != ".npz":
        raise GraphdoorError(f"{path} is no .npz file; for tables, name their folder.")
    return read_npz(path, directed=directed)
