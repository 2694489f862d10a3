"""Tables for people to open, and for programs to read."""

from io import BytesIO

import polars as pl


def spreadsheet_csv(table: pl.DataFrame) -> str:
    """Write CSV in which text that a spreadsheet would run as a formula gets an apostrophe."""
    text = pl.col(pl.String)
    is_number = text.str.contains(r"^-[\d.]+( \[[-\d., ]+\])?$")  # Perhaps with its interval.
    guarded = pl.when(is_number).then(text).otherwise(text.str.replace(r"^([=+\-@\t\r])", "'$1"))
    return table.with_columns(guarded).write_csv()


def exact_parquet(table: pl.DataFrame) -> bytes:
    """Return the table as Parquet, with its text untouched."""
    content = BytesIO()
    table.write_parquet(content)
    return content.getvalue()
