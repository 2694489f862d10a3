"""The edge table's ends, weights, types and times."""

import re
from collections.abc import Callable, Sequence
from itertools import count, takewhile
from typing import Any

import numpy as np
import polars as pl

from graphdoor.base.arrays import Floats
from graphdoor.base.errors import GraphdoorError, listed
from graphdoor.data.reading import ReadSettings
from graphdoor.data.tables.dates import read_times
from graphdoor.data.tables.nodes import NodeRows
from graphdoor.data.tables.numbers import decimal_mark, read_numbers
from graphdoor.data.tables.sheet import Header, Sheet, positions
from graphdoor.graph.edge_table import EdgeTable
from graphdoor.graph.limits import check_limit

ENDS = (
    *(("source", "target"), ("from", "to"), ("src", "dst"), ("id_1", "id_2")),
    *(("FromNodeId", "ToNodeId"), ("node_1", "node_2"), ("source_id", "target_id")),
)
BY_NUMBER = ("0", "1")
USUAL_NAMES = {
    "weight": ("weight", "edge_weight"),
    "type": ("type", "edge_type"),
    "time": ("time", "edge_time", "timestamp"),
}
NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?")


def end_names(settings: ReadSettings) -> tuple[tuple[str, str], ...]:
    return (settings.edge_columns,) if settings.edge_columns else ENDS


def edge_header(settings: ReadSettings, nodes: NodeRows) -> Header:
    def is_data(cells: Sequence[str]) -> bool:
        if settings.edge_columns:
            return all(name.isdecimal() for name in settings.edge_columns)
        return all(NUMBER.fullmatch(cell) or cell in nodes.ids for cell in cells[:2])

    names = [pair for pair in end_names(settings) if not "".join(pair).isdecimal()]
    return Header(names, is_data, "Name its two columns with --edge-columns, from 0 if by number.")


class EdgeRows:
    """The rows of the edge table, as pairs of the graph's rows."""

    def __init__(self, sheet: Sheet, nodes: NodeRows, settings: ReadSettings) -> None:
        self.sheet, self.settings = sheet, settings
        choices = (*end_names(settings), *[BY_NUMBER] * (not settings.edge_columns))
        found = next((pair for pair in choices if all(map(sheet.find, pair))), choices[0])
        self.ends = [sheet.require(name, option="--edge-columns") for name in found]
        sheet.check_first_row(*self.ends)
        if settings.nodes_from_edges:
            nodes.add_nodes_of(sheet, self.ends)
        self.pairs = np.column_stack([nodes.rows_of(sheet, end) for end in self.ends])

    def table(self, type_order: list[str] | None, notes: list[str]) -> EdgeTable:
        """With the weights, types, times and features that the edges have."""
        sheet, settings = self.sheet, self.settings
        readers: dict[str, tuple[str | None, Callable[[str], Any]]] = {
            "weight": (settings.edge_weight_column, lambda column: self._weights(column, notes)),
            "type": (settings.edge_type_column, lambda column: self._types(column, type_order)),
            "time": (settings.edge_time_column, lambda name: read_times(sheet, name, settings)),
        }
        found: dict[str, Any] = {}
        used = {}
        for role, (named, read) in readers.items():
            column = sheet.require(named) if named else sheet.find(*USUAL_NAMES[role])
            if column is None or column in self.ends or len(sheet) == 0:
                continue
            try:
                found[role], used[column] = read(column), role
            except GraphdoorError as error:
                if named:
                    raise
                notes.append(f"The edges get no {role}. {error}")
        roles = "".join(f", {column} as the {role}" for column, role in used.items())
        notes.append(f"Edges: {' and '.join(self.ends)} of {sheet.source}{roles}.")
        vector = list(takewhile(sheet.find, (f"edge_attr{number}" for number in count())))
        if vector and len(sheet):
            found["features"] = np.column_stack([self._numbers(name) for name in vector])
        if unused := [name for name in sheet.columns if name not in {*self.ends, *used, *vector}]:
            notes.append(f"Edge columns that are not used: {listed(unused)}.")
        type_names = tuple(type_order or ()) if "type" in found else ()
        return EdgeTable(self.pairs, bool(settings.directed), type_names=type_names, **found)

    def _numbers(self, column: str) -> Floats:
        sheet, given = self.sheet, self.settings.decimal
        decimal = decimal_mark(sheet, [column], given)
        numbers = read_numbers(sheet, column, decimal, is_sure=bool(given))
        if numbers is None:
            sheet.refuse(column, sheet[column].is_not_null(), "is no number; correct it")
        return numbers.values if numbers else np.full(len(sheet), np.nan)

    def _weights(self, column: str, notes: list[str]) -> Floats:
        weights = self._numbers(column)
        if missing := np.count_nonzero(np.isnan(weights)):
            notes.append(f"Edges without a weight, which get 1: {missing:,}.")
        return np.nan_to_num(weights, nan=1)

    def _types(self, column: str, order: list[str] | None) -> Any:
        """Small whole numbers are the types' own codes, as in PyG; anything else is a name."""
        text = self.sheet[column].fill_null("")
        check_limit("edge types", text.n_unique(), self.sheet.source)
        if order:
            codes = positions(text, order)
            self.sheet.refuse(column, codes.is_null(), "is not in the edge-types table; add it")
            return codes.to_numpy()
        is_code = text.str.contains(r"^(0|[1-9]\d{0,2})$").all()
        return text.cast(pl.Int64).to_numpy() if is_code else text.to_numpy()
