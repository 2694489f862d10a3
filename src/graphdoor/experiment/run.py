"""An attack against a victim over several seeds."""

from functools import partial
from typing import Any, Literal

import polars as pl

from graphdoor.attacks.base import Attack
from graphdoor.base.hashing import library_versions
from graphdoor.base.progress import Step, listener
from graphdoor.data.load import load
from graphdoor.experiment.result import Result
from graphdoor.experiment.summary import summarise, verdict
from graphdoor.experiment.trial import Setup, run_trial
from graphdoor.experiment.workers import affordable_jobs, run_all
from graphdoor.graph.graph import Graph
from graphdoor.pipelines.base import Pipeline
from graphdoor.settings.trials import TrialSettings


def run(
    attack: Attack,
    pipeline: Pipeline,
    data: Any,
    *,
    seeds: int = 5,
    seed: int = 0,
    evaluate_on: Literal["test", "validation"] = "test",
    jobs: int | None = None,
) -> Result:
    """Run `seeds` trials, each of a poisoned model and an unpoisoned control.

    `data` is anything that `load` takes. Results do not depend on `jobs`, the number of
    processes. Impossible settings raise `GraphdoorError` before any training.

    >>> import graphdoor as gd
    >>> result = gd.run(gd.PerCBA(), gd.SemiSupervised(), "synthetic", seeds=1)
    >>> result.verdict
    'backdoor'
    """
    trials = TrialSettings(seeds=seeds, seed=seed, evaluate_on=evaluate_on, jobs=jobs)
    graph, announce = load(data), listener()
    setups = [Setup.make(attack, pipeline, graph, seed + at, evaluate_on) for at in range(seeds)]
    tasks = {f"seed {setup.seed}": partial(run_trial, setup) for setup in setups}
    outcomes = {}
    announce(Step("trials", 0, seeds))
    for name, outcome in run_all(dict(tasks), jobs or affordable_jobs(trial_bytes(graph))):
        outcomes[name] = outcome
        announce(Step("trials", len(outcomes), seeds))
    records = [outcomes[name][0] for name in tasks]
    summary = summarise(records)
    return Result(
        config=_config(setups[0], graph, data, trials),
        verdict=verdict(summary, records),
        summary=summary,
        trials=records,
        predictions=pl.concat(outcomes[name][1] for name in tasks),
    )


def trial_bytes(graph: Graph) -> float:
    """A generous guess at one trial's peak memory, fitted to the benchmarks' measurements."""
    cells = graph.num_nodes * graph.num_features
    return (
        7e8 + 1500 * graph.num_nodes + 100 * graph.num_edges + 60 * graph.features.nnz + 6 * cells
    )


def _config(setup: Setup, graph: Graph, data: Any, trials: TrialSettings) -> dict[str, Any]:
    names = graph.class_names
    return {
        "attack": setup.attack.describe(),
        "pipeline": setup.pipeline.describe(),
        "data": {
            "name": data if isinstance(data, str) else graph.name,
            "hash": graph.digest,
            "nodes": graph.num_nodes,
            "edges": graph.num_edges,
            "features": graph.num_features,
            "classes": list(names),
        },
        "targets": {names[at]: names[to] for at, to in enumerate(setup.targets) if at != to},
        "powers": sorted(setup.attack.powers),
        **trials.model_dump(exclude={"jobs"}),
        "versions": library_versions(),
    }
