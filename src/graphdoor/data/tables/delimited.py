"""Reading tables of separated text: CSV, TSV and edge lists."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.data.tables.records import SPACE, Record, records, split_lines
from graphdoor.data.tables.sheet import HEADER_WITHIN, Header, Sheet, column_names
from graphdoor.data.tables.text_files import TextFile

SEPARATORS = ",;\t|"
COMMENT = re.compile(r"[#%]+(\s|$)")


@dataclass(frozen=True)
class Layout:
    """Where a text table's data starts, its separator, and its columns' names."""

    lines_above: int
    """The lines before the first row of data."""
    separator: str
    names: list[str]
    has_header: bool = True


def read_delimited(path: Path, header: Header) -> Sheet:
    text = TextFile.read(path).text
    head = list(islice(split_lines(text), HEADER_WITHIN))
    layout = _with_header(path, head, header) or _without_header(head, header)
    if layout is None:
        raise header.missing(path, next(filter(None, map(str.strip, head)), ""))
    body = text[sum(map(len, head[: layout.lines_above])) :]
    table = _read_regular(body, layout)
    if table is None:
        table, rows = _read_irregular(path, body, layout, trusts_quotes=header.is_saved)
    else:
        rows = np.arange(len(table)) + layout.lines_above + 1
    sheet = Sheet.of(str(path), table, rows)
    if layout.has_header:
        first, second = layout.names[:2]
        again = (sheet[first] == first) & (sheet[second] == second)
        sheet.refuse(first, again, "starts a second header; remove that row")
    return replace(sheet, separator=layout.separator, has_header=layout.has_header)


def _cells(line: str, separator: str) -> list[str]:
    if separator == SPACE:
        line = re.sub("[ \t]+", SPACE, line.strip())
    return next(csv.reader([line], delimiter=separator), [])


def _with_header(path: Path, head: list[str], header: Header) -> Layout | None:
    for index, separator, cells in _possible_headers(head):
        if header.matches(cells):
            return Layout(index + 1, separator, column_names(cells, f"{path}, row {index + 1}"))
    return None


def _possible_headers(head: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    for index, line in enumerate(head):
        for separator in SEPARATORS:
            yield index, separator, _cells(re.sub("^# +", "", line), separator)
    # Any title splits at its spaces, so such a header must be as wide as the row below it.
    for index, line in enumerate(head):
        below = next(filter(str.strip, head[index + 1 :]), None)
        for separator in SEPARATORS + SPACE:
            cells = _cells(line.lstrip("#%"), separator)
            if below is None or len(cells) == len(_cells(below, separator)):
                yield index, separator, cells


def _without_header(head: list[str], header: Header) -> Layout | None:
    for index, line in enumerate(head):
        if line.strip() and not COMMENT.match(line):
            # A comma comes late, since it may be the decimal mark in a table of another separator.
            for separator in "\t;|," + SPACE:
                cells = _cells(line, separator)
                if len(cells) > 1 and header.is_data([cell.strip() for cell in cells]):
                    return Layout(index, separator, list(map(str, range(len(cells)))), False)
            break
    return None


def _read_regular(body: str, layout: Layout) -> pl.DataFrame | None:
    """Read with Polars if each line is one whole row. It pads short rows and misreads quotes."""
    if "\r" in body:
        body = body.replace("\r\n", "\n").replace("\r", "\n")
    separator = layout.separator
    if not layout.has_header and ("#" in body or "%" in body):
        return None
    if '"' in body:
        cell = f'(?:"(?:[^"\n]|"")*"|[^"\n{separator}]*)'
        if not pl.Series([body]).str.contains(f"^{cell}(?:[\n{separator}]{cell})*$")[0]:
            return None
    content, schema = body.encode(), dict.fromkeys(layout.names, pl.String)
    try:
        table = pl.read_csv(content, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if len(table) != content.count(b"\n") + (not content.endswith(b"\n")):
        return None
    if separator == SPACE and ("\t" in body or any(column.has_nulls() for column in table)):
        return None
    if (last := table[layout.names[-1]]).has_nulls():
        lines = content.split(b"\n")
        for line in (lines[row].decode() for row in last.is_null().arg_true()):
            count = len(_cells(line, separator)) if '"' in line else line.count(separator) + 1
            if count != table.width and line.strip(f'{separator} \t"'):
                return None
    return table


def _read_irregular(
    path: Path, body: str, layout: Layout, *, trusts_quotes: bool
) -> tuple[pl.DataFrame, Ints]:
    width, cells, rows = len(layout.names), [], []
    lines = list(split_lines(body))
    if not layout.has_header:
        lines = ["\n" if COMMENT.match(line) else line for line in lines]
    for record in records(lines, layout.separator):
        row = layout.lines_above + record.first_line + 1
        if not trusts_quotes and record.has_stray_quote(layout.separator, width):
            raise GraphdoorError(
                f"{path}, row {row}: a lone quote would swallow the rows after it; double it, and "
                "put its value in quotes."
            )
        if "".join(record.cells).strip():
            _check_width(record, layout, f"{path}, row {row}")
            cells.append(record.cells[:width])
            rows.append(row)
    schema = dict.fromkeys(layout.names, pl.String)
    return pl.DataFrame(cells, schema, orient="row"), np.array(rows, int)


def _check_width(record: Record, layout: Layout, where: str) -> None:
    width = len(layout.names)
    if len(record.cells) < width or "".join(record.cells[width:]).strip():
        expected = f"under {width} names" if layout.has_header else f"in a table of {width} columns"
        raise GraphdoorError(
            f"{where}: {len(record.cells)} cells {expected}; give each column a cell, with quotes "
            f"around any value that has a {layout.separator!r} in it."
        )
