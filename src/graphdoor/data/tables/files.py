"""Finding a table's file or part files, and reading or changing them in whatever format."""

import csv
import zlib
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import polars as pl

from graphdoor.base.errors import GraphdoorError
from graphdoor.data.tables.delimited import read_delimited
from graphdoor.data.tables.json_lists import patch_json_lists, read_json_lists
from graphdoor.data.tables.parquet import patch_parquet, read_parquet
from graphdoor.data.tables.records import patch_delimited
from graphdoor.data.tables.sheet import Header, Patch, Sheet
from graphdoor.data.tables.workbook import patch_workbook, read_workbook

SUFFIXES = (".csv", ".tsv", ".txt", ".edgelist", ".parquet", ".pq", ".xlsx")
DAMAGE = (
    *(pl.exceptions.PolarsError, csv.Error, EOFError, OSError, zlib.error),
    *(BadZipFile, ParseError, KeyError),
)


def suffix_of(path: Path) -> str:
    """Return the ending that gives the format, such as .csv for nodes.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_table(path: Path) -> bool:
    """Whether it is a table's file, or a folder of a table's parts."""
    return bool(_parts(path)) if path.is_dir() else suffix_of(path) in SUFFIXES


def find_table(folder: Path, stems: tuple[str, ...], role: str, ending: str = "") -> Path | None:
    """Find the table that has one of these names, or else the file with this ending."""
    paths = sorted(folder.iterdir())
    names = {path: path.name.lower().removesuffix(".gz") for path in paths}
    choices = [
        [path for path in paths if names[path].partition(".")[0] == stem and _is_plain(path)]
        for stem in stems
    ]
    choices.append([path for path in paths if ending and names[path].endswith(ending)])
    for matches in filter(None, choices):
        # A plain table beside its archive or its workbook is the one that programs are to read.
        plain = [path for path in matches if path.is_file() and path.suffix not in (".gz", ".xlsx")]
        matches = plain or matches
        if len(matches) > 1:
            raise GraphdoorError(
                f"{folder} has both {matches[0].name} and {matches[1].name}; remove one, or choose "
                f"with --{role}-file."
            )
        return matches[0]
    return None


def read_sheet(path: Path, header: Header) -> Sheet:
    """Read a file, or the part files in a folder as Spark and Dask write them."""
    files = _parts(path) if path.is_dir() else [path]
    if path.is_dir() and any("=" in inner.name and inner.is_dir() for inner in path.iterdir()):
        raise GraphdoorError(f"{path} is partitioned by a column; write it without partitions.")
    if not files:
        raise GraphdoorError(f"{path} holds no table; name a file, or a folder of part files.")
    sheets = [_read_file(file, header) for file in files]
    first = sheets[0]
    for sheet in sheets[1:]:
        if (list(sheet.columns), sheet.separator) != (list(first.columns), first.separator):
            raise GraphdoorError(
                f"{sheet.source} has other columns than {first.source}; give all parts the same."
            )
    return replace(
        first,
        source=str(path),
        table=pl.concat([sheet.table for sheet in sheets], how="vertical_relaxed"),
        rows=np.concatenate([sheet.rows for sheet in sheets]),
        files=tuple(files),
        file_of_row=np.repeat(np.arange(len(files)), list(map(len, sheets))),
    )


def patch_file(path: Path, sheet: Sheet, patch: Patch) -> None:
    """Change a copy of one of the files that `sheet` was read from."""
    try:
        if sheet.separator:
            patch_delimited(path, sheet.separator, patch)
        elif sheet.worksheet:
            patch_workbook(path, sheet.worksheet, patch)
        elif suffix_of(path) == ".json":
            patch_json_lists(path, patch)
        else:
            patch_parquet(path, patch)
    except (ValueError, OverflowError, NotImplementedError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise GraphdoorError(
            f"{path.name} cannot hold the repaired values ({cause}); save it as CSV in UTF-8."
        ) from error


def _read_file(path: Path, header: Header) -> Sheet:
    try:
        match suffix_of(path):
            case ".parquet" | ".pq":
                return read_parquet(path)
            case ".xlsx":
                return read_workbook(path, header)
            case ".xls" | ".ods":
                raise GraphdoorError(f"{path} is of a format that is not read; save it as .xlsx.")
            case ".json":
                return read_json_lists(path)
            case ".content" | ".cites":
                return _read_linqs(path)
        return read_delimited(path, header)
    except DAMAGE as error:
        cause = str(error).strip().partition("\n")[0]
        raise GraphdoorError(f"Cannot read {path}: {cause}; save it again.") from error


def _read_linqs(path: Path) -> Sheet:
    """Read LINQS's text form, which has no header: an id, words and a label; or two ids."""
    sheet = read_delimited(path, Header((), is_data=lambda cells: True))
    inner = list(map(str, range(sheet.table.width - 2)))
    is_nodes = suffix_of(path) == ".content"
    names = ["id", *inner, "label"] if is_nodes else ["source", "target", *inner]
    return replace(sheet.renamed(names), has_header=True)


def _is_plain(path: Path) -> bool:
    """Whether it is a table with nothing between its name and its format, unlike nodes.old.csv."""
    suffixes = [suffix for suffix in path.suffixes if suffix.lower() not in (".gz", ".snappy")]
    has_parts = path.is_file() or any(path.glob("part*")) or bool(suffixes)
    return len(suffixes) <= 1 and has_parts and is_table(path)


def _parts(folder: Path) -> list[Path]:
    files = (path for path in sorted(folder.iterdir()) if path.is_file() and path.stat().st_size)
    return [
        path
        for path in files
        if not path.name.startswith(("_", "."))
        and (suffix_of(path) in SUFFIXES or path.name.startswith("part-"))
    ]
