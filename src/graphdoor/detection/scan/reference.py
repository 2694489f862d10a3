"""Reference models, trained with and without the suspects, on which a trigger is tried."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel
from scipy.sparse import csr_array, hstack

from graphdoor.base.arrays import Ints
from graphdoor.base.streams import stream
from graphdoor.detection.scan.groups import NOBODY
from graphdoor.detection.scan.rules.base import Rule
from graphdoor.detection.scan.space import Space
from graphdoor.graph.graph import UNKNOWN, Graph, Role
from graphdoor.graph.splits import shuffled_classes
from graphdoor.victims.full_batch.victim import SemiSupervised
from graphdoor.victims.model import Model

LEARNER = SemiSupervised(model="sage", class_weights=True)
HELD_OUT, MOST_PROBES, MOST_ASKED, ROW_LENGTH = 0.15, 200, 4000, 4.0
MOST_TRAINED, MOST_CELLS = 25_000, 1.5e6
"""A larger graph is sampled for training."""
LARGE = 0.2
"""A rise in a rate."""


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

    @property
    def sways(self) -> bool:
        """Whether the trigger moves nodes to the target, with or without the poison's help."""
        return self._is_large(self.asr - self.clean_rate)

    @property
    def is_taught(self) -> bool:
        """Whether it does so far more on the model that was trained with the suspects."""
        return self.sways and self._is_large(self.lift)

    def _is_large(self, rise: float) -> bool:
        """And at least two standard errors, however few nodes it was counted on."""
        return bool(rise >= max(LARGE, np.sqrt(2 / self.attacked)))


@dataclass(frozen=True, eq=False)
class ReferenceModels:
    """They hold some labels out of training, and try triggers on those and on unlabelled nodes."""

    space: Space
    cleaned: Graph
    """The graph without the suspects."""
    suspects: Ints
    seed: int
    supplied: Model | None = None
    """It takes the place of the model that is trained on the graph as it is."""

    @cached_property
    def suspect(self) -> Model:
        return self.supplied or self._fit(self.space.graph)

    @cached_property
    def control(self) -> Model:
        return self._fit(self.cleaned) if len(self.suspects) or self.supplied else self.suspect

    @property
    def has_control(self) -> bool:
        return bool(np.count_nonzero(self.cleaned.class_sizes) > 1)

    def accuracies(self) -> tuple[float, float] | tuple[None, None]:
        """On the held-out labels: with the suspects, and without them."""
        if len(held := self._held_out) == 0 or not self.has_control:
            return None, None
        held = held[:: len(held) // MOST_ASKED + 1]
        before = self.predict(self.suspect, self.space.graph, held)
        after = self.predict(self.control, self.cleaned, held)
        labels = self.cleaned.labels[held]
        return float(np.mean(before == labels)), float(np.mean(after == labels))

    def class_of(self, nodes: Ints) -> int:
        """What the model that was trained with these nodes mostly takes them for."""
        return int(np.bincount(self.predict(self.suspect, self.space.graph, nodes)).argmax())

    def effect(self, rule: Rule, target: int) -> Effect | None:
        """`None` if the trigger cannot be put on other nodes, or all of them are the target."""
        if not self.has_control:
            return None
        probes = np.flatnonzero((self._believed != target) & (self._believed != UNKNOWN))
        probes = np.sort(stream(self.seed, "probes").permutation(probes)[:MOST_PROBES])
        if len(probes) == 0 or (shown := rule.planted(self.cleaned, probes)) is None:
            return None
        trials = (self.suspect, shown), (self.control, shown), (self.suspect, self.cleaned)
        asr, control_asr, clean_rate = (
            float(np.mean(self.predict(model, graph, probes) == target)) for model, graph in trials
        )
        return Effect(attacked=len(probes), asr=asr, control_asr=control_asr, clean_rate=clean_rate)

    def predict(self, model: Model, graph: Graph, nodes: Ints) -> Ints:
        if model is self.supplied:
            return np.asarray(model.predict(graph, nodes).argmax(axis=1))
        heard = nodes
        for _ in range(LEARNER.layers):
            heard = np.union1d(heard, graph.adjacency[heard].indices)
        shown = self._part(graph, heard, graph.labels[heard])
        return np.asarray(model.predict(shown, heard.searchsorted(nodes)).argmax(axis=1))

    @cached_property
    def _held_out(self) -> Ints:
        by_class = shuffled_classes(self.cleaned.labels, stream(self.seed, "held out"))
        return np.concatenate(
            [NOBODY, *(nodes[: int(HELD_OUT * len(nodes))] for nodes in by_class)]
        )

    @cached_property
    def _believed(self) -> Ints:
        """The class of each node that no model was trained on, and that is no suspect; else -1."""
        believed = np.full(self.cleaned.num_nodes, UNKNOWN)
        unlabelled = np.setdiff1d(np.flatnonzero(self.cleaned.labels == UNKNOWN), self.suspects)
        if len(unlabelled := stream(self.seed, "believed").permutation(unlabelled)[:MOST_ASKED]):
            believed[unlabelled] = self.predict(self.control, self.cleaned, unlabelled)
        believed[self._held_out] = self.cleaned.labels[self._held_out]
        return believed

    def _fit(self, graph: Graph) -> Model:
        labels = graph.labels.copy()
        labels[self._held_out] = UNKNOWN
        # The suspects come first, then their neighbours, then labelled nodes.
        rank = stream(self.seed, "trained").random(graph.num_nodes) - (labels != UNKNOWN) / 2
        rank[self.space.graph.adjacency[self.suspects].indices] -= 1
        rank[self.suspects] -= 2
        affordable = MOST_CELLS * graph.num_nodes / max(self.space.graph.features.nnz, 1)
        kept = np.sort(np.argsort(rank)[: int(np.clip(affordable, MOST_ASKED, MOST_TRAINED))])
        return LEARNER.fit(self._part(graph, kept, labels[kept]), self.seed)

    def _part(self, graph: Graph, nodes: Ints, labels: Ints) -> Graph:
        """These nodes with rows of a usual length, so that one schedule suits any units."""
        dense = self.space.standardised(graph.features[nodes])
        parts = [csr_array(dense * min(1, ROW_LENGTH / (dense.shape[1] + 1) ** 0.5))]
        if len(self._word_columns):
            parts.append(graph.scaled_features[nodes][:, self._word_columns] * self._word_factor)
        return Graph.from_edges(
            graph.adjacency[nodes][:, nodes],
            hstack(parts, "csr", np.float32),
            labels,
            class_names=graph.class_names,
            roles=np.where(labels == UNKNOWN, Role.UNLABELLED, Role.TRAIN),
        )

    @cached_property
    def _word_columns(self) -> Ints:
        return np.delete(np.arange(self.cleaned.num_features), self.space.dense_columns)

    @cached_property
    def _word_factor(self) -> float:
        rows = self.space.graph.scaled_features[self.space.sample][:, self._word_columns]
        lengths = np.sqrt((rows * rows).sum(axis=1))
        return float(ROW_LENGTH / np.median(lengths[lengths > 0])) if lengths.any() else 1.0
