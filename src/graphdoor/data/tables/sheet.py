"""A table whose every cell can say where it came from, and the changes that a copy of it gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError, unknown_name

HEADER_WITHIN = 50
"""Lines of titles and notes that may stand above the header."""
UNNAMED = "Unnamed: "


@dataclass(frozen=True, eq=False)
class Sheet:
    """One table, from a data frame, a file, or the part files of a folder."""

    source: str
    table: pl.DataFrame
    """The cells as given. No row is all empty."""
    rows: Ints
    """Each row's number in its file, as an editor or a spreadsheet shows it."""
    separator: str | None = None
    """The cells' separator, or `None` if it is not a text file."""
    has_header: bool = True
    worksheet: str | None = None
    files: tuple[Path, ...] = ()
    file_of_row: Ints | None = None
    """Each row's position in `files`."""

    @classmethod
    def of(
        cls, source: str, table: pl.DataFrame, rows: Ints | None = None, *, keep_empty: bool = False
    ) -> Self:
        rows = np.arange(1, len(table) + 1) if rows is None else rows
        empty = np.arange(0 if keep_empty else len(table))
        for column in table.iter_columns():
            if len(empty) == 0:
                return cls(source, table, rows)
            empty = empty[_is_blank(column.gather(empty)).to_numpy()]
        is_kept = ~np.isin(np.arange(len(table)), empty)
        return cls(source, table.filter(is_kept), rows[is_kept])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> pl.Series:
        """Return a column as text without surrounding spaces, and null where empty."""
        return _stripped(as_text(self.columns[name]))

    @cached_property
    def columns(self) -> dict[str, pl.Series]:
        return self.table.to_dict()

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {key(name): name for name in self.columns}

    def is_empty(self, name: str) -> bool:
        column = self.columns[name]
        first = column[0] if len(column) and not column.dtype.is_nested() else None
        is_filled = first is not None and str(first).strip() not in ("", "nan")
        return not is_filled and _is_blank(column).all()

    def find(self, *names: str) -> str | None:
        """Return the first of these columns that exists, in any letter case."""
        matches = (
            name if name in self.columns else self._names_by_key.get(key(name)) for name in names
        )
        return next(filter(None, matches), None)

    def require(self, *names: str, option: str = "") -> str:
        """Return the column that `find` gives, and refuse the table if there is none."""
        if (column := self.find(*names)) is None:
            error = unknown_name(f"column of {self.source}", names[0], self.columns)
            raise GraphdoorError(f"{error} Name it with {option}." if option else str(error))
        return column

    def refuse(self, column: str, wrong: pl.Series, problem: str) -> None:
        """Raise for the first `wrong` row, if there is one. `problem` follows the cell's value."""
        for index in wrong.fill_null(False).arg_true().head(1):
            value = self[column][index]
            shown = "an empty cell" if value is None else repr(value[:60])
            source = (
                self.source if self.file_of_row is None else self.files[self.file_of_row[index]]
            )
            raise GraphdoorError(f"{source}, row {self.rows[index]}, {column}: {shown} {problem}.")

    def check_first_row(self, *columns: str) -> None:
        """Refuse a header that was taken for data: a word above a column of numbers."""
        for column in () if self.has_header else columns:
            text = self[column].head(1000)
            is_word = text.cast(pl.Float64, strict=False).is_null() & text.is_not_null()
            if len(text) > 2 and not is_word[1:].any():
                self.refuse(column, is_word, "looks like a header; name the columns by their names")

    def renamed(self, names: Sequence[str]) -> Self:
        table = self.table.clone()
        table.columns = list(names)
        return replace(self, table=table)


@dataclass(frozen=True)
class Header:
    """How to recognise a table's header row."""

    names: Sequence[Sequence[str]]
    """Sets of column names; a header has all the names of one set."""
    is_data: Callable[[Sequence[str]], bool] = lambda cells: False
    """Whether a file without such a header may start with these cells."""
    remedy: str = "Add one."
    worksheet: str = ""
    """The worksheet to take, if a workbook has such a header in several."""
    is_saved: bool = False
    """Whether `save_graph` wrote the file, so that none of its quotes is stray."""

    def matches(self, cells: Sequence[str]) -> bool:
        keys = set(map(key, cells))
        return len(cells) > 1 and any(set(map(key, names)) <= keys for names in self.names)

    def missing(self, path: Path, first_line: str) -> GraphdoorError:
        wanted = f" with {' and '.join(self.names[0])}" if self.names else ""
        return GraphdoorError(
            f"{path} has no header{wanted}; it starts with {first_line[:60]!r}. {self.remedy}"
        )


@dataclass
class Patch:
    """Changes to one file. Rows are numbered as in `Sheet.rows`, and columns from 0."""

    cells: dict[int, dict[int, str | None]] = field(default_factory=dict)
    """The new text, by row and column."""
    removed: set[int] = field(default_factory=set)
    added: list[list[str | None]] = field(default_factory=list)
    removed_ids: set[str] = field(default_factory=set)
    """The removed nodes, for a file that names nodes outside its rows, as JSON does."""


def key(name: str) -> str:
    """Normalise a column's name, so that case and spaces do not matter."""
    return name.strip().casefold().replace(" ", "_")


def column_names(cells: Sequence[str], where: str) -> list[str]:
    """Turn a header's cells into names, each of which must be different."""
    names = [name.strip() or f"{UNNAMED}{column}" for column, name in enumerate(cells)]
    seen = set()
    for name in names:
        if key(name) in seen:
            raise GraphdoorError(f"{where}: {name!r} names two columns; rename one.")
        seen.add(key(name))
    return names


def as_text(column: pl.Series) -> pl.Series:
    """Convert cells of any type to text that loses nothing."""
    kind = column.dtype
    if kind.is_nested() or kind in (pl.Object, pl.Binary):
        cells = (None if cell is None else str(cell) for cell in column.to_list())
        return pl.Series(column.name, cells, pl.String)
    if kind == pl.Duration:
        return as_text(column.dt.total_microseconds() / 1e6)
    if kind.is_float():
        # A whole number is the same id or label whether or not its column has become one of floats.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def positions(values: pl.Series, names: Sequence[str] | pl.Series) -> pl.Series:
    """Return each value's position among `names`, or null if it is not there."""
    numbers = pl.int_range(len(names), eager=True)
    known = pl.Series(names, dtype=pl.String)
    return values.replace_strict(known, numbers, default=None, return_dtype=pl.Int64)


def _is_blank(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return _stripped(column).is_null()
    return (column.fill_nan(None) if column.dtype.is_float() else column).is_null()


def _stripped(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars()
    is_blank = text.str.len_bytes() == 0
    return text.scatter(is_blank.arg_true(), None) if is_blank.any() else text
