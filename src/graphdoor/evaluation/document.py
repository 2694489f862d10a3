"""What a report says, apart from how it looks. All text in it is plain text."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from graphdoor.evaluation.intervals import Interval

Judgement = Literal["holds", "trend only", "does not hold", "not comparable"]


@dataclass(frozen=True)
class Table:
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Series:
    """One line, set of bars, histogram or set of points in a panel."""

    label: str
    x: Sequence[float] | Sequence[str]
    y: Sequence[float] | Sequence[Interval | None] = ()
    """The values: intervals for lines and bars, numbers for points, none for a histogram of `x`."""
    colour: int = 0
    is_control: bool = False
    """Whether to draw it dashed or hatched, in the colour of what it is the control for."""


@dataclass(frozen=True)
class Panel:
    """One set of axes in a figure."""

    kind: Literal["lines", "bars", "histograms", "points", "heat", "network"]
    """The kind of plot. A heat map has a series per row; a network's first traces its edges."""
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    y_range: tuple[float, float] | None = None
    """The limits of the y axis. Intervals are fractions, but are drawn in per cent."""


@dataclass(frozen=True)
class Figure:
    caption: str
    panels: Sequence[Panel]
    columns: int = 3


class Claim(NamedTuple):
    """A statement from a paper, with our judgement of it and the evidence."""

    text: str
    judgement: Judgement
    evidence: str


@dataclass
class Section:
    """A titled part of a report, with its notes, claims, figures and tables."""

    name: str = ""
    """The section's identifier, which is also the stem of its files."""
    title: str = ""
    notes: list[str] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


class Command(str):
    """A conclusion that is a line for a shell. It is shown as code, and never broken."""

    is_command = True

    @classmethod
    def of(cls, *words: str) -> "Command":
        return cls(shlex.join(words))


@dataclass(frozen=True)
class Document:
    """A whole report: its title, conclusions and sections."""

    title: str
    conclusions: Sequence[str]
    sections: Sequence[Section]


def percent(interval: Interval | None, scale: float = 100, digits: int = 1) -> str:
    """Format an interval, as in "63.3 [52.1, 74.5]"."""
    if interval is None:
        return ""
    mean = f"{scale * interval.mean:z.{digits}f}"
    if interval.low is None or interval.high is None:
        return mean
    return f"{mean} [{scale * interval.low:z.{digits}f}, {scale * interval.high:z.{digits}f}]"


def counted(count: float, noun: str) -> str:
    """Format a count with its noun, as in "1 seed" or "1,200 nodes"."""
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def written(described: Mapping[str, Any]) -> str:
    """Format a defence or a detector as users write it, as in "prune:threshold=0.2"."""
    settings = (
        f"{name}={value}" for name, value in described.items() if name not in ("name", "code")
    )
    return f"{described['name']}:{','.join(settings)}".removesuffix(":")
