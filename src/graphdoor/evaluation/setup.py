"""All that is fixed about a trial before any training, and the checks of what an attack did."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphdoor import registry
from graphdoor.attacks.base import Attack, Planted
from graphdoor.attacks.classes import Classes
from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError, checked_seed, expect
from graphdoor.base.streams import stream
from graphdoor.detection.base import Detector
from graphdoor.evaluation.blindfold import blindfolded
from graphdoor.graph.checks import as_vector, row_numbers, whole_numbers
from graphdoor.graph.graph import UNKNOWN, Graph, Role
from graphdoor.graph.splits import SMALLEST_CLASS, shuffled_classes, with_spare_nodes
from graphdoor.victims.base import Victim
from graphdoor.victims.model import Model

PLAIN_INPUTS = ("clean", "untriggered")
"""What results call the inputs without a trigger."""


@dataclass(frozen=True)
class Setup:
    """A seed's split, targets and evaluation examples. Making one checks all settings."""

    attack: Attack
    pipeline: Victim
    seed: int
    truth: Graph
    """The split graph with every label, which no method is given."""
    targets: Ints
    tested: Ints
    attacked: Ints
    detectors: tuple[Detector, ...] = ()

    @classmethod
    def make(
        cls,
        attack: Any,
        pipeline: Any,
        graph: Graph,
        seed: int,
        evaluate_on: str = "test",
        detectors: Iterable[Any] = (),
    ) -> "Setup":
        """Check the settings and make the split. Methods may be given by name or class."""
        attack, victim = registry.method("attack", attack), registry.method("victim", pipeline)
        if missing := victim.lacks(sorted(attack.requires)):
            raise GraphdoorError(f"{attack.name} cannot attack {missing}")
        truth = _split(attack, victim, graph, checked_seed(seed))
        visible = truth.with_labels_hidden()
        victim.check(visible)
        targets = as_vector("targets", attack.targets(Classes.of(truth)), truth.num_classes)
        targets = whole_numbers("targets", targets, 0, truth.num_classes)
        attack.check(visible, victim, targets)
        tested, attacked = _evaluated(attack, victim, truth, targets, seed, evaluate_on)
        return cls(
            attack,
            victim,
            seed,
            truth,
            targets,
            tested,
            attacked,
            _checked_detectors(detectors, victim),
        )

    @property
    def blind_victim(self) -> Victim:
        """The victim, blindfolded so that it cannot tell which nodes an attack added."""
        return blindfolded(self.pipeline, self.truth.num_nodes, self.seed)

    def plant(self, victim: Victim | None = None) -> Planted:
        """Run the attack on the blind victim, or on another."""
        clean = self.truth.with_labels_hidden()
        planted = self.attack.plant(clean, victim or self.blind_victim, self.targets, self.seed)
        return _checked(planted, clean)

    def describe(self) -> dict[str, Any]:
        names, sizes = self.truth.class_names, self.truth.class_sizes
        return {
            "attack": self.attack.describe(),
            "pipeline": self.pipeline.describe(),
            "detectors": [detector.describe() for detector in self.detectors],
            "targets": {
                names[old]: names[new] for old, new in enumerate(self.targets) if old != new
            },
            "too_small": [names[label] for label in np.flatnonzero(sizes < SMALLEST_CLASS)],
            "powers": sorted(self.attack.powers),
            "split": self.truth.role_sizes(),
        }


def _split(attack: Attack, victim: Victim, graph: Graph, seed: int) -> Graph:
    """Return the victim's split or the graph's own, in which test nodes may stand in as hosts."""
    if graph.roles is None:
        graph = victim.split(graph, seed)
        if not victim.split_protocol.uses_every_label:
            return graph
    graph.check_two_classes()
    for name in victim.SPLIT_SETTINGS:
        if getattr(victim, name) != type(victim).model_fields[name].default:
            raise GraphdoorError(f"The graph has its own split; drop that, or drop {name}.")
    return with_spare_nodes(graph, attack.unlabelled_hosts(graph), stream(seed, "spare"))


def _evaluated(
    attack: Attack, victim: Victim, truth: Graph, targets: Ints, seed: int, evaluate_on: str
) -> tuple[Ints, Ints]:
    """Return the examples that measure accuracy, and those that get the trigger."""
    task = victim.task
    attacked = tested = task.examples(truth, Role[evaluate_on.upper()])
    if len(tested) == 0:
        raise GraphdoorError(
            f"No {evaluate_on} {task.example} has a label, so nothing can be measured; label some, "
            "or drop the graph's own split."
        )
    if halves := victim.split_protocol.halves(truth, tested):
        tested, attacked = halves
    elif attack.halves_test_set:
        chosen = np.zeros(len(tested), bool)
        for members in shuffled_classes(task.labels(truth, tested), stream(seed, "attacked")):
            chosen[members[: len(members) // 2]] = True
        attacked, tested = tested[chosen], tested[~chosen]
    labels = task.labels(truth, attacked)
    attacked = attacked[targets[labels] != labels]
    if len(attacked) == 0 or len(np.unique(task.labels(truth, tested))) < 2:
        raise GraphdoorError(
            f"The {evaluate_on} set has too few labelled {task.example}s of the victim and the "
            "other classes; choose a larger victim class, or label more."
        )
    return tested, attacked


def _checked_detectors(given: Iterable[Any], victim: Victim) -> tuple[Detector, ...]:
    listed = given if isinstance(given, list | tuple) else [given]
    detectors = tuple(registry.method("detector", detector) for detector in listed)
    if len({detector.name for detector in detectors}) < len(detectors):
        raise GraphdoorError("A detector is there twice; compare its settings in a sweep.")
    for detector in detectors:
        victim.require(detector.name, *sorted(detector.requires))
    return detectors


def _checked(returned: object, clean: Graph) -> Planted:
    planted = expect(returned, Planted, "result of plant", "return a gd.Planted")
    expect(planted.model, Model, "planted model", "give what the victim's fit returned")
    graph = expect(planted.graph, Graph, "planted graph", "give the poisoned graph")
    triggers = planted.triggers
    expect(triggers, dict, "triggers", 'give them as {"trigger": trigger}')
    if not triggers or not all(map(callable, triggers.values())):
        raise GraphdoorError("The attack has no trigger; give a function of (graph, nodes).")
    if taken := triggers.keys() & set(PLAIN_INPUTS):
        raise GraphdoorError(f"{min(taken)!r} names the inputs without a trigger; rename yours.")
    if graph.num_nodes < clean.num_nodes:
        raise GraphdoorError("The attack drops nodes; isolate them instead.")
    before = np.pad(clean.labels, (0, graph.num_nodes - clean.num_nodes), constant_values=UNKNOWN)
    relabelled = np.flatnonzero((graph.labels != before) & (graph.labels != UNKNOWN))
    if unused := len(np.setdiff1d(relabelled, graph.nodes(Role.TRAIN, Role.VALIDATION))):
        raise GraphdoorError(
            f"The attack labels {unused:,} nodes that are never trained on; use "
            "graph.with_labels(nodes, label), which makes them training nodes."
        )
    return replace(planted, hosts=row_numbers(planted.hosts, graph.num_nodes))
