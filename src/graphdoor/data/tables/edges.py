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
from graphdoor.data.tables.nodes import NodeIds
from graphdoor.data.tables.numbers import decimal_mark, read_numbers
from graphdoor.data.tables.sheet import Header, Sheet, positions
from graphdoor.data.tables.values import categories
from graphdoor.graph.columns import median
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
    """Return the pairs of names that the source and target columns may have."""
    return (settings.edge_columns,) if settings.edge_columns else ENDS


def edge_header(settings: ReadSettings, nodes: NodeIds) -> Header:
    """Return how to recognise the edge table's header."""

    def is_data(cells: Sequence[str]) -> bool:
        if settings.edge_columns:
            return all(name.isdecimal() for name in settings.edge_columns)
        return all(NUMBER.fullmatch(cell) or cell in nodes.ids for cell in cells[:2])

    names = [pair for pair in end_names(settings) if not "".join(pair).isdecimal()]
    remedy = "Name its two columns with --edge-columns, from 0 if by number."
    return Header(names, is_data, remedy, worksheet="edges")


class EdgeRows:
    """The rows of the edge table, as pairs of the graph's rows."""

    def __init__(self, sheet: Sheet, nodes: NodeIds, settings: ReadSettings) -> None:
        self.sheet, self.settings = sheet, settings
        choices = (*end_names(settings), *[BY_NUMBER] * (not settings.edge_columns))
        ends = next((pair for pair in choices if all(map(sheet.find, pair))), choices[0])
        self.ends = [sheet.require(name, option="--edge-columns") for name in ends]
        sheet.check_first_row(*self.ends)
        if settings.nodes_from_edges:
            nodes.add_nodes_of(sheet, self.ends)
        self.pairs = np.column_stack([nodes.rows_of(sheet, end) for end in self.ends])

    def table(self, type_order: list[str] | None, notes: list[str]) -> EdgeTable:
        """Return the `EdgeTable`, with whatever weights, types, times and features there are."""
        sheet, settings = self.sheet, self.settings
        readers: dict[str, tuple[str | None, Callable[[str], Any]]] = {
            "weight": (settings.edge_weight_column, self._numbers),
            "type": (settings.edge_type_column, lambda column: self._types(column, type_order)),
            "time": (settings.edge_time_column, lambda column: read_times(sheet, column, settings)),
        }
        attributes, used = dict[str, Any](), {}
        for role, (named, read) in readers.items():
            column = sheet.require(named) if named else sheet.find(*USUAL_NAMES[role])
            if named == "" or column is None or column in self.ends or sheet.is_empty(column):
                continue
            try:
                values = read(column)
            except GraphdoorError as error:
                raise GraphdoorError(
                    f"{error} Or give --edge-{role}-column '' for none."
                ) from error
            if values is not None:
                attributes[role], used[column] = _filled(role, values, notes), role
            elif named:
                sheet.refuse(column, sheet[column].is_not_null(), f"is no {role}; correct it")
        roles = "".join(f", {column} as the {role}" for column, role in used.items())
        notes.append(f"Edges: {' and '.join(self.ends)} of {sheet.source}{roles}.")
        vector = list(takewhile(sheet.find, (f"edge_attr{number}" for number in count())))
        parts = [self._numbers(sheet.require(name)) for name in vector]
        if parts and all(part is not None for part in parts):
            attributes["features"] = np.array(parts).T
            used |= dict.fromkeys(vector, "features")
        if unused := [name for name in sheet.columns if name not in used and name not in self.ends]:
            notes.append(f"Edge columns that are not used: {listed(unused)}.")
        type_names = tuple(type_order or ()) if "type" in attributes else ()
        return EdgeTable(self.pairs, bool(settings.directed), type_names=type_names, **attributes)

    def _numbers(self, column: str) -> Floats | None:
        sheet, given = self.sheet, self.settings.decimal
        decimal = decimal_mark(sheet, [column], given)
        numbers = read_numbers(sheet, column, decimal, is_sure=bool(given))
        return numbers.values if numbers else None

    def _types(self, column: str, order: list[str] | None) -> Any:
        """Read edge types: small whole numbers are codes, as in PyG, and the rest are names."""
        text = self.sheet[column].fill_null("")
        check_limit("edge types", text.n_unique(), self.sheet.source)
        if order:
            codes = positions(text, order)
            self.sheet.refuse(column, codes.is_null(), "is not in the edge-types table; add it")
            return codes.to_numpy()
        if text.str.contains(r"^(0|[1-9]\d{0,2})$").all():
            return text.cast(pl.Int64).to_numpy()
        return categories(self.sheet, column, text)[0].to_numpy()


def _filled(role: str, values: Any, notes: list[str]) -> Any:
    """Fill each missing weight with 1, as NetworkX does, and each missing time with the median."""
    if values.dtype.kind != "f" or not (is_missing := np.isnan(values)).any():
        return values
    fill = 1 if role == "weight" else median(values[~is_missing])
    called = "1" if role == "weight" else "the median"
    notes.append(f"Edges without a {role}, which get {called}: {is_missing.sum():,}.")
    return np.where(is_missing, fill, values)
