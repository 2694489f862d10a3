"""What an audit gives back, and stores."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import BaseModel

from graphdoor.auditing.results import ScanResult
from graphdoor.detection.scan.search import ScanVerdict
from graphdoor.evaluation.result import StoredResult, Verdict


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
