"""From a node table and an edge table to a graph, with a note on each thing that was done."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from graphdoor.base.errors import GraphdoorError, listed
from graphdoor.data.reading import ReadSettings
from graphdoor.data.tables.edges import EdgeRows
from graphdoor.data.tables.feature_list import FeatureList
from graphdoor.data.tables.features import Features
from graphdoor.data.tables.nodes import INDEXES, NodeRows
from graphdoor.data.tables.sheet import UNNAMED, Sheet
from graphdoor.graph.columns import Columns
from graphdoor.graph.graph import UNKNOWN, Graph
from graphdoor.graph.limits import check_limit


@dataclass(frozen=True, eq=False)
class Tables:
    """The tables of one graph, as their owner gave them."""

    settings: ReadSettings
    nodes: NodeRows
    edges: EdgeRows
    feature_list: FeatureList | None = None
    folder: Path | None = None
    class_order: list[str] | None = None
    type_order: list[str] | None = None
    saved_columns: Columns | None = None
    """The columns that `save_graph` stored beside the tables."""
    notes: list[str] = field(default_factory=list)

    @property
    def sheets(self) -> list[Sheet]:
        parts = self.nodes, self.edges, self.feature_list
        return [part.sheet for part in parts if part is not None]

    @cached_property
    def features(self) -> Features:
        features = Features(self.nodes.sheet, len(self.nodes.ids), self.settings)
        features.add_columns(self._feature_columns)
        if self.feature_list:
            features.add_list(self.feature_list)
        return features

    @cached_property
    def graph(self) -> Graph:
        nodes, notes = self.nodes, [self.nodes.note()]
        added = len(nodes.ids) - len(nodes.sheet)
        check_limit("nodes", len(nodes.ids), nodes.sheet.source)
        check_limit("edges", len(self.edges.sheet), self.edges.sheet.source)
        if added:
            notes.append(f"Nodes that only the edges name, added without a label: {added:,}.")
        edges = self.edges.table(self.type_order, notes)
        labels, class_names = nodes.labels(self.class_order)
        roles, times = nodes.split.roles(labels), nodes.split.times()
        if added and times is not None:
            raise GraphdoorError("Nodes that only the edges name have no time; list every node.")
        graph = Graph.from_edges(
            edges if edges.columns else edges.pairs,
            self.features.matrix() if self.features.names else None,
            np.pad(labels, (0, added), constant_values=UNKNOWN),
            class_names=tuple(class_names),
            ids=nodes.id_array(),
            roles=None if roles is None else np.pad(roles, (0, added)),
            name=str(self.folder or "graph"),
            directed=bool(self.settings.directed),
        )
        notes += self._notes_on_columns()
        if self.features.names:
            graph = self._with_columns(graph, notes)
        return graph.replace(notes=(*notes, *self.notes, *graph.notes), times=times)

    @cached_property
    def _feature_columns(self) -> list[str]:
        sheet, settings, split = self.nodes.sheet, self.settings, self.nodes.split
        check_limit("feature columns", len(sheet.columns), sheet.source)
        ignored = {sheet.require(name) for name in settings.ignore_columns}
        if settings.feature_columns is not None:
            wanted = [sheet.require(name) for name in settings.feature_columns]
            if self.nodes.label in wanted:
                raise GraphdoorError(
                    f"{self.nodes.label} is the label; take it out of --feature-columns."
                )
            return [name for name in dict.fromkeys(wanted) if name not in ignored]
        ignored |= {*filter(None, self.nodes.taken), *split.every_mask, *INDEXES}
        # Data frames save their row numbers under no name, and spreadsheets their empty columns.
        return [
            name
            for name in ([] if self.feature_list else sheet.columns)
            if name not in ignored and not name.startswith(UNNAMED) and not sheet.is_empty(name)
        ]

    def _notes_on_columns(self) -> list[str]:
        notes = [self.feature_list.note()] if self.feature_list else []
        notes += self.features.notes()
        used = self.nodes.taken | set(self._feature_columns)
        if unused := [name for name in self.nodes.sheet.columns if name not in used]:
            notes.append(f"Node columns that are not used: {listed(unused)}.")
        return notes + [
            f"{sheet.source} has no header, so its first row is data, and its columns count from 0."
            for sheet in self.sheets
            if not sheet.has_header
        ]

    def _with_columns(self, graph: Graph, notes: list[str]) -> Graph:
        columns, saved = self.features.columns(graph.features), self.saved_columns
        graph = graph.replace(columns=columns)
        if saved and saved.covers(columns):
            notes.append("The columns' order and scaling are as they were saved.")
            return graph.replace(features=graph.features_under(saved.names), columns=saved)
        if saved:
            notes.append("The columns are not those that were saved, so they are scaled afresh.")
        if rescaled := [columns.names[column] for column in columns.rescaled]:
            notes.append(f"Scaled to within -1 and 1 for the backbone: {listed(rescaled)}.")
        return graph
