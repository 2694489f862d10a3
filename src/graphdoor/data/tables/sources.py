"""Where the tables come from: a folder, a pair of data frames or a NetworkX graph."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from graphdoor.base.errors import GraphdoorError, listed
from graphdoor.data.npz import check_format
from graphdoor.data.reading import ReadSettings
from graphdoor.data.tables import feature_list
from graphdoor.data.tables.assemble import Tables
from graphdoor.data.tables.edges import EdgeRows, edge_header
from graphdoor.data.tables.files import find_table, is_table, read_sheet
from graphdoor.data.tables.frames import from_frame, is_frame
from graphdoor.data.tables.networks import from_networkx
from graphdoor.data.tables.nodes import ID, NodeRows, node_header
from graphdoor.data.tables.sheet import Header, Sheet
from graphdoor.graph.columns import NO_GROUP, Columns

COLUMNS_TABLE, TIME_COLUMN = "graphdoor-columns", "graphdoor-time"
"""What `save_graph` adds, so that a saved graph loads as it was."""


def holds_tables(data: Any) -> bool:
    """Whether it is the path of a folder, a pair of data frames or a NetworkX graph."""
    if isinstance(data, tuple | list):
        return len(data) == 2 and is_frame(data[0])
    return data.is_dir() if isinstance(data, Path) else hasattr(data, "is_multigraph")


def open_tables(data: Any, settings: ReadSettings) -> Tables:
    """Read something that `holds_tables`."""
    if isinstance(data, Path):
        return _open_folder(data, settings)
    if isinstance(data, tuple | list):
        node_sheet, edge_sheet, settings = frame_sheets(data, settings)
    else:
        node_sheet, edge_sheet, settings = from_networkx(data, settings)
    nodes = NodeRows(node_sheet, settings, set())
    return Tables(settings, nodes, EdgeRows(edge_sheet, nodes, settings))


def frame_sheets(frames: Any, settings: ReadSettings) -> tuple[Sheet, Sheet, ReadSettings]:
    """Return the tables in two data frames, and the settings by which to read them."""
    nodes, edges = from_frame("the node table", frames[0]), from_frame("the edge table", frames[1])
    if not settings.id_column and not settings.row_ids:
        settings = settings.replace(id_column=_index_name(frames[0], nodes))
    return nodes, edges, settings


def _index_name(frame: Any, sheet: Sheet) -> str | None:
    """Return the name of a pandas index, if the table has no other column of ids."""
    name = getattr(getattr(frame, "index", None), "name", None)
    return None if name is None or sheet.find(*ID) else str(name)


def _open_folder(folder: Path, settings: ReadSettings) -> Tables:
    nodes_path = _named(folder, settings.nodes_file)
    nodes_path = nodes_path or find_table(folder, ("nodes", "target"), "nodes", ".content")
    edges_path = _named(folder, settings.edges_file)
    edges_path = edges_path or find_table(folder, ("edges",), "edges", ".cites")
    if nodes_path is None or edges_path is None:
        missing = "nodes" if nodes_path is None else "edges"
        raise GraphdoorError(
            f"{folder} has no {missing}.csv, .tsv, .txt, .parquet or .xlsx; add one, or name it "
            f"with --{missing}-file."
        )
    list_path = _named(folder, settings.features_file)
    list_path = list_path or find_table(folder, ("features",), "features", "features.json")
    saved_path = find_table(folder, (COLUMNS_TABLE,), "columns")
    classes_path = find_table(folder, ("classes",), "classes")
    types_path = find_table(folder, ("edge-types",), "edge-types")

    def read(path: Path, header: Header) -> Sheet:
        return read_sheet(path, replace(header, is_saved=saved_path is not None))

    node_sheet, columns = read(nodes_path, node_header(settings)), None
    if saved_path:
        columns, settings = _as_saved(saved_path, settings, node_sheet)
    nodes = NodeRows(node_sheet, settings, set(columns.names if columns else ()))
    edges = EdgeRows(read(edges_path, edge_header(settings, nodes)), nodes, settings)
    features = None
    if list_path:
        list_sheet = read(list_path, feature_list.HEADER)
        features = feature_list.FeatureList(list_sheet, nodes, settings.decimal)
    used = {nodes_path, edges_path, list_path, saved_path, classes_path, types_path}
    orders = _numbered_names(classes_path, "label"), _numbered_names(types_path, "type")
    notes = _unused_files(folder, used)
    return Tables(settings, nodes, edges, features, folder, *orders, columns, notes)


def _named(folder: Path, name: str | None) -> Path | None:
    if name and not (folder / name).exists():
        raise GraphdoorError(f"{folder / name} is no file; name one in {folder}.")
    return folder / name if name else None


def _unused_files(folder: Path, used: set[Path | None]) -> list[str]:
    places = {folder, *(path.parent for path in used if path)}
    unused = [
        path.name if place == folder else f"{place.name}/{path.name}"
        for place in sorted(places)
        for path in sorted(place.iterdir())
        if path not in used and path.is_file() and (is_table(path) or path.name == "features.json")
    ]
    return [f"Files that are not used: {listed(unused)}."] * bool(unused)


def _as_saved(path: Path, settings: ReadSettings, nodes: Sheet) -> tuple[Columns, ReadSettings]:
    """Return the columns that `save_graph` stored, and the settings that give its graph back."""
    sheet = read_sheet(path, Header([("name", "group")], is_saved=True))
    stored = {name: sheet[name].to_list() for name in sheet.columns}
    check_format(stored.get("format", []), path)
    try:
        columns = Columns.from_lists(stored)
    except (KeyError, TypeError, ValueError) as error:
        raise GraphdoorError(f"{path} is damaged; remove it, or save the graph again.") from error
    owners = map(columns.owner, np.flatnonzero(columns.groups != NO_GROUP).tolist())
    saved = ReadSettings(
        categorical_columns=tuple(filter(nodes.find, set(owners))),
        time_column=nodes.find(TIME_COLUMN),
        directed="true" in stored.get("directed", ()),
    )
    given = {name: value for name, value in settings.given().items() if value is not None}
    return columns, saved.replace(**given)


def _numbered_names(path: Path | None, kind: str) -> list[str] | None:
    """Read the classes or the edge types, in the order that a table of them gives."""
    if path is None:
        return None
    sheet = read_sheet(path, Header([("number", kind)], is_saved=True))
    number, column = sheet.require("number"), sheet.require(kind)
    numbers, names = sheet[number].cast(pl.Int64, strict=False), sheet[column]
    sheet.refuse(number, numbers.is_null(), "is no whole number; correct it")
    wrong = ~names.is_first_distinct() | (names.is_null() & (kind == "label"))
    sheet.refuse(column, wrong, f"is no new {kind}; list each once")
    return names.fill_null("")[numbers.arg_sort()].to_list()
