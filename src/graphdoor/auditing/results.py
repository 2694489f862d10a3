"""What a scan, a repair and an audit give back, and store."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal

import polars as pl
from pydantic import BaseModel, Field, InstanceOf

from graphdoor.data.save import save_graph
from graphdoor.data.tables.edit import Edit
from graphdoor.detection.scan.bench import Effect
from graphdoor.detection.scan.search import ScanVerdict
from graphdoor.evaluation.result import StoredResult, Verdict
from graphdoor.graph.graph import Graph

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

    def tables(self) -> Mapping[str, pl.DataFrame | None]:
        return {"suspects.csv": self.suspects}


class RepairResult(StoredResult):
    WRITER: ClassVar[str] = "repair"

    kind: Literal["repair"] = "repair"
    findings: list[Finding]
    """Each effect's ASR is that before the repair, and its control's ASR that after."""
    changed: dict[str, int]
    """How many changes there are of each kind."""
    accuracy_before: float | None
    accuracy_after: float | None
    """On held-out labels outside the findings."""
    labels_removed: dict[str, int]
    """By class."""
    verdict: ScanVerdict
    """The scan's."""
    form: str
    """Whether the copy is stored as tables or as npz."""
    edit: InstanceOf[Edit] | None = Field(default=None, exclude=True, repr=False)
    graph: InstanceOf[Graph] | None = Field(default=None, exclude=True, repr=False)
    changes: pl.DataFrame | None = Field(default=None, exclude=True, repr=False)
    """`id`, `change`, `what`, `before` and `after`."""

    @property
    def graph_name(self) -> str:
        return "graph.npz" if self.form == "npz" else "graph"

    def tables(self) -> Mapping[str, pl.DataFrame | None]:
        return {"changes.csv": self.changes}

    def save_others(self, folder: Path) -> None:
        if self.edit:
            self.edit.write(folder / self.graph_name)
        elif self.graph:
            save_graph(self.graph, folder / self.graph_name)


class Rates(BaseModel, frozen=True):
    """One trial's; the accuracies are the control's, so they show a defence's own cost."""

    attacked: int
    asr: float
    control_asr: float
    clean_rate: float
    accuracy: float
    balanced_accuracy: float
    verdict: Verdict


class Exposure(BaseModel):
    """One attack against the owner's pipeline."""

    attack: str
    budgets: dict[int, Rates] = {}
    """By the number of hosts, up to the first that works."""
    smallest_budget: int | None = None
    caught: bool | None = None
    """Whether the scan found most of that budget's hosts or, for tokens, flagged most inputs."""
    defenses: dict[str, Rates] = {}
    left_out: list[str] = []


class AuditResult(StoredResult):
    WRITER: ClassVar[str] = "audit"

    kind: Literal["audit"] = "audit"
    verdict: ScanVerdict
    scan: ScanResult | None
    """`None` if the time ran out first."""
    attacks: list[Exposure]

    def tables(self) -> Mapping[str, Any]:
        return self.scan.tables() if self.scan else {}
