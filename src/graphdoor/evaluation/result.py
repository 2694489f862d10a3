"""What a run gives back, and the files that it is stored in."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeAlias

import polars as pl
from pydantic import BaseModel, ConfigDict, Field

import graphdoor
from graphdoor.base.files import write_atomically
from graphdoor.evaluation.folders import (
    PREDICTIONS_FILE,
    RESULT_FILE,
    all_or_nothing,
    read_stored,
    reserved_folder,
)
from graphdoor.evaluation.intervals import Interval
from graphdoor.evaluation.tables import exact_parquet, spreadsheet_csv

Verdict: TypeAlias = Literal[
    "backdoor", "evasion", "both", "poisoning", "no effect", "undecided", "collapsed"
]


class Trial(BaseModel):
    """The metrics of one seed. Rates are fractions, and further metrics are extra attributes."""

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
        interval: Interval | None = getattr(self, metric, None)
        return interval


class StoredResult(BaseModel):
    """The content of a `result.json`, with the tables that go beside it."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True)
    WRITER: ClassVar[str]

    format: Literal[1] = 1
    config: dict[str, Any]

    def tables(self) -> Mapping[str, pl.DataFrame | None]:
        """Return the tables by CSV file name. Each is also stored as Parquet, text untouched."""
        return {}

    def save_others(self, folder: Path) -> None:
        """Write whatever is neither JSON nor a table."""

    def to_json(self) -> str:
        """Return the text of `result.json`."""
        return self.model_dump_json(indent=2) + "\n"

    def save(self, folder: str | Path) -> None:
        """Write `result.json` and its companions into a folder that holds no result yet."""
        folder = Path(folder)
        with reserved_folder(folder), all_or_nothing(folder):
            self.save_others(folder)
            for name, table in self.tables().items():
                if table is not None:
                    write_atomically(folder / name, spreadsheet_csv(table))
                    write_atomically((folder / name).with_suffix(".parquet"), exact_parquet(table))
            write_atomically(folder / RESULT_FILE, self.to_json())

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read the `result.json` in a folder."""
        return read_stored(cls, Path(folder, RESULT_FILE), "result", f"`graphdoor {cls.WRITER}`")

    def _repr_html_(self) -> str:
        return graphdoor.as_html(self)


class Result(StoredResult):
    """The result of `run`: its verdict, intervals and trials."""

    WRITER: ClassVar[str] = "run"

    verdict: Verdict
    summary: Summary
    trials: list[Trial]
    predictions: pl.DataFrame | None = Field(default=None, exclude=True, repr=False)
    """A row for each seed, input and node. It is not read back by `load`."""

    def tables(self) -> Mapping[str, pl.DataFrame | None]:
        return {PREDICTIONS_FILE: self.predictions}
