"""The costly half of a scan: training with and without a group, and trying its trigger on both."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from graphdoor.attacks.base import Trigger
from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.base.streams import stream
from graphdoor.graph.graph import UNKNOWN, Graph, Role
from graphdoor.graph.splits import shuffled_classes
from graphdoor.victims.full_batch.victim import SemiSupervised
from graphdoor.victims.model import Model

LEARNER = SemiSupervised()
HELD_OUT, MOST_PROBES, ROW_LENGTH = 0.15, 200, 4.0


class Effect(BaseModel, frozen=True):
    """What a recovered trigger does to other nodes. Rates are fractions."""

    attacked: int
    asr: float
    """On a model that was trained on the graph as it is."""
    control_asr: float
    """On one that was trained without the suspects."""
    clean_rate: float
    """The first model on the same nodes, without the trigger."""

    @property
    def lift(self) -> float:
        return self.asr - self.control_asr


@dataclass(frozen=True)
class Fitted:
    model: Model
    graph: Graph
    probabilities: Floats

    @property
    def predicted(self) -> Ints:
        return np.asarray(self.probabilities.argmax(axis=1))


class Bench:
    """It holds some labels out of training, and tries triggers on those and unlabelled nodes."""

    def __init__(self, graph: Graph, seed: int, supplied: Model | None = None) -> None:
        """A `supplied` model takes the place of the one that is trained on the whole graph."""
        roles = np.where(graph.labels == UNKNOWN, Role.UNLABELLED, Role.TRAIN)
        if graph.roles is not None and self.can_fit(graph):
            roles[(roles == Role.TRAIN) & (graph.roles != Role.TRAIN)] = Role.VALIDATION
        if Role.VALIDATION not in roles:
            for members in shuffled_classes(graph.labels, stream(seed, "held out")):
                roles[members[: int(HELD_OUT * len(members))]] = Role.VALIDATION
        self._supplied = supplied
        # With rows of a usual length, one short schedule suits features in any units.
        lengths = graph.row_lengths
        factor = ROW_LENGTH / np.median(lengths[lengths > 0]) if lengths.any() else 1
        self._columns = replace(graph.schema, scale=graph.schema.scale * np.float32(factor))
        self.graph, self.seed = graph.replace(roles=roles), seed

    @cached_property
    def suspect(self) -> Fitted:
        if self._supplied is None:
            return self.fit(self.graph)
        every = np.arange(self.graph.num_nodes)
        return Fitted(self._supplied, self.graph, self._supplied.predict(self.graph, every))

    def fit(self, graph: Graph, learner: SemiSupervised = LEARNER) -> Fitted:
        model = learner.fit(graph.replace(columns=self._columns), self.seed)
        return Fitted(model, graph, self._predict(model, graph, np.arange(graph.num_nodes)))

    def can_fit(self, graph: Graph) -> bool:
        return len(np.setdiff1d(graph.labels[graph.nodes(Role.TRAIN)], UNKNOWN)) > 1

    def accuracy(self, fitted: Fitted, without: Ints) -> float | None:
        held = np.setdiff1d(self.graph.nodes(Role.VALIDATION), without)
        return (
            float(np.mean(fitted.predicted[held] == self.graph.labels[held])) if len(held) else None
        )

    def without_edges(self, graph: Graph) -> Fitted:
        """A model that goes by each node's own features."""
        return self.fit(graph.isolate(np.arange(graph.num_nodes)), LEARNER.replace(epochs=0))

    def pull(self, trigger: Trigger, nodes: Ints, control: Fitted) -> int:
        """The class that training with `nodes` adds most to, under the trigger."""
        probes = self._probes(np.ones(self.graph.num_nodes, bool), nodes)
        shown = trigger(control.graph, probes).graph
        taught, untaught = (
            self._predict(at.model, shown, probes) for at in (self.suspect, control)
        )
        return int((taught - untaught).sum(axis=0).argmax())

    def effect(self, trigger: Trigger, target: int, nodes: Ints, control: Fitted) -> Effect | None:
        """`None` if the control takes every other node for the target anyway."""
        believed = np.where(self.graph.labels == UNKNOWN, control.predicted, self.graph.labels)
        probes = self._probes(believed != target, nodes)
        if len(probes) == 0:
            return None
        shown = trigger(control.graph, probes).graph
        asr, control_asr, clean_rate = (
            float(np.mean(self._predict(model, graph, probes).argmax(axis=1) == target))
            for model, graph in (
                (self.suspect.model, shown),
                (control.model, shown),
                (self.suspect.model, control.graph),
            )
        )
        return Effect(attacked=len(probes), asr=asr, control_asr=control_asr, clean_rate=clean_rate)

    def _probes(self, allowed: Mask, without: Ints) -> Ints:
        pool = np.setdiff1d(self.graph.nodes(Role.UNLABELLED, Role.VALIDATION), without)
        return np.sort(stream(self.seed, "probes").permutation(pool[allowed[pool]])[:MOST_PROBES])

    def _predict(self, model: Model, graph: Graph, nodes: Ints) -> Floats:
        scaled = graph if model is self._supplied else graph.replace(columns=self._columns)
        return model.predict(scaled, nodes)
