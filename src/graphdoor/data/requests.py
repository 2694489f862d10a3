"""Graphs without labels, as a model in service gets them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphdoor.base.errors import GraphdoorError
from graphdoor.data.arrays.assemble import from_arrays
from graphdoor.data.load import load
from graphdoor.data.reading import ReadSettings
from graphdoor.data.tables.edges import EdgeRows
from graphdoor.data.tables.features import Features
from graphdoor.data.tables.frames import is_frame
from graphdoor.data.tables.nodes import NodeIds
from graphdoor.data.tables.sheet import Sheet
from graphdoor.data.tables.sources import frame_sheets
from graphdoor.graph.columns import NO_GROUP, Columns
from graphdoor.graph.graph import UNKNOWN, Graph
from graphdoor.graph.layout import Layout


def load_request(
    data: Any, layout: Layout, settings: ReadSettings | None = None, edge_types: Sequence[str] = ()
) -> Graph:
    """Read whatever `load` takes. Two data frames and a PyG `Data` need no labels.

    The frames' edge types are numbered by their position in `edge_types`, if there are any.
    """
    is_pair = isinstance(data, tuple | list) and len(data) == 2
    if is_pair and is_frame(data[0]) and layout.columns:
        return _from_frames(
            data, layout.columns, layout.classes, settings or ReadSettings(), edge_types
        )
    if hasattr(data, "edge_index") and not hasattr(data, "node_types") and data.y is None:
        labels = {"y": np.full(data.num_nodes, UNKNOWN), "class_names": layout.classes}
        return from_arrays(data.to_dict() | labels)
    return load(data)


def _from_frames(
    frames: Any,
    columns: Columns,
    classes: tuple[str, ...],
    settings: ReadSettings,
    edge_types: Sequence[str],
) -> Graph:
    """Read the columns that the model knows, as it knows them: a few rows cannot tell."""
    node_sheet, edge_sheet, settings = frame_sheets(frames, settings)
    if len(node_sheet) == 0:
        raise GraphdoorError("The node table has no rows; give at least one node.")
    nodes = NodeIds(node_sheet, settings)
    edges = EdgeRows(edge_sheet, nodes, settings).table(list(edge_types), [])
    categorical = np.flatnonzero(columns.groups != NO_GROUP)
    settings = settings.replace(categorical_columns=_sources(node_sheet, columns, categorical))
    features = Features(node_sheet, len(nodes.ids), settings)
    wanted = _sources(node_sheet, columns, range(len(columns.names)))
    gaps = [name for name in wanted if name in columns.position and node_sheet.is_empty(name)]
    for name in gaps:
        features.add_gaps(name)
    features.add_columns([name for name in wanted if name not in gaps])
    matrix = features.matrix() if features.names else None
    graph = Graph.from_edges(
        edges if edges.columns else edges.pairs,
        matrix,
        np.full(len(nodes.ids), UNKNOWN),
        class_names=classes,
        ids=nodes.id_array(),
        directed=bool(settings.directed),
    )
    return graph if matrix is None else graph.replace(columns=features.columns(matrix))


def _sources(sheet: Sheet, columns: Columns, features: Any) -> tuple[str, ...]:
    """Return the table's columns from which these features are made."""
    names = {name for feature in features for name in columns.sources(feature)}
    found = {sheet.find(name) for name in names}
    return tuple(name for name in sheet.columns if name in found)
