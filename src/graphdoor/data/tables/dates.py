"""Dates as seconds since 1970. A date without a time zone is taken as UTC."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import polars as pl

from graphdoor.base.arrays import Floats, Ints
from graphdoor.data.reading import ReadSettings
from graphdoor.data.tables.numbers import Numbers, decimal_mark, read_numbers
from graphdoor.data.tables.sheet import Sheet
from graphdoor.data.tables.values import without_missing

DAY = 86_400
MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
LIKE_A_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](19|20)\d\d|\d\d?[-/]\d\d?[-/]\d\d"
    rf"|\d\d\.\d\d\.\d\d|\d\d?[ -]{MONTH}[ -]\d\d(\d\d)?|{MONTH} \d\d?,? \d{{4}})([ T,].*)?$"
    rf"|^(Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (\d\d? {MONTH}|{MONTH} +\d\d?) .*\d{{4}}"
    r"|^(19|20)\d\d-(0[1-9]|1[0-2])$"
)
DAYS = [
    *(
        mark.join(order.split())
        for order in ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y")
        for mark in "-/."
        if (order[:2], mark) != ("%m", ".")
    ),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
    *("%B %d %Y", "%Y-%m"),
]
CLOCKS = ("", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S.%f")
WITH_WEEKDAY = (
    *("%a %b %d %H:%M:%S %z %Y", "%a %b %d %H:%M:%S %Y"),
    *("%a, %d %b %Y %H:%M:%S %z", "%a, %d %b %Y %H:%M:%S GMT"),
)
ISO = "ISO"


def read_dates(sheet: Sheet, column: str, date_format: str | None) -> Numbers | None:
    """Read the column's dates, or return `None` if it holds something else."""
    cells = sheet.columns[column]
    if cells.dtype == pl.Time:
        seconds = cells.cast(pl.Int64).cast(pl.Float64).to_numpy() / 1e9
        return Numbers(seconds, partial(_spell, "%H:%M:%S"))
    if cells.dtype in (pl.Date, pl.Datetime):
        seconds = cells.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
        clock = " %H:%M:%S" + "%z" * bool(getattr(cells.dtype, "time_zone", None))
        return Numbers(seconds, partial(_spell, "%Y-%m-%d" + clock * (cells.dtype != pl.Date)))
    is_text = cells.dtype in (pl.String, pl.Categorical, pl.Enum)
    if not is_text and not (date_format and cells.dtype.is_integer()):
        return None
    sample = without_missing(cells.drop_nulls().head(200).cast(pl.String).str.strip_chars())
    if sample.count() and not _are_dates(sample.drop_nulls(), date_format):
        return None
    text = without_missing(sheet[column])
    if not _are_dates(text.drop_nulls(), date_format):
        return None
    return _from_text(sheet, column, text, date_format)


def read_times(sheet: Sheet, column: str, settings: ReadSettings) -> Floats | Ints | None:
    """Read numbers, or dates as seconds; `None` if the column holds words. Integers stay exact."""
    whole = sheet[column].cast(pl.Int64, strict=False)
    if not whole.has_nulls() and not settings.date_format:
        return whole.to_numpy()
    numbers = read_dates(sheet, column, settings.date_format)
    decimal = "." if numbers else decimal_mark(sheet, [column], settings.decimal)
    numbers = numbers or read_numbers(sheet, column, decimal, is_sure=bool(settings.decimal))
    return numbers.values if numbers else None


def _are_dates(text: pl.Series, date_format: str | None) -> bool:
    if date_format and len(text) and _seconds(text[0], date_format) is not None:
        # strptime would take the amount 202411 for a day, too.
        is_padded = (text.str.len_chars() == len(_spell(date_format, 0))).all()
        return is_padded or not text[0].isdecimal()
    return 2 * text.str.contains(LIKE_A_DATE).sum() > len(text)


def _from_text(sheet: Sheet, column: str, text: pl.Series, date_format: str | None) -> Numbers:
    values = text.drop_nulls().unique(maintain_order=True).to_list()
    usual = [ISO, *WITH_WEEKDAY, *(day + clock for day in DAYS for clock in CLOCKS)]
    fitting = [form for form in usual if _seconds(values[0], form) is not None]
    if date_format and _seconds(values[0], date_format) is not None:
        fitting = [date_format]
    elif ISO in fitting:
        fitting = [ISO]
    readings = {form: [_seconds(value, form) for value in values] for form in fitting or [ISO]}
    best = min(readings, key=lambda form: readings[form].count(None))
    seconds = text.replace_strict(values, readings[best], default=None, return_dtype=pl.Float64)
    remedy = "name the format with --date-format, such as %d/%m/%Y, or write dates as 2024-01-31"
    sheet.refuse(
        column, seconds.is_null() & text.is_not_null(), f"is no date like the rest; {remedy}"
    )
    for other in readings.values():
        if None not in other and other != readings[best]:
            differing = [
                value for value, a, b in zip(values, other, readings[best], strict=True) if a != b
            ]
            sheet.refuse(
                column, text == differing[0], f"may start with the day or the month; {remedy}"
            )
    if best == ISO:
        best = "%Y-%m-%d" + (f"{values[0][10]}%H:%M:%S" if len(values[0]) > 10 else "")
    return Numbers(seconds.to_numpy(), partial(_spell, best))


def _seconds(text: str, form: str) -> float | None:
    with suppress(ValueError):
        if form == ISO:
            moment = datetime.fromisoformat(text.removesuffix(" UTC"))
        else:
            moment = datetime.strptime(text, form)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def _spell(form: str, seconds: float) -> str:
    has_clock = "%H" in form or "%I" in form
    seconds = round(seconds) if has_clock else round(seconds / DAY) * DAY
    return datetime.fromtimestamp(seconds, UTC).strftime(form)
