"""What a run gives back, and the files that it is stored in."""

from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from graphdoor.base.files import write_atomically
from graphdoor.experiment.folders import PREDICTIONS_FILE, RESULT_FILE, read_stored, reserved_folder
from graphdoor.experiment.intervals import Interval
from graphdoor.experiment.tables import spreadsheet_csv

Verdict: TypeAlias = Literal["backdoor", "evasion", "both", "no effect", "collapsed"]


class Trial(BaseModel):
    """One seed. Rates are fractions. Further metrics sit beside these, as attributes."""

    model_config = ConfigDict(extra="allow", frozen=True)

    seed: int
    hosts: list[int] | list[str]
    attacked: int
    """The ASR's denominator. It has no node that is already of its target class."""
    tested: int
    """The accuracy's denominator."""
    asr: float
    control_asr: float
    lift: float
    accuracy: float
    control_accuracy: float
    collapsed: bool


class Summary(BaseModel):
    """An interval for each numeric metric of the trials; `None` if no trial has a value."""

    model_config = ConfigDict(extra="allow", frozen=True)
    __pydantic_extra__: dict[str, Interval | None]

    asr: Interval
    control_asr: Interval
    lift: Interval
    evasion: Interval
    """The control's ASR, less its rate on the same nodes without a trigger."""
    accuracy: Interval
    control_accuracy: Interval

    def __getitem__(self, metric: str) -> Interval | None:
        found: Interval | None = getattr(self, metric, None)
        return found


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True)

    format: Literal[1] = 1
    config: dict[str, Any]
    verdict: Verdict
    summary: Summary
    trials: list[Trial]
    predictions: pl.DataFrame | None = Field(default=None, exclude=True, repr=False)
    """A row for each seed, input and node. It is not read back by `load`."""

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    def save(self, folder: str | Path) -> None:
        """Write `result.json` and `predictions.csv` into a folder that holds neither yet."""
        folder = Path(folder)
        with reserved_folder(folder):
            if self.predictions is not None:
                write_atomically(folder / PREDICTIONS_FILE, spreadsheet_csv(self.predictions))
            write_atomically(folder / RESULT_FILE, self.to_json())

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read the `result.json` in a folder."""
        return read_stored(cls, Path(folder, RESULT_FILE), "result", "`graphdoor run`")
