"""A sweep's folder: its plan, and one small file for each finished trial."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, ValidationError

from graphdoor.base.files import write_atomically
from graphdoor.evaluation.document import written
from graphdoor.evaluation.folders import PLAN_FILE, read_stored
from graphdoor.evaluation.intervals import Interval
from graphdoor.evaluation.summary import interval, verdict

Kind = Literal["sweep", "reproduction", "quick reproduction"]


class Record(BaseModel):
    """One seed of one cell: its metrics, or why there are none."""

    format: Literal[1] = 1
    seed: int
    metrics: dict[str, Any] = {}
    error: str | None = None
    versions: dict[str, str] = {}


class PlannedCell(BaseModel):
    """A cell as the plan stores it, with the keys of its trials."""

    labels: dict[str, Any]
    config: dict[str, Any]
    trials: dict[int, str]
    """The name of each seed's file."""


class Plan(BaseModel):
    """The content of `sweep.json`: all the cells that a folder is to hold."""

    format: Literal[1] = 1
    kind: Kind
    code: str = ""
    """A hash of the source and the libraries that began it."""
    groups: dict[str, list[PlannedCell]]
    """The cells of each artefact; a grid has one group."""


@dataclass(frozen=True)
class Entry:
    """A cell with whatever has been stored for it."""

    labels: dict[str, Any]
    config: dict[str, Any]
    records: list[Record]

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """Each seed's metrics, or none if any seed is missing, since a subset could be biased."""
        failed = any(record.error for record in self.records)
        return [] if failed else [record.metrics for record in self.records]

    def __getitem__(self, metric: str) -> Interval | None:
        return interval(self.rows, metric)

    @property
    def verdict(self) -> str:
        return verdict(self.rows) if self.rows else "unfinished"


@dataclass(frozen=True)
class Store:
    """A sweep's folder, from which its plan and its trials' records are read and written."""

    folder: Path

    def plan(self) -> Plan:
        return read_stored(Plan, self.folder / PLAN_FILE, "sweep", "graphdoor")

    def save_plan(self, plan: Plan) -> None:
        (self.folder / "trials").mkdir(exist_ok=True)
        write_atomically(self.folder / PLAN_FILE, plan.model_dump_json())

    def record(self, key: str) -> Record | None:
        """Read a trial's record, or return `None` if it has not run or its file is damaged."""
        try:
            return Record.model_validate_json(self._path(key).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def save_record(self, key: str, record: Record) -> None:
        write_atomically(self._path(key), record.model_dump_json())

    def entries(self) -> dict[str, list[Entry]]:
        def entry(cell: PlannedCell) -> Entry:
            records = [
                self.record(key) or Record(seed=seed, error="Not run yet.")
                for seed, key in cell.trials.items()
            ]
            return Entry(cell.labels, cell.config, records)

        return {name: list(map(entry, cells)) for name, cells in self.plan().groups.items()}

    def _path(self, key: str) -> Path:
        return self.folder / "trials" / f"{key}.json"


def tidy_rows(groups: dict[str, list[Entry]]) -> pl.DataFrame:
    """Return one row per trial: its data, settings, seed, any error, and numeric metrics."""
    rows = [
        ({"artefact": name} if name else {})
        | _settings(entry.config)
        | {"seed": record.seed, "error": record.error}
        | _scalars(record.metrics)
        for name, entries in groups.items()
        for entry in entries
        for record in entry.records
    ]
    names = dict.fromkeys(name for row in rows for name in row)
    table = pl.DataFrame({name: [row.get(name) for row in rows] for name in names}, strict=False)
    return table.with_columns(pl.col(pl.Null).cast(pl.String))


def _settings(config: dict[str, Any]) -> dict[str, Any]:
    attack, pipeline = dict(config["attack"] or {"name": None}), dict(config["pipeline"])
    described = pipeline.pop("defenses", [])
    defenses = "+".join(defense["name"] for defense in described)
    names = {"attack": attack.pop("name"), "pipeline": pipeline.pop("name")}
    common = {"defense": defenses or "none", "evaluate_on": config["evaluate_on"]}
    common["defense_settings"] = "+".join(map(written, described)) or "none"
    settings = {"data": config["data"]["name"]} | names | common | attack | pipeline
    return {
        name: "+".join(map(str, value)) if isinstance(value, list) else value
        for name, value in settings.items()
    }


def _scalars(metrics: dict[str, Any]) -> dict[str, Any]:
    counted = {"host_count": len(metrics["hosts"])} if "hosts" in metrics else {}
    return counted | {
        name: value for name, value in metrics.items() if not isinstance(value, list | dict)
    }
