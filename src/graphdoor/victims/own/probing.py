"""Checking that a predictor's answers follow what it is shown.

One that ignores its input, or that is overwritten by the next training, makes a working backdoor
look like no effect.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, softmax

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph

MOVED_SHARE = 0.02
"""The share of nodes whose features are swapped, to see which other predictions change."""
CLEARLY = 10
"""The factor by which a change must exceed its baseline to count."""


class Probe:
    """Tries a predictor on its training graph, and remembers what it answered."""

    def __init__(self, scores: Callable[[Graph], Floats], graph: Graph) -> None:
        self._scores, self._graph, self._first = scores, graph, scores(graph)
        # Sampling with a generator of its own, or a GPU's sums, can make two calls differ.
        self._noise = float(_distances(self._first, scores(graph)).mean())
        self._is_bounded = bool(self._first.min() >= 0 and self._first.max() <= 1 + 1e-6)
        self._check_inputs_are_used()

    def as_probabilities(self, scores: Floats) -> Floats:
        """Convert probabilities, logits or one score for two classes."""
        if scores.shape[1] == 1:
            second = scores.clip(0, 1) if self._is_bounded else expit(scores)
            return np.hstack([1 - second, second])
        if self._is_bounded and scores.min() >= 0:
            sums = scores.sum(axis=1, keepdims=True)
            shares: Floats = np.where(sums > 0, scores / sums.clip(min=1e-30), 1 / scores.shape[1])
            return shares
        return np.asarray(softmax(scores, axis=1))

    def check_unchanged(self) -> None:
        """Refuse a predictor whose answers on its training graph have changed since."""
        moved = _distances(self._first, self._scores(self._graph)).mean()
        if moved > 2 * self._noise + 1e-6:
            raise GraphdoorError(
                "Training the control has changed the poisoned model's answers, so your pipeline "
                "reuses one module; build a new one inside the function."
            )

    def _check_inputs_are_used(self) -> None:
        graph, all_nodes = self._graph, np.arange(self._graph.num_nodes)
        if self._is_same(self._first, self._scores(_with_other_features(graph, all_nodes))):
            raise GraphdoorError(
                "The predictor's answers do not depend on the features that it is given; compute "
                "them from its argument's x, and set cached=False in any layer."
            )
        if graph.num_edges and self._uses_old_edges():
            raise GraphdoorError(
                "The predictor uses the training graph's edges, not those that it is given; use "
                "its argument's edge_index, and set cached=False in any layer."
            )

    def _uses_old_edges(self) -> bool:
        """Whether, with no edge shown, a change to some nodes still reaches their old neighbours.

        A model that uses no edges at all passes, and so does one that mixes all nodes alike.
        """
        graph, all_nodes = self._graph, np.arange(self._graph.num_nodes)
        linked = stream(0, "probe").permutation(np.flatnonzero(graph.degrees))
        count = MOVED_SHARE * graph.num_nodes / max(1, graph.degrees.mean())
        moved = linked[: max(1, int(count))]
        near = np.setdiff1d(graph.adjacency[moved].indices, moved)
        far = np.setdiff1d(all_nodes, np.union1d(near, moved))
        edgeless = graph.isolate(all_nodes)
        try:
            change = _distances(
                self._scores(edgeless), self._scores(_with_other_features(edgeless, moved))
            )
        except GraphdoorError:
            return False  # It fails without edges, so it does read those that it is given.
        if len(near) == 0 or len(far) == 0:
            return False
        baseline = max(float(np.quantile(change[far], 0.25)), self._noise, 1e-7)
        return bool(
            change[near].mean() > CLEARLY * baseline and np.mean(change[near] > baseline) > 0.5
        )

    def _is_same(self, first: Floats, second: Floats) -> bool:
        return bool(_distances(first, second).mean() <= 1.1 * self._noise)


def _with_other_features(graph: Graph, nodes: Ints) -> Graph:
    """Give `nodes` the rows of random other nodes, since a model may refuse unseen values."""
    donors = stream(0, "donors").integers(graph.num_nodes, size=len(nodes))
    if (graph.features[donors] - graph.features[nodes]).nnz:
        return graph.with_features(nodes, graph.features[donors])
    return graph.with_features(nodes, graph.features[nodes].toarray() + 1)


def _distances(first: Floats, second: Floats) -> Floats:
    """Return each node's largest change in score. Minus infinity counts as a very low logit."""
    return np.asarray(abs(first.clip(min=-1e4) - second.clip(min=-1e4)).max(axis=1))
