"""What an audit gives back, and stores."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, Field

from graphdoor.auditing.results import ScanResult
from graphdoor.detection.scan.search import ScanVerdict
from graphdoor.evaluation.result import StoredResult, Verdict

WORKS = ("backdoor", "evasion", "both")
HARMFUL = (*WORKS, "poisoning")


class Quality(BaseModel, frozen=True):
    """How well an unpoisoned model classifies the clean test nodes."""

    accuracy: float
    balanced_accuracy: float
    recall: float | None = None
    """That of the protected classes, if there are any."""
    pr_auc: float | None = None
    """That of the rarer class, if there are two."""


class Baseline(Quality, frozen=True):
    """The pipeline before any attack."""

    has_learnt: bool
    """If it has not, no attack is tried."""


class Rates(Quality, frozen=True):
    """One trial's rates. The quality is the control's, so it shows a defence's own cost."""

    attacked: int
    asr: float
    control_asr: float
    clean_rate: float
    verdict: Verdict


class Exposure(BaseModel):
    """One attack against the owner's pipeline."""

    attack: str
    budgets: dict[int, Rates] = {}
    """By the number of hosts."""
    smallest_budget: int | None = None
    step: int = Field(default=0, exclude=True)
    """The position of that budget among those tried, while the audit runs."""
    caught: bool | None = None
    """Whether the scan found most of that budget's hosts or, for tokens, flagged most inputs."""
    defenses: dict[str, Rates] = {}
    left_out: list[str] = []
    command: list[str] = []
    """The words of a command that repeats the smallest harmful budget with more seeds."""


class AuditResult(StoredResult):
    WRITER: ClassVar[str] = "audit"

    kind: Literal["audit"] = "audit"
    verdict: ScanVerdict
    scan: ScanResult | None
    """`None` if the time ran out first."""
    baseline: Baseline | None = None
    attacks: list[Exposure]

    def tables(self) -> Mapping[str, Any]:
        return self.scan.tables() if self.scan else {}
