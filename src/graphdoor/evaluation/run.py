"""An attack against a victim over several seeds."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import polars as pl

from graphdoor.attacks.base import Attack
from graphdoor.base.hashing import library_versions
from graphdoor.base.progress import Step, listener
from graphdoor.data.load import load
from graphdoor.detection.base import Detector
from graphdoor.evaluation.result import Result, Summary
from graphdoor.evaluation.settings import TrialSettings
from graphdoor.evaluation.setup import Setup
from graphdoor.evaluation.summary import summarise, verdict
from graphdoor.evaluation.trial import run_trial, trial_bytes
from graphdoor.evaluation.workers import affordable_jobs, run_all
from graphdoor.graph.graph import Graph
from graphdoor.victims.base import Victim


def run(
    attack: Attack | str,
    pipeline: Victim | str,
    data: Any,
    *,
    seeds: int = 5,
    seed: int = 0,
    evaluate_on: Literal["test", "validation"] = "test",
    jobs: int | None = None,
    detectors: Sequence[Detector | str] = (),
) -> Result:
    """Run `seeds` trials, each of a poisoned model and an unpoisoned control.

    `pipeline` is the victim. `data` is anything that `load` takes, and a method may be given by its
    name. Results do not depend on `jobs`, the number of processes. Impossible settings raise
    `GraphdoorError` before any training.

    >>> import graphdoor as gd
    >>> result = gd.run(gd.PerCBA(), gd.SemiSupervised(), "synthetic", seeds=1)
    >>> len(result.trials[0].hosts), result.verdict
    (100, 'backdoor')
    """
    trials = TrialSettings(seeds=seeds, seed=seed, evaluate_on=evaluate_on, jobs=jobs)
    graph, announce = load(data), listener()
    setups = [
        Setup.make(attack, pipeline, graph, trial_seed, evaluate_on, detectors)
        for trial_seed in range(trials.seed, trials.seed + trials.seeds)
    ]
    tasks = {f"seed {setup.seed}": partial(run_trial, setup) for setup in setups}
    outcomes = {}
    announce(Step("trials", 0, trials.seeds))
    for name, outcome in run_all(tasks, trials.jobs or affordable_jobs(trial_bytes(graph))):
        if isinstance(outcome, Exception):
            raise outcome
        outcomes[name] = outcome
        announce(Step("trials", len(outcomes), trials.seeds))
    records = [outcomes[name][0] for name in tasks]
    rows = [trial.model_dump() for trial in records]
    return Result(
        config={
            "data": graph.describe(),
            **setups[0].describe(),
            "split_by": _split_by(graph),
            **trials.model_dump(exclude={"jobs"}),
            "versions": library_versions(),
        },
        verdict=verdict(rows),
        summary=Summary.model_validate(summarise(rows)),
        trials=records,
        predictions=pl.concat(outcomes[name][1] for name in tasks),
    )


def _split_by(graph: Graph) -> str:
    if graph.roles is not None:
        return "the data's own"
    return "seeded" if graph.times is None else "by time"
