"""What a table or figure is made of."""

import csv
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from graphdoor.evaluation.document import Section
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.store import Entry


class Artefact(NamedTuple):
    """A table or figure: the cells to run, and the function that presents their results."""

    cells: Callable[[], Sequence[Cell]]
    present: Callable[[list[Entry]], Section]
    needs_all: bool = True
    """Whether it can be shown only once every trial has finished."""


def published(name: str) -> Iterator[dict[str, Any]]:
    """Yield each row of a paper's table, as its labels with its numbers under "paper"."""
    text = (files("graphdoor.papers") / "values" / f"{name}.csv").read_text(encoding="utf-8")
    for row in csv.DictReader(text.splitlines()):
        labels = {key: value for key, value in row.items() if value[:1].isalpha()}
        numbers = {key: float(value) for key, value in row.items() if value and key not in labels}
        yield labels | {"paper": numbers}


def where(entries: Sequence[Entry], **labels: Any) -> list[Entry]:
    """The entries with these labels."""
    return [entry for entry in entries if labels.items() <= entry.labels.items()]


def mean(entry: Entry, metric: str) -> float:
    """Return a metric's mean in per cent, or NaN (which fails every comparison) if it has none."""
    interval = entry[metric]
    return 100 * interval.mean if interval else float("nan")
