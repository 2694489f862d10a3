"""What a repair gives back, and stores."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Literal

import polars as pl
from pydantic import Field, InstanceOf

from graphdoor.auditing.results import Finding
from graphdoor.data.copies.difference import Copy
from graphdoor.detection.scan.search import ScanVerdict
from graphdoor.evaluation.result import StoredResult
from graphdoor.graph.graph import Graph


class RepairResult(StoredResult):
    WRITER: ClassVar[str] = "repair"

    kind: Literal["repair"] = "repair"
    findings: list[Finding]
    """Each effect's ASR is that before the repair, and its control's ASR that after."""
    review: list[Finding] = Field(default_factory=list)
    """Groups that a person must judge, and that were therefore left as they are."""
    changed: dict[str, int]
    """How many labels, values, nodes and undirected edges were changed."""
    accuracy_before: float | None
    accuracy_after: float | None
    """On held-out labels outside the findings."""
    labels_removed: dict[str, int]
    """By class."""
    verdict: ScanVerdict
    """The scan's."""
    form: str
    """Whether the copy is stored as tables or as npz."""
    edit: InstanceOf[Copy] | None = Field(default=None, exclude=True, repr=False)
    graph: InstanceOf[Graph] | None = Field(default=None, exclude=True, repr=False)
    changes: pl.DataFrame | None = Field(default=None, exclude=True, repr=False)
    """`id`, `change`, `what`, `before`, `after`, `file` and `row`: enough to undo the repair."""

    @property
    def graph_name(self) -> str:
        return "graph.npz" if self.form == "npz" else "graph"

    def tables(self) -> Mapping[str, pl.DataFrame | None]:
        return {"changes.csv": self.changes}

    def save_others(self, folder: Path) -> None:
        if self.edit:
            self.edit.write(folder / self.graph_name)
