"""Where the tables come from."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from graphdoor.base.errors import GraphdoorError
from graphdoor.data.tables.assemble import assemble, end_names, id_names
from graphdoor.data.tables.features import read_feature_list
from graphdoor.data.tables.sheet import from_frame, read_sheet
from graphdoor.graph.graph import Graph
from graphdoor.settings.reading import ReadSettings

SUFFIXES = (".csv", ".tsv", ".parquet", ".txt")


def read_folder(folder: Path, settings: ReadSettings) -> Graph:
    nodes = _find(folder, settings.nodes_file, "nodes", ("nodes", "target"), ".content")
    edges = _find(folder, settings.edges_file, "edges", ("edges",), ".cites")
    if nodes is None or edges is None:
        missing = "nodes" if nodes is None else "edges"
        raise GraphdoorError(
            f"{folder} has no {missing}.csv, .tsv or .parquet; add one, or name it with "
            f"--{missing}-file."
        )
    features = _find(folder, settings.features_file, "features", ("features",))
    features = features or _find(folder, None, "features", (), "features.json")
    classes = _find(folder, None, "classes", ("classes",))
    order = classes and read_sheet(classes, [("number", "label")])
    return assemble(
        str(folder),
        read_sheet(nodes, [(name,) for name in id_names(settings)]),
        read_sheet(edges, end_names(settings)),
        settings,
        read_feature_list(features) if features else None,
        order[order.require("label")].drop_nulls().unique(maintain_order=True).to_list()
        if order
        else None,
    )


def from_frames(nodes: Any, edges: Any, settings: ReadSettings) -> Graph:
    sheets = from_frame("the node table", nodes), from_frame("the edge table", edges)
    return assemble("graph", *sheets, settings)


def from_networkx(network: Any, settings: ReadSettings) -> Graph:
    """Node attributes are the columns. One that holds a vector becomes several."""
    rows = []
    for node, attributes in network.nodes(data=True):
        row: dict[str, Any] = {}
        for name, value in attributes.items():
            plain = np.asarray(value).tolist()
            parts = enumerate(plain) if isinstance(plain, list) else ()
            row |= {f"{name}{at}": part for at, part in parts} or {str(name): plain}
        rows.append(row | {settings.id_column or "id": str(node)})
    names = dict.fromkeys(name for row in rows for name in row)
    nodes = pl.DataFrame({name: [row.get(name) for row in rows] for name in names}, strict=False)
    pairs = [(str(one), str(other)) for one, other in network.edges()]
    edges = pl.DataFrame(pairs, dict.fromkeys(end_names(settings)[0], pl.String), orient="row")
    return from_frames(nodes, edges, settings)


def _find(
    folder: Path, named: str | None, role: str, stems: tuple[str, ...], ending: str = "\0"
) -> Path | None:
    if named:
        if not (folder / named).is_file():
            raise GraphdoorError(f"{folder / named} is no file; name one in {folder}.")
        return folder / named
    files = [file for file in sorted(folder.iterdir()) if file.is_file()]
    tables = [file for file in files if file.suffix.lower() in SUFFIXES]
    by_ending = [file for file in files if file.name.lower().endswith(ending)]
    for found in [*([at for at in tables if at.stem.lower() == stem] for stem in stems), by_ending]:
        if len(found) > 1:
            raise GraphdoorError(
                f"{folder} has both {found[0].name} and {found[1].name}; remove one, or choose "
                f"with --{role}-file."
            )
        if found:
            return found[0]
    return None
