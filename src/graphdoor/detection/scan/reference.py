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
HELD_OUT, MOST_PROBES, MOST_TRAINED, ROW_LENGTH = 0.15, 200, 25_000, 4.0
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
        shown = graph if model is self.supplied else self._standardised(graph)
        return np.asarray(model.predict(shown, nodes).argmax(axis=1))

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
        if len(unlabelled):
            believed[unlabelled] = self.predict(self.control, self.cleaned, unlabelled)
        believed[self._held_out] = self.cleaned.labels[self._held_out]
        return believed

    def _fit(self, graph: Graph) -> Model:
        labels = graph.labels.copy()
        labels[self._held_out] = UNKNOWN
        kept = np.arange(graph.num_nodes)
        if graph.num_nodes > MOST_TRAINED:  # The suspects, their neighbours, then labelled nodes.
            rank = stream(self.seed, "trained").random(len(kept)) - (labels != UNKNOWN) / 2
            rank[self.space.graph.adjacency[self.suspects].indices] -= 1
            rank[self.suspects] -= 2
            kept = np.sort(np.argsort(rank)[:MOST_TRAINED])
        part = Graph.from_edges(
            graph.adjacency[kept][:, kept],
            self._standardised(graph).features[kept],
            labels[kept],
            class_names=graph.class_names,
            roles=np.where(labels[kept] == UNKNOWN, Role.UNLABELLED, Role.TRAIN),
        )
        return LEARNER.fit(part, self.seed)

    def _standardised(self, graph: Graph) -> Graph:
        """With rows of a usual length, one short schedule suits features in any units."""
        dense, words = self.space.dense_columns, self._word_columns
        parts = [
            csr_array(
                self.space.standardised(graph.features)
                * min(1, ROW_LENGTH / np.sqrt(len(dense) + 1))
            )
        ]
        if len(words):
            parts.append(graph.scaled_features[:, words] * self._word_factor)
        features = csr_array(hstack(parts, "csr", np.float32)) if len(words) else parts[0]
        return graph.replace(features=features, columns=None, normalise_rows=False)

    @cached_property
    def _word_columns(self) -> Ints:
        return np.delete(np.arange(self.cleaned.num_features), self.space.dense_columns)

    @cached_property
    def _word_factor(self) -> float:
        rows = self.space.graph.scaled_features[self.space.sample][:, self._word_columns]
        lengths = np.sqrt((rows * rows).sum(axis=1))
        return float(ROW_LENGTH / np.median(lengths[lengths > 0])) if lengths.any() else 1.0
