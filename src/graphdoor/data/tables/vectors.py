"""Columns in which each cell is a list of numbers, such as an embedding."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from graphdoor.base.arrays import Floats
from graphdoor.data.tables.numbers import FLOAT32_MAX
from graphdoor.data.tables.sheet import Sheet, as_text
from graphdoor.data.tables.values import without_missing
from graphdoor.graph.limits import check_limit

ELEMENT = r"[^\[\](){},\s]+"
NUMBERS = r"[\[\s]*[-+]?(\d|\.\d|nan|None)([\[\]\d\s,.eE+-]|nan|None)*"
AS_TEXT = rf"^\s*(\[{NUMBERS}\]|\({NUMBERS}\)|\{{{NUMBERS}\}})\s*$"
"""The pattern of a vector as pandas, NumPy and databases write it into a CSV file."""


def read_vectors(sheet: Sheet, column: str) -> Floats | None:
    """Read a row for each cell, with NaN for missing numbers; `None` if they are not vectors."""
    cells = sheet.columns[column]
    is_matrix = getattr(cells.dtype, "inner", None) in (pl.List, pl.Array)
    is_text = is_matrix or cells.dtype == pl.String
    lists = _from_text(sheet, column) if is_text else _from_typed(cells)
    if lists is None:
        return None
    lengths = lists.list.len().fill_null(0)
    is_given = lengths > 0
    if not is_given.any():
        return None
    width = int(lengths.filter(is_given)[0])
    check_limit("feature columns", width, sheet.source)
    problem = f"is not {width} numbers long; pad it, or list the column in --ignore-columns"
    sheet.refuse(column, is_given & (lengths != width), problem)
    values = np.full((len(sheet), width), np.nan)
    values[is_given.to_numpy()] = lists.filter(is_given).list.to_array(width).to_numpy()
    is_infinite = np.asarray((abs(values) > FLOAT32_MAX).any(axis=1))
    sheet.refuse(column, pl.Series(is_infinite), "is not finite; correct it")
    return values


def with_elements(cell: str, elements: Mapping[int, str]) -> str:
    """Return a vector's text with other numbers at some positions."""
    index = iter(range(len(cell)))
    return re.sub(ELEMENT, lambda match: elements.get(next(index), match[0]), cell)


def _from_typed(cells: pl.Series) -> pl.Series | None:
    inner = getattr(cells.dtype, "inner", None)
    if inner is None or not (inner.is_numeric() or inner == pl.Boolean):
        return None
    return cells.cast(pl.List(pl.Float64))


def _from_text(sheet: Sheet, column: str) -> pl.Series | None:
    if not as_text(sheet.columns[column].drop_nulls().head(200)).str.contains(AS_TEXT).any():
        return None
    text = without_missing(sheet[column]).replace("[]", None)
    if not text.str.contains(AS_TEXT).all():
        return None
    problem = "was cut short when it was written; save the table as Parquet"
    sheet.refuse(column, text.str.contains("...", literal=True), problem)
    return text.str.extract_all(ELEMENT).cast(pl.List(pl.Float64), strict=False)
