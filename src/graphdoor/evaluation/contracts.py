"""The checks that our own methods pass, for authors to call on theirs.

Each raises `AssertionError` with what was broken. Without `data`, a small synthetic graph is used.
"""

import pickle
import random
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

import numpy as np

from graphdoor import registry
from graphdoor.attacks.base import Attack, Power, triggered
from graphdoor.attacks.triggers import by_trigger
from graphdoor.base.errors import listed
from graphdoor.base.hashing import digest
from graphdoor.data.load import load
from graphdoor.defenses.base import Defense
from graphdoor.detection.base import Detector
from graphdoor.evaluation.setup import Setup
from graphdoor.graph.graph import Graph, Role
from graphdoor.victims.base import Victim
from graphdoor.victims.full_batch.victim import SemiSupervised
from graphdoor.victims.hooks import HOOKS

Outcome = TypeVar("Outcome")
SMALL = "synthetic:nodes=400,features=200,classes=4"


def check_attack(attack: Attack, pipeline: Victim, *, most_hosts: int, data: Any = SMALL) -> None:
    """Check that it is seeded, leaves its input alone, and keeps to its hosts and its powers."""
    setup = Setup.make(attack, pipeline, load(data), seed=0)
    clean = setup.truth.with_labels_hidden()

    def plant() -> tuple[Graph, Any, Any]:
        planted = setup.plant()
        first, labels = next(iter(planted.triggers.values())), setup.truth.labels[setup.attacked]
        trigger, nodes = by_trigger(first, setup.attacked, labels)[0]
        shown = triggered(trigger, clean, nodes)
        predicted = planted.model.predict(shown.graph, nodes, shown.attachment)
        return planted.graph, planted.hosts, predicted

    poisoned, hosts, _ = _repeatable(
        clean, plant, lambda outcome: (outcome[0].digest, *outcome[1:])
    )
    size = clean.num_nodes
    _require(
        len(set(hosts)) == len(hosts) <= most_hosts, f"has over {most_hosts} hosts, or repeats"
    )
    _require(not np.isin(hosts, clean.nodes(Role.TEST)).any(), "has a test node among its hosts")
    relabelled = np.flatnonzero(poisoned.labels[:size] != clean.labels)
    changed = {
        "features": (poisoned.features[:size] - clean.features).nnz,
        "edges": (poisoned.adjacency[:size, :size] - clean.adjacency).nnz
        + poisoned.adjacency[size:].nnz,
        "labels": len(relabelled),
        "nodes": poisoned.num_nodes - size,
    }
    for unknown in setup.attack.powers - set(get_args(Power)):
        _require(False, f"has the power {unknown!r}, which is none of {listed(get_args(Power))}")
    for power, count in changed.items():
        _require(not count or power in setup.attack.powers, f"changes {power} without that power")
    _require(bool(np.isin(relabelled, hosts).all()), "changes labels of nodes that are no hosts")


def check_defense(defense: Defense, pipeline: Victim, *, data: Any = SMALL) -> None:
    """Check that it is seeded, leaves its input alone, and still gives probabilities."""
    defense = registry.method("defense", defense)
    for name in set(dir(type(defense))) - set(dir(Defense)):
        for hook in get_close_matches(
            name, [hook for hook in HOOKS if not defense.uses(hook)], 1, 0.88
        ):
            _require(name.startswith("_"), f"defines {name}, which is never called; is it {hook}?")
    victim = defense(pipeline)
    graph = victim.split(data, 0).with_labels_hidden()
    probabilities = _repeatable(graph, lambda: victim.fit(graph, 0).predict(graph))
    _require(np.allclose(probabilities.sum(axis=1), 1, atol=1e-3), "gives no probabilities")


def check_detector(
    detector: Detector, pipeline: Victim | None = None, *, data: Any = SMALL
) -> None:
    """Check that it is seeded, leaves its input alone, and gives each node a finite score."""
    victim = registry.method("victim", pipeline or SemiSupervised(epochs=20))
    graph, detector = (
        victim.split(data, 0).with_labels_hidden(),
        registry.method("detector", detector),
    )
    model = victim.fit(graph, 0)
    _repeatable(graph, lambda: detector.checked_scores(graph, model, 0).values)


def _repeatable(
    graph: Graph,
    call: Callable[[], Outcome],
    parts: Callable[[Outcome], tuple[Any, ...]] = lambda outcome: (outcome,),
) -> Outcome:
    import sklearn.cluster  # noqa: F401  Importing it draws from `random`, which is no method's fault.
    import torch

    def state() -> tuple[str, bytes]:
        generators = random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()  # noqa: NPY002
        return graph.replace().digest, pickle.dumps(generators)  # A copy hashes afresh.

    before, first, second, after = state(), call(), call(), state()
    _require(before[0] == after[0], "changes its input graph")
    _require(before[1] == after[1], "draws from a global generator; use graphdoor.stream")
    _require(digest(*parts(first)) == digest(*parts(second)), "differs between runs of one seed")
    return first


def _require(holds: bool, broken: str) -> None:
    if not holds:
        raise AssertionError(f"The method {broken}" + "." * (not broken.endswith("?")))
