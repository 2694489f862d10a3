"""A table as text cells, each of which can say where it came from."""

import csv
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.graph.limits import check_limit

SEPARATORS = ",;\t|"
OPAQUE = (pl.Object, pl.Binary)
HEADER_WITHIN = 20
"""Lines of titles and notes that may stand above the header."""


@dataclass(frozen=True)
class Sheet:
    source: str
    cells: pl.DataFrame
    """Text without surrounding spaces; null where empty. No row is all empty."""
    rows: pl.Series
    """Each row's number, as an editor or a spreadsheet shows it."""
    separator: str | None = None
    """`None` if the cells had types, so that their decimal mark is certain."""
    raw: pl.DataFrame | None = None
    """The same rows, with their spaces."""

    @classmethod
    def of(
        cls, source: str, table: pl.DataFrame, first_row: int = 1, separator: str | None = None
    ) -> "Sheet":
        cells = table.select(pl.all().str.strip_chars().replace("", None))
        filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        return cls(
            source,
            cells.filter(filled),
            filled.arg_true() + first_row,
            separator,
            table.filter(filled),
        )

    def __getitem__(self, name: str) -> pl.Series:
        return self.cells.get_column(name)

    def find(self, *names: str) -> str | None:
        """The first of these columns that there is, in any letter case."""
        own = {key(name): name for name in self.cells.columns}
        return next((own[key(name)] for name in names if key(name) in own), None)

    def require(self, *names: str, option: str = "") -> str:
        if (found := self.find(*names)) is None:
            error = unknown_name(f"column of {self.source}", names[0], self.cells.columns)
            raise GraphdoorError(f"{error} Name it with {option}." if option else str(error))
        return found

    def refuse(self, column: str, wrong: pl.Series, problem: str) -> None:
        """Raise for the first `wrong` row, if there is one. `problem` follows the cell's value."""
        for at in wrong.fill_null(False).arg_true().head(1):
            value = self[column][at]
            shown = "an empty cell" if value is None else repr(value[:60])
            raise GraphdoorError(
                f"{self.source}, row {self.rows[at]}, {column}: {shown} {problem}."
            )


def key(name: str) -> str:
    return name.strip().casefold().replace(" ", "_")


def read_sheet(path: Path, header: Sequence[Sequence[str]]) -> Sheet:
    """A CSV, TSV or Parquet file. `header` has each set of names by which its header is known."""
    try:
        if path.suffix.lower() == ".parquet":
            rows = pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()
            cells = rows * len(pl.read_parquet_schema(path))
            check_limit("bytes when unpacked", 16 * cells, path)
            return from_frame(str(path), pl.read_parquet(path, glob=False))
        check_limit("bytes when unpacked", path.stat().st_size, path)
        if path.suffix in (".content", ".cites"):
            return _read_linqs(path)
        return _read_text(path, header)
    except UnicodeDecodeError as error:
        raise GraphdoorError(f"{path} is not UTF-8 text; save it as CSV UTF-8.") from error
    except (pl.exceptions.PolarsError, csv.Error) as error:
        cause = str(error).strip().partition("\n")[0]
        raise GraphdoorError(f"Cannot read {path}: {cause}; save it again.") from error


def from_frame(source: str, frame: Any) -> Sheet:
    """A Polars or pandas data frame."""
    if not isinstance(frame, pl.DataFrame):
        frame = frame.reset_index(drop=frame.index.name in (None, *frame.columns))
        known = frame.astype(object).where(frame.notna(), None)
        frame = pl.DataFrame({str(name): known[name].tolist() for name in known}, strict=False)
    # Lists and objects become text, and so a category or, if they vary much, left out.
    several = [at for at, kind in frame.schema.items() if kind.is_nested() or kind in OPAQUE]
    frame = frame.with_columns(
        *(pl.Series(name, map(str, frame[name].to_list()), pl.String) for name in several),
        pl.selectors.duration().dt.total_seconds(),
    )
    # A whole number is the same id or label whether or not its column has become one of floats.
    whole = pl.selectors.float().cast(pl.String).str.strip_suffix(".0")
    return Sheet.of(source, frame.with_columns(whole).cast(pl.String))


def _read_text(path: Path, header: Sequence[Sequence[str]]) -> Sheet:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(islice(file, HEADER_WITHIN))
    at, separator, names = _find_header(path, lines, header)
    names = [name.strip() or f"Unnamed: {column}" for column, name in enumerate(names)]
    if len(set(map(key, names))) < len(names):
        twice = next(name for name in names if list(map(key, names)).count(key(name)) > 1)
        raise GraphdoorError(f"{path}, row {at + 1}: {twice!r} names two columns; rename one.")
    read = partial(
        pl.read_csv,
        path,
        separator=separator,
        skip_lines=at,
        infer_schema=False,
        new_columns=names,
        eol_char="\r" if lines[at].endswith("\r") else "\n",
        glob=False,
    )
    table = None
    with suppress(pl.exceptions.ComputeError):
        table = read()
    if table is None or table[names[-1]].has_nulls():
        _check_rows(path, separator, at, len(names), quotes_too=table is None)
        table = read(truncate_ragged_lines=True)
    sheet = Sheet.of(str(path), table, at + 2, separator)
    if table.width > 1:
        again = (sheet[names[0]] == names[0]) & (sheet[names[1]] == names[1])
        sheet.refuse(names[0], again, "starts a second header; remove that row")
    return sheet


def _find_header(
    path: Path, lines: list[str], header: Sequence[Sequence[str]]
) -> tuple[int, str, list[str]]:
    def rows() -> Iterable[tuple[int, str, list[str]]]:
        for at, line in enumerate(lines):
            for separator in SEPARATORS:
                yield at, separator, next(csv.reader([line], delimiter=separator), [])

    for at, separator, names in rows():
        if len(names) > 1 and any(
            set(map(key, wanted)) <= set(map(key, names)) for wanted in header
        ):
            return at, separator, names
    first = next((line.strip()[:60] for line in lines if line.strip()), "")
    raise GraphdoorError(
        f"{path} has no header with {' and '.join(header[0])}; it starts with {first!r}. Add one, "
        "or name its columns with --id-column, --label-column or --edge-columns."
    )


def _check_rows(path: Path, separator: str, header: int, columns: int, *, quotes_too: bool) -> None:
    """The table library pads a short row, and does not say which row it could not read."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row, cells in enumerate(csv.reader(file, delimiter=separator), 1):
            if row <= header or not "".join(cells).strip():
                continue
            if len(cells) < columns or "".join(cells[columns:]).strip():
                raise GraphdoorError(
                    f"{path}, row {row}: {len(cells)} cells under {columns} names; give each name "
                    f"a cell, with quotes around any value that has a {separator!r} in it."
                )
            if quotes_too and len(cells) == columns and "".join(cells).count('"') % 2:
                raise GraphdoorError(
                    f"{path}, row {row}: a lone quote; double it, and put its value in quotes."
                )


def _read_linqs(path: Path) -> Sheet:
    """LINQS's text form has no header: an id, words and a label; or two ids."""
    table = pl.read_csv(path, separator="\t", has_header=False, infer_schema=False, glob=False)
    nodes = ["id", *map(str, range(table.width - 2)), "label"]
    table.columns = nodes if path.suffix == ".content" else ["source", "target", *nodes[1:-1]]
    return Sheet.of(str(path), table, separator="\t")
