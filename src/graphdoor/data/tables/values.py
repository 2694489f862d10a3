"""From text cells to numbers, categories and times. What could mean two things is refused."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from unicodedata import normalize

import polars as pl

from graphdoor.base.arrays import Floats
from graphdoor.data.tables.sheet import Sheet

TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
FLOAT32_MAX = 3.4e38
THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
LIKE_A_NUMBER = r"""^["'(\p{Sm}\p{Sc}-]*\s?\d[\d.,'\s]*(\s\p{L}{1,3}|[%\p{Sc}")])?$"""
"""With quotes, brackets, a currency, a unit or thousands marks."""
MISSING = ["na", "n/a", "#n/a", "nan", "null", "none", "unknown", "?", "-", "\\n"]


def natural_order(names: Iterable[str]) -> list[str]:
    """Sorted with class 2 before class 10."""

    def parts(name: str) -> list[tuple[int, str]]:
        pieces = re.split(r"([0-9]+)", name.casefold())
        return [
            (len(piece.lstrip("0")) * (at % 2), piece.lstrip("0"))
            for at, piece in enumerate(pieces)
        ]

    return sorted(names, key=lambda name: (parts(name), name))


def decimal_mark(sheet: Sheet, columns: list[str], given: str | None) -> str:
    """The mark that the file's numbers show. If all could be thousands, it must be `given`."""
    if given or sheet.separator is None or not columns:
        return given or "."
    every = pl.concat([sheet[name] for name in columns]).unique()
    marked = every.filter(every.str.contains(r"^[-+]?\d*[.,]\d+([eE][-+]?\d+)?$"))
    certain = marked.filter(~marked.str.contains(THOUSANDS))
    commas = certain.str.contains(",").sum()
    if len(certain):
        return "," if 2 * commas > len(certain) else "."
    if len(marked) and (sheet.separator == ";" or marked.str.contains(",").any()):
        problem = (
            "may have a decimal mark or a thousands mark; name the decimal mark with --decimal"
        )
        for name in columns:
            sheet.refuse(name, sheet[name].str.contains(THOUSANDS), problem)
    return "."


def as_numbers(sheet: Sheet, column: str, decimal: str) -> Floats | None:
    """The column's numbers; `None` if it is mostly words."""
    text = sheet[column]
    if decimal == ",":
        text = text.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        words = text.drop_nulls().str.to_lowercase()
        if words.is_in(list(TRUTH)).all():
            numbers = text.str.to_lowercase().replace(TRUTH).cast(pl.Float64)
        elif _is_mostly_words(sheet[column], numbers):
            return None
        sheet.refuse(
            column,
            numbers.is_null(),
            f"is no plain number with {decimal!r} as its decimal mark; correct it, or list the "
            "column in --categorical-columns or --ignore-columns",
        )
    if not (numbers.abs() < FLOAT32_MAX).all():
        sheet.refuse(column, ~(numbers.abs() < FLOAT32_MAX), "is not finite; correct it")
    return numbers.to_numpy()


def _is_mostly_words(text: pl.Series, numbers: pl.Series) -> bool:
    said = text.is_not_null() & ~text.str.to_lowercase().is_in(MISSING)
    numeric = said & (numbers.is_not_null() | text.str.contains(LIKE_A_NUMBER))
    return 2 * numeric.sum() < max(said.sum(), 1)


def categories(sheet: Sheet, column: str, values: pl.Series) -> list[str]:
    """The different `values`, in order. Two that are only spelt differently are refused."""
    names, first = natural_order(values.drop_nulls().unique()), dict[str, str]()
    sheet.refuse(column, values.str.contains('^".*"$'), "has quotes; remove the space before them")
    for name in names:
        spelling = normalize("NFKC", name).casefold().removesuffix(".")
        if (other := first.setdefault(spelling, name)) != name:
            sheet.refuse(column, values == name, f"is elsewhere spelt {other!r}; use one spelling")
    return names


def as_times(sheet: Sheet, column: str, decimal: str) -> Floats:
    text = sheet[column]
    if not text.str.contains(r"^\d{4}-\d\d-\d\d").any():
        problem = "is no number or ISO date; write dates as 2024-01-31"
        sheet.refuse(column, ~text.str.contains(r"^[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?$"), problem)
        numbers = as_numbers(sheet, column, decimal)
        assert numbers is not None
        return numbers
    seconds = {value: _seconds(value) for value in text.drop_nulls().unique()}
    times = text.replace_strict(seconds, default=None, return_dtype=pl.Float64)
    sheet.refuse(column, times.is_null(), "is no ISO date; write it as 2024-01-31")
    return times.to_numpy()


def _seconds(date: str) -> float | None:
    try:
        moment = datetime.fromisoformat(date)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
