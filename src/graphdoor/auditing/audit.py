"""The one call for an owner: is my graph poisoned, could my pipeline be, and what would help?"""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from graphdoor import registry
from graphdoor.attacks.patterns import controlled_columns
from graphdoor.auditing.accepting import Accept, accepted_ids
from graphdoor.auditing.audit_result import HARMFUL, AuditResult, Baseline, Exposure
from graphdoor.auditing.baseline import (
    baseline,
    best_on_validation,
    on_all_labels,
    stand_ins,
    with_validation,
)
from graphdoor.auditing.commands import data_words
from graphdoor.auditing.deadline import in_time, until
from graphdoor.auditing.exposure import Trials
from graphdoor.auditing.results import ScanResult
from graphdoor.auditing.scan import configuration, scan
from graphdoor.base.errors import GraphdoorError
from graphdoor.data.load import load
from graphdoor.detection.scan.protection import Protect, Protection
from graphdoor.detection.scan.search import ScanVerdict
from graphdoor.evaluation.settings import AuditSettings
from graphdoor.evaluation.trial import trial_bytes
from graphdoor.evaluation.workers import affordable_jobs, run_all
from graphdoor.graph.graph import Graph, Role
from graphdoor.victims.base import Victim


def audit(
    data: Any,
    pipeline: Victim | str | None = None,
    *,
    model: Any = None,
    protect: Protect = None,
    accept: Accept = None,
    columns: Any = None,
    minutes: float = 10,
    seed: int = 0,
    jobs: int | None = None,
    **reading: Any,
) -> AuditResult:
    """Scan the graph, then attack a copy of it at rising budgets, and try defences on what works.

    Without a `pipeline`, the best of a few `Supervised` victims stands in, with the backbone
    `model` if one is given. Attacks aim away from the classes in `protect`, and write only to
    `columns`. `accept` is as for `scan`. Whatever `minutes` leaves no time for is named.
    """
    settings = AuditSettings(columns=columns, minutes=minutes, seed=seed, jobs=jobs)
    deadline, seed = time.time() + 60 * settings.minutes, settings.seed
    graph = load(data, **reading)
    protection, accepted = Protection.of(graph, protect), accepted_ids(accept)
    aim = _aim(graph, protection.classes, settings)
    victims, copy = _victims(pipeline, model, graph, seed)
    split = victims[0].split(copy, seed) if copy.roles is None else copy
    victims[0].check(split.with_labels_hidden())
    victim, measured, obstacle = _trained(victims, split, protection.classes, seed, deadline)

    words, jobs = data_words(data, reading), settings.jobs or affordable_jobs(trial_bytes(graph))
    ladders = {
        name: registry.find("attack", name).rising_budgets(split, aim)
        for name in applicable_attacks(victim)
    }
    trials = Trials(copy, victim, protection.classes, words, seed, deadline)
    scan_task = partial(_scan, graph, protect, accepted, seed, deadline)
    scanned, attacks = _run(scan_task, trials, ladders, obstacle, jobs)
    config = configuration(graph, seed) | {
        "pipeline": victim.describe(),
        "minutes": settings.minutes,
        "stands_in": pipeline is None,
        "split": split.role_sizes(),
        "protected": aim["host_classes"],
        "protection_is_assumed": protection.is_assumed,
        "columns": settings.columns,
        "data_words": words,
    }
    verdict = _verdict(scanned, attacks)
    return AuditResult(
        config=config, verdict=verdict, scan=scanned, baseline=measured, attacks=attacks
    )


def applicable_attacks(victim: Victim) -> list[str]:
    """Return the built-in attacks whose requirements this victim meets."""
    attacks = registry.ATTACKS.items()
    return [name for name, entry in attacks if entry.load().requires <= victim.offers]


def _aim(graph: Graph, protected: Sequence[int], settings: AuditSettings) -> dict[str, Any]:
    """Return the settings that turn attacks from the protected classes to the largest other."""
    controlled_columns(graph, settings.columns)
    others = [label for label in range(graph.num_classes) if label not in protected]
    if not others:
        raise GraphdoorError("Every class is protected, so no attack has a target; protect fewer.")
    names, largest = graph.class_names, max(others, key=graph.class_sizes.__getitem__)
    return {
        "target": names[largest] if protected else "largest",
        "host_classes": tuple(names[label] for label in protected),
        "columns": settings.columns,
    }


def _victims(pipeline: Any, model: Any, graph: Graph, seed: int) -> tuple[list[Victim], Graph]:
    """Return the victims to choose among, and the graph with any split of the owner's to use."""
    if pipeline is not None and model is not None:
        raise GraphdoorError("A pipeline has its own model; set it there.")
    victims = stand_ins(model) if pipeline is None else [registry.method("victim", pipeline)]
    # Without labelled test nodes, the owner's split could measure nothing.
    if graph.roles is None or len(victims[0].task.examples(graph, Role.TEST)) == 0:
        return list(map(on_all_labels, victims)), graph.replace(roles=None)
    return victims, with_validation(graph, seed) if pipeline is None else graph


def _trained(
    victims: list[Victim], split: Graph, protected: Sequence[int], seed: int, deadline: float
) -> tuple[Victim, Baseline | None, str | None]:
    """Return the chosen victim, its measures, and any reason why it cannot be attacked."""
    for role in (Role.VALIDATION,) * (len(victims) > 1) + (Role.TEST,):
        if len(set(split.labels[victims[0].task.examples(split, role)])) < 2:
            return victims[0], None, f"the {role.name.lower()} nodes are not of two classes"
    with until(deadline):
        victim = best_on_validation(list(in_time(victims, deadline)), split, seed)
        measured = baseline(victim, split, protected, seed)
        return victim, measured, None if measured.has_learnt else "the pipeline has not learnt"
    return victims[0], None, "out of time"


def _run(
    scan_task: Any, trials: Trials, ladders: dict[str, Any], obstacle: str | None, jobs: int
) -> tuple[ScanResult | None, list[Exposure]]:
    """Do the work in order of importance, so that a lack of time costs the least."""
    left_out = [f"every budget: {obstacle}"] if obstacle else []
    done: dict[str, Any] = {name: Exposure(attack=name, left_out=left_out) for name in ladders}
    tasks, names = {"scan": scan_task}, [] if obstacle else list(ladders)
    for stage in (trials.climb, trials.defend, trials.extend):
        tasks |= {name: partial(stage, ladders[name], done[name]) for name in names}
        for name, outcome in run_all(tasks, jobs):
            if isinstance(outcome, Exception):
                raise outcome
            done[name] = outcome
        tasks, names = {}, [name for name in names if done[name].smallest_budget]
    return done["scan"], [done[name] for name in ladders]


def _scan(
    graph: Graph, protect: Protect, accept: Accept, seed: int, deadline: float
) -> ScanResult | None:
    with until(deadline):
        return scan(graph, protect=protect, accept=accept, seed=seed)
    return None


def _verdict(scanned: ScanResult | None, attacks: list[Exposure]) -> ScanVerdict:
    verdicts = {rates.verdict for exposure in attacks for rates in exposure.budgets.values()}
    if (scanned and scanned.findings) or verdicts.intersection(HARMFUL):
        return "findings"
    is_whole = not any(exposure.left_out for exposure in attacks)
    return scanned.verdict if scanned and is_whole else "inconclusive"
