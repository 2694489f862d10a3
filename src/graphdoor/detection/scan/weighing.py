"""The evidence for one group."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.detection.scan.clues import Clues
from graphdoor.detection.scan.evidence import disguise_terms, likely_hosts, override_terms
from graphdoor.detection.scan.groups import Group
from graphdoor.detection.scan.judges import View
from graphdoor.detection.scan.witnesses import alike, copies, linked, witness_weights
from graphdoor.graph.graph import UNKNOWN, Graph

MOST_SURPRISE = 150.0
"""On one carrier, so that a few very odd rows do not outweigh many odd ones."""
STAMPED = 12.0
"""From this surprise on, a pattern says nothing about its carriers' true class."""
BLIND: dict[str, View] = {"feature trigger": "neighbours", "flipped labels": "both"}
"""The view that a kind of trigger cannot sway. For the other kinds it is a node's own columns."""


@dataclass(frozen=True, eq=False)
class Weighing:
    """Its steps differ much in cost, so the search takes the dear ones only if it has to."""

    clues: Clues
    group: Group

    @cached_property
    def rows(self) -> Ints:
        """The labelled carriers' places among the known nodes."""
        return self.clues.judges.position[self.group.labelled(self.clues.graph)]

    @cached_property
    def target(self) -> int:
        """The carriers' commonest label."""
        return int(np.bincount(self.clues.labels[self.rows], minlength=1).argmax())

    @cached_property
    def is_target(self) -> Mask:
        return np.asarray(self.clues.labels[self.rows] == self.target)

    @cached_property
    def prior(self) -> float:
        """The target's share of the other labels."""
        labels = self.clues.labels
        members = np.count_nonzero(labels == self.target) - np.count_nonzero(self.is_target)
        return float((members + 1) / (len(labels) - len(self.rows) + 2))

    @property
    def agreement(self) -> float:
        """In nats, that the carriers' labels are the same more often than any nodes' would be."""
        return float(override_terms(self.is_target, np.full(len(self.rows), self.prior)).sum())

    @property
    def sharpness(self) -> float:
        """Between rules of about the same evidence, this favours the more exact."""
        return 2 * min(self.group.surprise, STAMPED)

    def promise(self, *, weighted: bool) -> float:
        """A quick guess at its rank by `label_evidence`, from the out-of-fold judges."""
        views: tuple[View, View] = BLIND.get(self.group.kind, "own"), "both"
        chances = (self.clues.judges.out_of_fold(view)[self.rows, self.target] for view in views)
        weights = self._label_weights if weighted else np.ones(len(self.rows))
        prior = float(np.mean(self.clues.labels == self.target))  # These judges saw the carriers.
        guess = max(self._evidence(each, each, weights, prior) for each in chances)
        # These judges may have learnt the trigger, so a large group is not punished for its size.
        return guess + self.sharpness if guess > 0 else guess / len(self.rows)

    def label_evidence(self, enough: float) -> float:
        """By the less impressed of two judges that are trained without the group.

        The second is not asked if the first gives less than `enough`.
        """
        if self.clues.is_redrawn:  # The labels came from this judge, so none knows better.
            chances = self.clues.judges.out_of_fold()[self.rows, self.target]
            return self._evidence(chances, chances, self._label_weights, self.prior)
        as_is, otherwise = self._by_linear
        evidence = self._evidence(as_is, otherwise, self._label_weights, self.prior)
        if evidence < enough:
            return evidence
        by_trees = self.clues.judges.trees(self._nodes, self.target, self._graph)
        if by_trees is None:
            return evidence
        return min(evidence, self._evidence(by_trees, otherwise, self._label_weights, self.prior))

    def disguised(self) -> Ints:
        """The carriers with the target label, less those that met the rule by chance."""
        chances = self._by_linear[1][self.is_target]
        return self._nodes[self.is_target][likely_hosts(chances, self.prior)]

    def pattern_evidence(self, usual: float) -> float:
        """The carriers' surprise beyond the `usual`, for each witness but the first.

        It is 0 if their labels differ, since the pattern then decides nothing.
        """
        if self.group.surprise <= usual or self.agreement < 0:
            return 0.0
        witnesses = witness_weights(self.clues.space, self.group, linked, copies).sum()
        return float((min(self.group.surprise, MOST_SURPRISE) - usual) * max(witnesses - 1, 0))

    @property
    def _nodes(self) -> Ints:
        return self.clues.known[self.rows]

    @property
    def _graph(self) -> Graph:
        """What the judges see: no injected rows, and no carrier's label to vouch for another's."""
        graph, injected = self.clues.graph, self.group.injected
        return (graph.isolate(injected) if len(injected) else graph).with_labels(
            self._nodes, UNKNOWN
        )

    @cached_property
    def _by_linear(self) -> list[Floats]:
        """The target's chances: for the carriers as they are, and without any stamp."""
        rows = otherwise = self.clues.graph.features[self._nodes]
        if self.group.rule and self.group.surprise >= STAMPED:
            otherwise = self.group.rule.erased_rows(rows)
        return self.clues.judges.linear(self._nodes, self.target, self._graph, (rows, otherwise))

    @cached_property
    def _label_weights(self) -> Floats:
        weights = witness_weights(self.clues.space, self.group, linked, alike)
        return weights[np.searchsorted(self.group.carriers, self._nodes)]

    def _evidence(self, as_is: Floats, otherwise: Floats, weights: Floats, prior: float) -> float:
        """The rule must override a judge, on nodes that otherwise look like other classes."""
        overridden = weights @ override_terms(self.is_target, as_is)
        disguised = weights[self.is_target] @ disguise_terms(otherwise[self.is_target], prior)
        # The search has chosen for the first part; the second only tells poison from honest rules.
        return float(min(overridden - self.group.cost, disguised - self.group.cost / 2))
