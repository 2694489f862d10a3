"""What a table or figure is made of."""

import csv
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from graphdoor.evaluation.document import Section
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.store import Entry


class Artefact(NamedTuple):
    cells: Callable[[], Sequence[Cell]]
    present: Callable[[list[Entry]], Section]
    needs_all: bool = True
    """Whether it can be shown only once every trial has finished."""


def published(name: str) -> Iterator[dict[str, Any]]:
    """Each row of a paper's table, as its labels with its numbers under "paper"."""
    text = (files("graphdoor.papers") / "values" / f"{name}.csv").read_text(encoding="utf-8")
    for row in csv.DictReader(text.splitlines()):
        labels = {key: value for key, value in row.items() if value[:1].isalpha()}
        numbers = {key: float(value) for key, value in row.items() if value and key not in labels}
        yield labels | {"paper": numbers}


def where(entries: Sequence[Entry], **labels: Any) -> list[Entry]:
    """The entries with these labels."""
    return [entry for entry in entries if labels.items() <= entry.labels.items()]


def mean(entry: Entry, metric: str) -> float:
    """In per cent; NaN, which fails every comparison, if there is no value."""
    found = entry[metric]
    return 100 * found.mean if found else float("nan")
