"""The one call for an owner: is my graph poisoned, could my pipeline be, and what would help?"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np

from graphdoor.attacks.base import Attack, Planted
from graphdoor.auditing.audit_result import AuditResult, Exposure, Rates
from graphdoor.auditing.results import ScanResult
from graphdoor.auditing.scan import configuration, scan
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.progress import Step, listen, listener
from graphdoor.base.streams import stream
from graphdoor.data.load import load
from graphdoor.defenses.registry import DEFENSES
from graphdoor.detection.scan.search import search
from graphdoor.detection.screen import Screen
from graphdoor.evaluation.methods import ATTACKS
from graphdoor.evaluation.settings import AuditSettings
from graphdoor.evaluation.summary import verdict
from graphdoor.evaluation.trial import Setup, run_trial, trial_bytes
from graphdoor.evaluation.workers import affordable_jobs, run_all
from graphdoor.graph.graph import UNKNOWN, Graph, Role
from graphdoor.victims.base import Pipeline
from graphdoor.victims.prompt_tuning import PromptTuning
from graphdoor.victims.semi_supervised import SemiSupervised

Tried = TypeVar("Tried")
CHEAPEST_FIRST = ("feature", "sba", "percba", "gta", "ugba", "dpgba")
HOST_SHARES, KRAIT_RATES = (0.002, 0.005, 0.015, 0.04), (0.005, 0.02, 0.1)
TRIED_DEFENSES = ("shield", "prune", "rigbd", "od")
WORKS = ("backdoor", "evasion", "both")


class _OutOfTimeError(Exception):
    pass


def audit(
    data: Any,
    pipeline: Pipeline | None = None,
    *,
    minutes: float = 10,
    seed: int = 0,
    jobs: int | None = None,
    **reading: Any,
) -> AuditResult:
    """Scan the graph, then attack a copy of it at rising budgets, and try defences on what works.

    `pipeline` is by default `SemiSupervised()`. Whatever `minutes` leaves no time for is named.
    """
    settings = AuditSettings(minutes=minutes, seed=seed, jobs=jobs)
    deadline, graph, pipeline = (
        time.time() + 60 * minutes,
        load(data, **reading),
        pipeline or SemiSupervised(),
    )
    pipeline.check(
        (graph if graph.roles is not None else pipeline.split(graph, seed)).with_labels_hidden()
    )
    names = ("krait",) if isinstance(pipeline, PromptTuning) else CHEAPEST_FIRST
    tasks: dict[str, Any] = {"scan": partial(_scan, graph, seed, deadline)}
    spare = _attackable(graph, seed, needs_hosts=names != ("krait",))
    tasks |= {name: partial(_expose, name, pipeline, spare, seed, deadline) for name in names}
    outcomes = {}
    for name, outcome in run_all(tasks, jobs or affordable_jobs(trial_bytes(graph))):
        if isinstance(outcome, Exception):
            raise outcome
        outcomes[name] = outcome
    scanned, attacks = outcomes["scan"], [outcomes[name] for name in names]
    has_findings = (scanned and scanned.findings) or any(
        rates.verdict in WORKS for at in attacks for rates in at.budgets.values()
    )
    is_whole = (
        scanned and scanned.verdict == "none-found" and not any(at.left_out for at in attacks)
    )
    return AuditResult(
        config=configuration(graph, seed)
        | {"pipeline": pipeline.describe(), "minutes": settings.minutes},
        verdict="findings" if has_findings else "none-found" if is_whole else "inconclusive",
        scan=scanned,
        attacks=attacks,
    )


@contextmanager
def _until(deadline: float) -> Iterator[None]:
    """Leave the block at the first step of any long loop that ends after the deadline."""
    announce = listener()

    def check(step: Step) -> None:
        announce(step)
        if time.time() > deadline:
            raise _OutOfTimeError

    with suppress(_OutOfTimeError), listen(check):
        yield


def _in_time(methods: list[Tried], deadline: float) -> Iterator[Tried]:
    """The owner's own training announces no steps, so the time is also checked between trials."""
    for method in methods:
        if time.time() > deadline:
            raise _OutOfTimeError
        yield method


def _scan(graph: Graph, seed: int, deadline: float) -> ScanResult | None:
    with _until(deadline):
        return scan(graph, seed=seed)
    return None


def _attackable(graph: Graph, seed: int, *, needs_hosts: bool) -> Graph:
    """An owner's split may have no labelled test nodes, or no node for an attacker to add."""
    if graph.roles is None or np.all(graph.labels[graph.nodes(Role.TEST)] == UNKNOWN):
        return graph.replace(roles=None)
    if not needs_hosts:
        return graph
    lacking = int(HOST_SHARES[-1] * graph.num_nodes) + 1 - len(graph.nodes(Role.UNLABELLED))
    test, roles = stream(seed, "spare").permutation(graph.nodes(Role.TEST)), graph.roles.copy()
    roles[test[: np.clip(lacking, 0, len(test) // 2)]] = Role.UNLABELLED
    return graph.replace(roles=roles)


def _rising(name: str, graph: Graph) -> list[Attack]:
    if name == "krait":
        return [ATTACKS[name].pick({"mode": "all-to-one", "rate": at}) for at in KRAIT_RATES]
    counts = sorted({max(1, round(share * graph.num_nodes)) for share in HOST_SHARES})
    return [ATTACKS[name].pick({"hosts": count, "target": "largest"}) for count in counts]


def _expose(name: str, pipeline: Pipeline, graph: Graph, seed: int, deadline: float) -> Exposure:
    exposure, stage = Exposure(attack=name), "every budget"
    with _until(deadline):
        for attack in _in_time(ladder := _rising(name, graph), deadline):
            try:
                setup = Setup.make(attack, pipeline, graph, seed)
            except GraphdoorError as error:
                exposure.left_out.append(f"{stage}: {error}")
                return exposure
            planted = setup.plant()
            hosts, stage = len(planted.hosts), "larger budgets"
            exposure.budgets[hosts] = rates = _rates(setup, planted)
            # A weak evasion leaves room for a backdoor at a larger budget.
            may_grow = rates.verdict == "evasion" and rates.asr < 0.8 and attack is not ladder[-1]
            if rates.verdict in WORKS and not may_grow:
                exposure.smallest_budget, stage = hosts, "the scan and the defences"
                exposure.caught, stage = _is_caught(setup, planted), "further defences"
                for defense in _in_time([DEFENSES[at]() for at in TRIED_DEFENSES], deadline):
                    if not defense.objection(pipeline):
                        defended = Setup.make(attack, defense(pipeline), graph, seed)
                        exposure.defenses[defense.name] = _rates(defended, defended.plant())
                break
        if all(rates.verdict == "collapsed" for rates in exposure.budgets.values()):
            exposure.left_out.append("every budget: the pipeline does no better than chance")
        return exposure
    exposure.left_out.append(f"{stage}: out of time")
    return exposure


def _rates(setup: Setup, planted: Planted) -> Rates:
    row = run_trial(setup, planted)[0].model_dump()
    costs = {name: row[f"control_{name}"] for name in ("accuracy", "balanced_accuracy")}
    return Rates.model_validate(row | costs | {"verdict": verdict([row])})


def _is_caught(setup: Setup, planted: Planted) -> bool:
    if planted.tampers:
        screen, tokens = Screen(planted.model, planted.graph), planted.tampers[0].attachment
        return bool(screen.flags(planted.graph, setup.attacked, tokens).mean() > 0.5)
    findings = search(planted.graph, setup.seed).findings
    return any(np.isin(planted.hosts, one.group.hosts).mean() > 0.5 for one in findings)
