"""Cells as numbers, and numbers as the owner spells them. What could mean two things is refused."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from graphdoor.base.arrays import Floats
from graphdoor.data.tables.sheet import Sheet
from graphdoor.data.tables.values import without_missing

TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
FLOAT32_MAX = 3.4e38
THOUSANDS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
WITH_UNIT = (
    r"^(?<sign>[-+]?)(?<prefix>[A-Z]{0,2}\p{Sc}\s?|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)\s?)?"
    r"(?<number>[-+]?(?:\d(?:[\d.,'\s]*\d)?\.?|[.,]\d+)(?:[eE][-+]?\d+)?)"
    r"(?<suffix>\s?[\p{L}\p{Sc}%°][\p{L}/²³.]{0,11}(?: \p{L}+){0,2})?$"
)
LIKE_A_NUMBER = r"""^["'(\p{Sm}\p{Sc}-]*\s?\d[\d.,'\s]*[%\p{Sc}")]?$"""
"""The pattern of a number that may have quotes, brackets or a sign such as <."""
CODE = r"^\d+(st|nd|rd|th)\b|^\d+(\.\d+)*(\.\d\d?\.\d+|\.\d+\.\d\d?)(\.\d+)*$"
"""The pattern of ordinals, versions and network addresses."""
MOST_UNITS = 12
"""The most units in a numeric column.

With more, and none in most cells, it is text that starts with numbers, such as addresses.
"""
REMEDY = "correct it, or list the column in --categorical-columns or --ignore-columns"


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column's values, with NaN where one is missing."""

    values: Floats
    spell: Callable[[float], str]
    """A function that gives the text of a cell of this column for a value."""
    unit: str = ""


