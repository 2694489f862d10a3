"""Where the tables come from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from graphdoor.base.errors import GraphdoorError
from graphdoor.data.npz import check_format
from graphdoor.data.reading import ReadSettings
from graphdoor.data.tables.assemble import assemble, end_names, id_names
from graphdoor.data.tables.features import read_feature_list
from graphdoor.data.tables.sheet import Sheet, from_frame, read_sheet
from graphdoor.graph.columns import NO_GROUP, Columns
from graphdoor.graph.graph import Graph

COLUMNS_TABLE, TIME_COLUMN = "graphdoor-columns", "graphdoor-time"
"""What `save_graph` adds, so that a saved graph loads as it was."""
SUFFIXES = (".csv", ".tsv", ".parquet", ".txt")


@dataclass(frozen=True)
class Folder:
    """The tables of one graph."""

    path: Path
    settings: ReadSettings
    nodes: Sheet
    edges: Sheet
    features: Sheet | None
    columns: Columns | None

    @property
    def others(self) -> list[Path]:
        """The files that describe the classes and the columns."""
        found = (_find(self.path, None, at, (at,)) for at in ("classes", COLUMNS_TABLE))
        return [path for path in found if path]

    def graph(self) -> Graph:
        sheets, settings = (self.nodes, self.edges), self.settings
        graph = assemble(str(self.path), *sheets, settings, self.features, _class_order(self.path))
        if self.columns is None or settings.feature_columns or settings.ignore_columns:
            return graph
        notes = [note for note in graph.notes if not note.startswith("Scaled")]
        saved = f"The columns' order and scaling are as in {COLUMNS_TABLE}."
        return graph.with_columns_of(self.columns).replace(notes=(*notes, saved))


def open_folder(folder: Path, settings: ReadSettings) -> Folder:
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
    columns = _stored_columns(folder)
    node_sheet = read_sheet(nodes, [(name,) for name in id_names(settings)])
    if columns:
        settings = _as_saved(settings, columns, node_sheet)
    edge_sheet = read_sheet(edges, end_names(settings))
    listed = read_feature_list(features) if features else None
    return Folder(folder, settings, node_sheet, edge_sheet, listed, columns)


def _stored_columns(folder: Path) -> Columns | None:
    if (path := _find(folder, None, "columns", (COLUMNS_TABLE,))) is None:
        return None
    stored = read_sheet(path, [("name", "group")]).cells.to_dict(as_series=False)
    check_format(stored.get("format", []), path)
    try:
        return Columns.from_lists(stored)
    except (KeyError, TypeError, ValueError) as error:
        raise GraphdoorError(f"{path} is damaged; remove it, or save the graph again.") from error


def _as_saved(settings: ReadSettings, columns: Columns, nodes: Sheet) -> ReadSettings:
    categorical = {columns.owner(at) for at in np.flatnonzero(columns.groups != NO_GROUP).tolist()}
    saved = ReadSettings(
        categorical_columns=tuple(categorical), time_column=nodes.find(TIME_COLUMN)
    )
    return saved.replace(**settings.given())


def _class_order(folder: Path) -> list[str] | None:
    if (path := _find(folder, None, "classes", ("classes",))) is None:
        return None
    sheet = read_sheet(path, [("number", "label")])
    number, label = sheet.require("number"), sheet.require("label")
    numbers = sheet[number].cast(pl.Int64, strict=False)
    sheet.refuse(number, numbers.is_null(), "is no whole number; correct it")
    wrong = sheet[label].is_null() | ~sheet[label].is_first_distinct()
    sheet.refuse(label, wrong, "is no new class; list each class once")
    return sheet[label][numbers.arg_sort()].to_list()


def from_frames(nodes: Any, edges: Any, settings: ReadSettings) -> Graph:
    sheets = from_frame("the node table", nodes), from_frame("the edge table", edges)
    return assemble("graph", *sheets, settings)


def from_networkx(network: Any, settings: ReadSettings) -> Graph:
    """Node attributes are the columns. One that holds a vector becomes several."""
    rows, ids, id_column = [], {}, settings.id_column or "id"
    for node, attributes in network.nodes(data=True):
        row: dict[str, Any] = {}
        for name, value in attributes.items():
            plain = np.asarray(value).tolist()
            parts = enumerate(plain) if isinstance(plain, list) else ()
            row |= {f"{name}{at}": part for at, part in parts} or {str(name): plain}
        ids[node] = str(row.get(id_column, node) if settings.id_column else node)
        rows.append(row | {id_column: ids[node]})
    names = dict.fromkeys(name for row in rows for name in row)
    nodes = pl.DataFrame({name: [row.get(name) for row in rows] for name in names}, strict=False)
    pairs = [(ids[one], ids[other]) for one, other in network.edges()]
    edges = pl.DataFrame(pairs, dict.fromkeys(end_names(settings)[0], pl.String), orient="row")
    graph = from_frames(nodes, edges, settings)
    has_attributes = any(attributes for _, _, attributes in network.edges(data=True))
    return graph.replace(notes=graph.notes + ("Edge attributes are not used.",) * has_attributes)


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
