"""The records of separated text, and changing some while all other characters stay."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from graphdoor.data.tables.sheet import Patch
from graphdoor.data.tables.text_files import TextFile

SPACE = " "
"""The separator that stands for any run of spaces and tabs."""
QUOTED = '"(?:[^"]|"")*+"'


@dataclass(frozen=True)
class Record:
    """One row, which spans several lines if a quoted value has line breaks."""

    first_line: int
    lines: Sequence[str]
    cells: list[str]

    def has_stray_quote(self, separator: str, width: int) -> bool:
        """Whether a quote that its writer meant as text has joined rows into this one."""
        lines = [line for line in self.lines if line.strip()]
        if len(lines) < 2:
            return False
        cells = _split("".join(lines).rstrip("\r\n"), separator)[::2]
        if any(re.search("[\r\n]", cell) and not re.fullmatch(QUOTED, cell) for cell in cells):
            return True
        # The quotes pair up, so it comes down to whether each line looks like a row by itself.
        starts = (line.partition(separator)[0].strip(' "') for line in lines)
        shapes = {(start.isdecimal(), SPACE in start) for start in starts}
        is_alike = len(shapes) == 1 or separator == "\t"
        return is_alike and all(line.count(separator) >= width - 1 for line in lines)


def split_lines(text: str) -> Iterator[str]:
    """Yield lines with their ends, breaking only where a CSV reader does, unlike `splitlines`."""
    return (match.group() for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))


def records(lines: Sequence[str], separator: str, start: int = 0) -> Iterator[Record]:
    """Parse the lines into records, from the line `start` on."""
    csv.field_size_limit(2**31 - 1)
    source = (lines[index] for index in range(start, len(lines)))
    if separator == SPACE:
        source = (line.replace("\t", SPACE).strip() for line in source)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=separator == SPACE)
    first = start
    for cells in reader:
        end = start + reader.line_num
        yield Record(first, lines[first:end], cells)
        first = end


def patch_delimited(path: Path, separator: str, patch: Patch) -> None:
    file = TextFile.read(path)
    lines = list(split_lines(file.text))
    line_end = _line_end(lines[0]) or "\n"
    for row in patch.removed | patch.cells.keys():
        old = next(records(lines, separator, row - 1)).lines
        new = "" if row in patch.removed else _changed("".join(old), separator, patch.cells[row])
        lines[row - 1 : row - 1 + len(old)] = [new] + [""] * (len(old) - 1)
    text = "".join(lines)
    if patch.added and not _line_end(text):
        text += line_end
    added = (separator.join(_spelt(cell, "", separator) for cell in row) for row in patch.added)
    file.overwrite(text + "".join(row + line_end for row in added))


def _changed(record: str, separator: str, cells: dict[int, str | None]) -> str:
    content = record.strip() if separator == SPACE else record.rstrip("\r\n")
    before, _, after = record.partition(content)
    pieces = _split(content, separator)
    for column, text in cells.items():
        pieces[2 * column] = _spelt(text, pieces[2 * column], separator)
    return before + "".join(pieces) + after


def _split(record: str, separator: str) -> list[str]:
    """Return the cells as they are written, quotes included, with the separators between them."""
    marks, repeat = (" \t", "+") if separator == SPACE else (separator, "")
    piece = re.compile(f"((?:{QUOTED})?[^{marks}]*)([{marks}]{repeat}|\\Z)")
    pieces: list[str] = []
    for cell, mark in piece.findall(record):
        pieces += [cell, mark]
        if not mark:
            break
    return pieces[:-1]


def _spelt(text: str | None, old: str, separator: str) -> str:
    """Quote a cell if it needs quotes, or if the cell that it replaces had them."""
    text = text or ""
    is_invisible = separator == SPACE and not text
    if old.startswith('"') or is_invisible or any(mark in text for mark in f'"\r\n{separator}'):
        return '"' + text.replace('"', '""') + '"'
    return text


def _line_end(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
