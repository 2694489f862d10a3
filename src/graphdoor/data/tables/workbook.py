"""Excel workbooks, and changing cells of one while its other sheets, styles and charts stay."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime, time
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape
from zipfile import ZipFile

import polars as pl

from graphdoor.base.errors import GraphdoorError
from graphdoor.data.tables.sheet import HEADER_WITHIN, Header, Patch, Sheet, column_names, key
from graphdoor.graph.limits import check_limit

ROW = re.compile(r'(<row\b[^>]*?\br="(\d+)"[^>]*?)(?:/>|>(.*?)</row>)', re.DOTALL)
CELL = re.compile(r'<c\b[^>]*?\br="([A-Z]+)\d+"[^>]*?(?:/>|>.*?</c>)', re.DOTALL)
NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]?\d+)?")


def read_workbook(path: Path, header: Header) -> Sheet:
    """Read the worksheet that has the header, or else the first one if it may do without."""
    with _opened(path) as book:
        headers = [
            (worksheet, index)
            for worksheet in book.worksheets
            for index, cells in enumerate(islice(_rows(worksheet), HEADER_WITHIN))
            if header.matches(cells)
        ]
        headers = [pair for pair in headers if key(pair[0].title) == header.worksheet] or headers
        worksheet, index = headers[0] if headers else (book.worksheets[0], -1)
        if others := [other.title for other, _ in headers if other is not worksheet]:
            raise GraphdoorError(
                f"{path} has such a table in both {worksheet.title} and {others[0]}; keep one."
            )
        rows = list(_rows(worksheet))
    first = next((cells for cells in rows if any(cells)), [])
    if not headers and not (len(first) > 1 and header.is_data(first)):
        raise header.missing(path, ", ".join(first))
    width = max(map(len, rows))
    rows = [cells + [""] * (width - len(cells)) for cells in rows]
    names = column_names(rows[index] if headers else list(map(str, range(width))), str(path))
    table = pl.DataFrame(rows[index + 1 :], dict.fromkeys(names, pl.String), orient="row")
    sheet = Sheet.of(str(path), table)
    rows_in_file = sheet.rows + index + 1
    return replace(sheet, rows=rows_in_file, has_header=bool(headers), worksheet=worksheet.title)


def patch_workbook(path: Path, title: str, patch: Patch) -> None:
    """Change a worksheet's cells. A removed row is left empty, so references to others hold."""
    with _opened(path) as book:
        member, epoch = book[title]._worksheet_path, book.epoch
    seen = {0}

    def changed(match: re.Match[str]) -> str:
        seen.add(row := int(match[2]))
        if row not in patch.removed and row not in patch.cells:
            return match[0]
        cells = {_column(cell[1]): cell[0] for cell in CELL.finditer(match[3] or "")}
        new = dict.fromkeys(cells) if row in patch.removed else patch.cells[row]
        for column, text in new.items():
            if re.search(r"<f\b", old := cells.get(column, "")):
                raise GraphdoorError(
                    f"{path.name}, row {row}: a formula would be lost; paste the sheet as values."
                )
            cells[column] = _cell(row, column, text, old, epoch)
        return f"{match[1]}>{''.join(cells[column] for column in sorted(cells))}</row>"

    with ZipFile(BytesIO(path.read_bytes())) as source, ZipFile(path, "w") as copy:
        xml = ROW.sub(changed, source.read(member).decode())
        if not seen >= patch.removed | patch.cells.keys():
            raise GraphdoorError(f"{path.name} has an unusual layout; save it again with Excel.")
        for row, texts in enumerate(patch.added, max(seen) + 1):
            cells = "".join(_cell(row, *cell, "", epoch) for cell in enumerate(texts))
            xml = xml.replace("</sheetData>", f'<row r="{row}">{cells}</row></sheetData>')
        for entry in source.infolist():
            copy.writestr(entry, xml if entry.filename == member else source.read(entry))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from openpyxl import load_workbook

    with ZipFile(path) as archive:
        check_limit("bytes when unpacked", sum(part.file_size for part in archive.infolist()), path)
    # The library warns of styles and extensions that it would not write back.
    with (
        warnings.catch_warnings(action="ignore"),
        closing(load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        yield book


def _rows(worksheet: Any) -> Iterator[list[str]]:
    worksheet.reset_dimensions()  # Some programs state a wrong size.
    for cells in worksheet.iter_rows(values_only=True):
        yield list(map(_text, cells))


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    text = "" if value is None else str(value)
    return text.removesuffix(".0") if isinstance(value, float) else text


def _column(letters: str) -> int:
    from openpyxl.utils import column_index_from_string

    return int(column_index_from_string(letters)) - 1


def _cell(row: int, column: int, text: str | None, old: str, epoch: datetime) -> str:
    """Return a cell's XML, with the style of the cell that it replaces and, if it can, its type."""
    from openpyxl.utils import get_column_letter
    from openpyxl.utils.datetime import to_excel

    style = "".join(re.findall(r' s="\d+"', old)[:1])
    start = f'<c r="{get_column_letter(column + 1)}{row}"{style}'
    was_text = re.search(r' t="(s|str|inlineStr)"', old)
    if not text:
        return f"{start}/>"
    if not was_text and text in ("True", "False"):
        return f'{start} t="b"><v>{int(text == "True")}</v></c>'
    if not was_text and NUMBER.fullmatch(text):
        return f"{start}><v>{text}</v></c>"
    if not was_text and "<v>" in old and re.fullmatch(r"\d{4}-\d\d-\d\d( [\d:.]+)?", text):
        return f"{start}><v>{to_excel(datetime.fromisoformat(text), epoch)}</v></c>"
    return f'{start} t="inlineStr"><is><t xml:space="preserve">{escape(text)}</t></is></c>'
