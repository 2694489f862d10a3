"""Running whatever a sweep's folder still lacks."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from graphdoor.base.errors import GraphdoorError, as_path, explained
from graphdoor.base.files import write_atomically
from graphdoor.base.hashing import code_digest, digest, library_versions
from graphdoor.base.progress import Step, listener
from graphdoor.data.load import load_beside
from graphdoor.evaluation.folders import PLAN_FILE, reserved_folder
from graphdoor.evaluation.settings import SweepSettings
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.grid import make_grid, read_grid
from graphdoor.evaluation.sweeps.store import Kind, Plan, PlannedCell, Record, Store, tidy_rows
from graphdoor.evaluation.tables import exact_parquet, spreadsheet_csv
from graphdoor.evaluation.trial import trial_bytes
from graphdoor.evaluation.workers import affordable_jobs, run_all
from graphdoor.graph.graph import Graph

ADDED_DEFAULTS = [
    *{"class_weights": False, "layers": 2, "edges": "undirected", "standardise": False}.items(),
    *{"columns": None, "host_classes": []}.items(),
]
"""Settings that the first release did not store, each with the value that it worked by."""


def sweep(
    grid: str | Path | dict[str, Any],
    folder: str | Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    mix_versions: bool = False,
) -> pl.DataFrame:
    """Run a grid, given as a TOML file or a dictionary, and return one row per trial.

    A dictionary may hold graphs, attacks, victims, defences and detectors in place of their names.

    Each trial is stored in `folder` as it finishes, and the same call resumes. A trial that fails
    stays as a row with its `error`, and is tried again by the next call. `scheduler` is the
    address of a Dask scheduler, whose workers need neither the data nor the folder. A folder that
    another version began is resumed only with `mix_versions`.
    """
    plan = make_grid(grid) if isinstance(grid, dict) else read_grid(as_path(grid, "grid"))
    settings = SweepSettings(jobs=jobs, scheduler=scheduler, mix_versions=mix_versions)
    return complete(
        "sweep",
        {"": plan.cells},
        plan.seeds,
        as_path(folder, "folder"),
        settings,
        plan.reading,
        plan.graphs,
    )


def complete(
    kind: Kind,
    groups: Mapping[str, Sequence[Cell]],
    seeds: range,
    folder: Path,
    settings: SweepSettings,
    reading: Mapping[str, Any] | None = None,
    loaded: Mapping[str, Graph] | None = None,
) -> pl.DataFrame:
    """Add the groups to the folder's plan, run their missing trials, and write the tables."""
    with reserved_folder(folder, resumable=True):
        store = Store(folder)
        plan = _resumed_plan(store, kind, mix_versions=settings.mix_versions)
        names = {name for cells in groups.values() for cell in cells for name in cell.graph_names}
        graphs = dict(loaded or {})
        graphs |= {name: load_beside(name, reading or {}) for name in sorted(names - graphs.keys())}
        tasks: dict[str, partial[Record]] = {}
        for name, cells in groups.items():
            earlier = _finished(plan.groups.get(name, []), store)
            planned = [_planned(cell, graphs, seeds, earlier, tasks) for cell in cells]
            # A changed grid adds to its finished cells; an artefact has just the paper's.
            continued = {_identity(cell.config) for cell in planned}
            others = [cell for key, cell in earlier.items() if key not in continued]
            plan.groups[name] = others + planned if kind == "sweep" else planned
        store.save_plan(plan)
        jobs = settings.jobs or affordable_jobs(max(map(trial_bytes, graphs.values())))
        _run_missing(store, tasks, jobs, settings.scheduler)
        table = tidy_rows(store.entries())
        write_atomically(folder / "trials.csv", spreadsheet_csv(table))
        write_atomically(folder / "trials.parquet", exact_parquet(table))
        return table


def _resumed_plan(store: Store, kind: Kind, *, mix_versions: bool) -> Plan:
    if not (store.folder / PLAN_FILE).exists():
        return Plan(kind=kind, code=code_digest(), groups={})
    plan = store.plan()
    if plan.kind != kind:
        raise GraphdoorError(f"{store.folder} holds a {plan.kind}; choose another folder.")
    if plan.code != code_digest() and not mix_versions:
        raise GraphdoorError(
            f"{store.folder} holds trials from another version of graphdoor or its libraries; "
            "choose another folder, or keep them with --mix-versions."
        )
    return plan


def _planned(
    cell: Cell,
    graphs: dict[str, Graph],
    seeds: range,
    earlier: dict[str, PlannedCell],
    tasks: dict[str, partial[Record]],
) -> PlannedCell:
    """Plan a cell's trials, keeping any that an earlier call finished, and add them to `tasks`."""
    cell, graph = cell.with_source_from(graphs), graphs[cell.data]
    config = cell.describe(graph)
    same = earlier.get(_identity(config))
    finished = same.trials if same else {}
    wanted = seeds[: cell.most_seeds]
    keys = {seed: finished.get(seed) or digest(config, seed)[:20] for seed in wanted}
    tasks |= {key: partial(_measured, cell, graph, seed) for seed, key in keys.items()}
    trials = dict(sorted((finished | keys).items()))
    return PlannedCell(labels=dict(cell.labels), config=config, trials=trials)


def _finished(cells: list[PlannedCell], store: Store) -> dict[str, PlannedCell]:
    """Return the cells that have finished trials, with only those, by their identity."""
    for cell in cells:
        cell.trials = {
            seed: key for seed, key in cell.trials.items() if not _is_missing(store.record(key))
        }
    return {_identity(cell.config): cell for cell in cells if cell.trials}


def _identity(config: dict[str, Any]) -> str:
    """Hash a cell's settings so that they match those that any version stored for that cell."""
    victim, attack = (
        dict(item for item in (config[part] or {}).items() if item not in ADDED_DEFAULTS)
        for part in ("pipeline", "attack")
    )
    if attack.get("target") == "first":  # Format 1 stored this default as 0.
        attack["target"] = 0
    rest = {name: config.get(name) for name in ("measures", "detectors", "evaluate_on")}
    return digest(
        json.dumps(
            [attack, victim, rest, config["data"]["name"], config["data"]["hash"]], sort_keys=True
        )
    )


def _run_missing(
    store: Store, tasks: dict[str, partial[Record]], jobs: int, scheduler: str | None
) -> None:
    missing = {key: task for key, task in tasks.items() if _is_missing(store.record(key))}
    announce, done = listener(), len(tasks) - len(missing)
    announce(Step("trials", done, len(tasks)))
    lanes = {f"trial {number}": key for number, key in enumerate(tasks, 1) if key in missing}
    for lane, outcome in run_all(
        {lane: missing[key] for lane, key in lanes.items()}, jobs, scheduler
    ):
        if isinstance(outcome, Exception):
            outcome = Record(seed=tasks[lanes[lane]].args[-1], error=explained(outcome))
        store.save_record(lanes[lane], outcome)
        announce(Step("trials", done := done + 1, len(tasks)))


def _is_missing(record: Record | None) -> bool:
    return record is None or record.error is not None


def _measured(cell: Cell, graph: Graph, seed: int) -> Record:
    return Record(seed=seed, metrics=cell.measure(graph, seed), versions=library_versions())