def decimal_mark(sheet: Sheet, columns: Sequence[str], given: str | None) -> str:
    """Infer the decimal mark. If every mark could be for thousands, it must be `given`."""
    texts = [sheet.columns[name] for name in columns if sheet.columns[name].dtype == pl.String]
    if given or not texts:
        return given or "."
    all_cells = pl.concat(texts)
    if sheet.separator != ";" and not all_cells.str.contains(",", literal=True).any():
        return "."
    # A sample nearly always settles it.
    for cells in (all_cells.gather_every(len(all_cells) // 20_000 + 1), all_cells):
        numbers = _digits(cells.filter(cells.str.contains("[.,]")))
        marked = numbers.filter(numbers.str.contains(r"^[-+]?\d*[.,]\d+([eE][-+]?\d+)?$"))
        certain = marked.filter(~marked.str.contains(THOUSANDS))
        both = numbers.filter(numbers.str.contains(r"\d,\d{3}\.\d|\d\.\d{3},\d"))
        if len(certain := certain.append(both)):
            return "," if 2 * certain.str.contains(r",[^.]*$").sum() > len(certain) else "."
    if len(marked) and (sheet.separator == ";" or marked.str.contains(",").any()):
        problem = (
            "may have a decimal mark or a thousands mark; name the decimal mark with --decimal"
        )
        for text in texts:
            sheet.refuse(text.name, _digits(text).str.contains(THOUSANDS), problem)
    return "."


def read_numbers(sheet: Sheet, column: str, decimal: str, *, is_sure: bool) -> Numbers | None:
    """Read a column's numbers, or return `None` if it is mostly words.

    `is_sure` says whether `decimal` is known to be the decimal mark.
    """
    cells = sheet.columns[column]
    numbers = _from_text(sheet, column, decimal, is_sure) if _is_text(cells) else _from_typed(cells)
    if numbers and (too_large := abs(numbers.values) > FLOAT32_MAX).any():
        sheet.refuse(column, pl.Series(too_large), "is not finite; correct it, or empty the cell")
    return numbers


def spell_number(value: float, decimal: str = ".", *, whole: bool = False) -> str:
    """Return the shortest text that is read back as this feature value."""
    shortest = np.format_float_positional(np.float32(value), trim="-")
    return str(round(value)) if whole else shortest.replace(".", decimal)


def _is_text(cells: pl.Series) -> bool:
    return cells.dtype in (pl.String, pl.Categorical, pl.Enum)


def _from_typed(cells: pl.Series) -> Numbers | None:
    kind = cells.dtype
    if kind == pl.Boolean:
        return Numbers(_floats(cells), lambda value: "true" if value >= 0.5 else "false")
    if kind == pl.Duration:
        return Numbers(_floats(cells.dt.total_microseconds()) / 1e6, spell_number, "seconds")
    if isinstance(kind, pl.Decimal):
        return Numbers(_floats(cells), lambda value: f"{value:.{kind.scale}f}")
    if kind.is_numeric():
        return Numbers(_floats(cells), partial(spell_number, whole=kind.is_integer()))
    return None


def _from_text(sheet: Sheet, column: str, decimal: str, is_sure: bool) -> Numbers | None:
    cells, spell = sheet.columns[column].cast(pl.String), partial(spell_number, decimal=decimal)
    numbers = _plain(cells, decimal)
    if numbers.null_count() == cells.null_count() < len(cells):
        return Numbers(_floats(numbers), spell)
    text = without_missing(sheet[column])
    present, numbers = text.drop_nulls(), _plain(text, decimal)
    if present.is_empty():
        return None
    if numbers.null_count() == text.null_count():
        return Numbers(_floats(numbers), spell)
    if present.str.to_lowercase().is_in(list(TRUTH)).all():
        words = {TRUTH[word.lower()]: word for word in present.unique(maintain_order=True)}
        truths = text.str.to_lowercase().replace_strict(TRUTH, default=None)
        return Numbers(_floats(truths), lambda x: words.get(x >= 0.5, str(bool(x >= 0.5))))
    return _with_units(sheet, column, text, decimal, is_sure)


def _with_units(
    sheet: Sheet, column: str, text: pl.Series, decimal: str, is_sure: bool
) -> Numbers | None:
    """Read numbers that have thousands marks, or one unit such as $, % or years."""
    parts = text.str.replace("\N{MINUS SIGN}", "-").str.extract_groups(WITH_UNIT).struct.unnest()
    prefix, suffix = parts["prefix"].fill_null(""), parts["suffix"].fill_null("")
    units = (prefix.str.strip_chars() + suffix.str.strip_chars()).str.replace(r"(..+)s$", "$1")
    is_numeric = parts["number"].is_not_null() | text.str.contains(LIKE_A_NUMBER)
    is_numeric &= ~text.str.contains(CODE)
    kinds = units.filter(is_numeric).value_counts(sort=True, name="cells")
    if 2 * is_numeric.sum() < text.count():
        return None
    commonest, cells = kinds.row(0)
    is_phrase = len(kinds) > (1 if " " in commonest else MOST_UNITS)
    if is_phrase and cells <= text.count() / 2:
        return None
    digits = _ungrouped(parts["sign"] + parts["number"], decimal, is_sure)
    numbers = _plain(digits, decimal)
    problem = f"is no plain number with {decimal!r} as its decimal mark; {REMEDY}"
    sheet.refuse(column, numbers.is_null() & text.is_not_null(), problem)
    first = text.is_not_null().arg_true()[0]
    problem = f"has another unit than {text[first]!r}; {REMEDY}"
    sheet.refuse(column, (units != units[first]) & text.is_not_null(), problem)
    before, after = prefix[first], suffix[first]
    return Numbers(
        _floats(numbers),
        lambda value: before + spell_number(value, decimal) + after,
        (before + after).strip(),
    )


def _ungrouped(digits: pl.Series, decimal: str, is_sure: bool) -> pl.Series:
    """Remove thousands marks. A lone 1,234 keeps its comma, unless the decimal mark is sure."""
    other = "," if decimal == "." else "."
    mark, point = f"[{other}'\\s]", re.escape(decimal)
    is_grouped = digits.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+({point}\d*)?$")
    is_sure = is_sure or bool((is_grouped & ~digits.str.contains(THOUSANDS)).any())
    if not is_sure:
        return digits
    return digits.str.replace_all(mark, "").zip_with(is_grouped.fill_null(False), digits)


def _digits(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.extract(WITH_UNIT, 3)


def _plain(text: pl.Series, decimal: str) -> pl.Series:
    if decimal == ",":
        text = text.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def _floats(numbers: pl.Series) -> Floats:
    return numbers.cast(pl.Float64).to_numpy()
