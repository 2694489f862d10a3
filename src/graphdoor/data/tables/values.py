"""Text cells as categories, and the words that stand for a missing value."""

from unicodedata import normalize

import polars as pl

from graphdoor.data.tables.sheet import Sheet
from graphdoor.graph.columns import spelling
from graphdoor.graph.labels import MISSING, natural_order


def without_missing(text: pl.Series) -> pl.Series:
    """Replace each word that means missing by null."""
    return text.clone().scatter(text.str.to_lowercase().is_in(MISSING).arg_true(), None)


def categories(sheet: Sheet, column: str, values: pl.Series) -> tuple[pl.Series, list[str]]:
    """Return the `values` and their distinct names in order. Two spellings of one are refused."""
    sheet.refuse(column, values.str.contains('^".*"$'), "has quotes; remove the space before them")
    first, twins = dict[str, str](), dict[str, str]()
    for name in natural_order(values.drop_nulls().unique()):
        other = first.setdefault(spelling(name), name)
        if normalize("NFC", other) != normalize("NFC", name):
            sheet.refuse(column, values == name, f"is elsewhere spelt {other!r}; use one spelling")
        if other != name:  # The same letters, with their accents encoded in another way.
            twins |= dict.fromkeys((name, other), normalize("NFC", name))
    names = [twins.get(name, name) for name in first.values()]
    return values.replace(twins) if twins else values, natural_order(names)
