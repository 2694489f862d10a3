"""What a scan gives back, and stores."""

from collections.abc import Mapping
from typing import ClassVar, Literal

import polars as pl
from pydantic import BaseModel, Field

from graphdoor.detection.scan.bench import Effect
from graphdoor.detection.scan.search import ScanVerdict
from graphdoor.evaluation.result import StoredResult

Id = int | str


class Cell(BaseModel, frozen=True):
    """One column of a recovered trigger."""

    column: str
    value: float
    among_suspects: float
    """The share of the suspects that have about this value."""
    among_others: float


class Drawn(BaseModel, frozen=True):
    id: Id
    part: Literal["host", "injected", "neighbour"]
    label: str | None
    around: int
    """Which of the drawn hosts it belongs to."""


class Drawing(BaseModel, frozen=True):
    """A few hosts and their surroundings."""

    nodes: list[Drawn] = []
    edges: list[tuple[int, int]] = []
    """As positions in `nodes`."""


class Finding(BaseModel, frozen=True):
    kind: str
    target: str
    """The class that it pushes towards."""
    hosts: list[Id] = []
    injected: list[Id] = []
    trigger: list[Cell] = []
    """A feature trigger's cells, or the largest of the injected node that is linked to a host."""
    effect: Effect | None = None
    reasons: list[str]
    drawing: Drawing = Drawing()


class ScanResult(StoredResult):
    WRITER: ClassVar[str] = "scan"

    kind: Literal["scan"] = "scan"
    verdict: ScanVerdict
    findings: list[Finding]
    checked: list[str]
    suspects: pl.DataFrame | None = Field(default=None, exclude=True, repr=False)
    """`id`, `score`, `reason` and `finding`, most suspect first. `load` does not read it back."""
    changed_since_trusted: dict[str, list[Id]] | None = None
    """For each kind of difference from the trusted copy, the nodes that it concerns."""
    differences: pl.DataFrame | None = Field(default=None, exclude=True, repr=False)
    """Each such difference: `id`, `change`, `what`, `before` and `after`."""

    def tables(self) -> Mapping[str, pl.DataFrame | None]:
        return {"suspects.csv": self.suspects, "differences.csv": self.differences}
