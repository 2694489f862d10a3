"""What a scan gives back, and stores."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

import polars as pl
from pydantic import BaseModel, Field

from graphdoor.auditing.sarif import SARIF_FILE, as_sarif
from graphdoor.base.files import write_atomically
from graphdoor.detection.scan.reference import Effect
from graphdoor.detection.scan.search import ScanVerdict
from graphdoor.evaluation.result import StoredResult

Id = int | str


class Cell(BaseModel, frozen=True):
    """One condition of a rule."""

    column: str
    """The column, node or count that it is about."""
    value: float
    """What a typical host has."""
    condition: str = ""
    """Such as "amount between 27 and 33"."""
    among_suspects: float
    """The share of the hosts that meet it."""
    among_others: float
    """The share of all other nodes that do."""


class Evidence(BaseModel, frozen=True):
    """In nats. A group counts if the two kinds' shares of their thresholds add up to 1."""

    labels: float
    """That the rule overrides the labels of nodes of other classes."""
    label_threshold: float
    pattern: float
    """That unrelated nodes do not share such a pattern by chance."""
    pattern_threshold: float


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
    id: str = ""
    """The same in every scan that finds this group. `accept` takes these."""
    kind: str
    rule: str = ""
    """What the hosts have in common, in the owner's words."""
    target: str
    """The class that it pushes towards."""
    hosts: list[Id] = []
    injected: list[Id] = []
    trigger: list[Cell] = []
    """The rule's conditions."""
    evidence: Evidence | None = None
    effect: Effect | None = None
    reasons: list[str]
    drawing: Drawing = Drawing()


class ModelReport(NamedTuple):
    """What the search in a supplied model's weights adds to a scan."""

    verdict: ScanVerdict
    checked: list[str]
    finding: Finding | None = None

    def standing(self, accepted: frozenset[str]) -> tuple[list[Finding], ...]:
        """Its finding in one of three lists: sure, for review, and accepted."""
        found = [self.finding] if self.finding else []
        if self.finding and self.finding.id in accepted:
            return [], [], found
        return (found, [], []) if self.verdict == "findings" else ([], found, [])


class ScanResult(StoredResult):
    WRITER: ClassVar[str] = "scan"

    kind: Literal["scan"] = "scan"
    verdict: ScanVerdict
    findings: list[Finding]
    review: list[Finding] = Field(default_factory=list)
    """Groups that a person must judge. Nothing acts on them."""
    left_alone: list[Finding] = Field(default_factory=list)
    """Groups that were accepted, or that point to a class that the owner protects."""
    protected: list[str] = Field(default_factory=list)
    untested: str | None = None
    """Why no label could have been contradicted, if none could."""
    checked: list[str]
    suspects: pl.DataFrame | None = Field(default=None, exclude=True, repr=False)
    """`id`, `score`, `reason` and `finding`, most suspect first. `load` does not read it back."""
    changed_since_trusted: dict[str, list[Id]] | None = None
    """For each kind of difference from the trusted copy, the nodes that it concerns."""
    differences: pl.DataFrame | None = Field(default=None, exclude=True, repr=False)
    """Each such difference: `id`, `change`, `what`, `before` and `after`."""

    def tables(self) -> Mapping[str, pl.DataFrame | None]:
        return {"suspects.csv": self.suspects, "differences.csv": self.differences}

    def save_others(self, folder: Path) -> None:
        write_atomically(folder / SARIF_FILE, as_sarif(self.model_dump(mode="json")))
