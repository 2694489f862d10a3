"""Simple classifiers that say what a node's label should be, without having seen it."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from scipy.special import softmax

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.detection.scan.space import Space
from graphdoor.graph.graph import UNKNOWN, Graph, Sparse

View = Literal["own", "neighbours", "both"]
FOLDS, MOST_FITTED, MOST_VOTED = 3, 8000, 32
FEWEST_FOR_TREES = 500
"""With fewer labels, trees know less than a linear model."""
ABSENT = -30.0
"""The logit of a class that a judge has seen no example of."""


class Judges:
    """They look at a node's own columns, at its neighbours' columns and labels, or at both.

    Every array of probabilities has a row for each of `known`, the labelled nodes.
    """

    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self.graph = graph = space.graph
        self.known = np.flatnonzero(graph.labels != UNKNOWN)
        self.labels = graph.labels[self.known]
        self._compact, self.rows = space.compact, space.compact(graph.features)
        self._order = rng.permutation(len(self.known))
        self._rank = np.argsort(self._order)
        self._inputs = np.hstack([self.rows[self.known] / 4, self._surroundings(graph, self.known)])
        self._out_of_fold: dict[View, tuple[Floats, float]] = {}

    def out_of_fold(self, view: View = "both") -> Floats:
        """Each node's class probabilities, from a linear judge that was trained on other nodes."""
        return self._calibrated(view)[0]

    def linear(
        self, nodes: Ints, target: int, graph: Graph, versions: Sequence[Sparse]
    ) -> list[Floats]:
        """The target's chances, from a judge that is trained without `nodes`.

        It is asked about them in `graph`, with each of these `versions` of their rows.
        """
        asked = np.vstack([self._inputs_of(graph, nodes, rows) for rows in versions])
        logits = self._logits(self._inputs, self._fitted(~np.isin(self.known, nodes)), asked)
        chances = self._tempered(logits, self._calibrated("both")[1])[:, target]
        return np.split(chances, len(versions))

    def trees(self, nodes: Ints, target: int, graph: Graph) -> Floats | None:
        """Likewise from boosted trees, unless they know less than the linear judge."""
        from sklearn.ensemble import HistGradientBoostingClassifier

        is_other, is_target = ~np.isin(self.known, nodes), self.labels == target
        is_held = is_other & (self._rank % 6 == 0)
        fitted = self._fitted(is_other & ~is_held)
        if len(fitted) < FEWEST_FOR_TREES or len(np.unique(is_target[fitted])) < 2:
            return None
        trees = HistGradientBoostingClassifier(
            max_iter=60, max_leaf_nodes=12, max_bins=31, early_stopping=False, random_state=0
        ).fit(self._inputs[fitted], is_target[fitted])
        loss = _log_loss(trees.predict_proba(self._inputs[is_held])[:, 1], is_target[is_held])
        if loss > 1.05 * _log_loss(self.out_of_fold()[is_held, target], is_target[is_held]):
            return None
        chances: Floats = trees.predict_proba(self._inputs_of(graph, nodes, graph.features[nodes]))
        return chances[:, 1]

    @cached_property
    def position(self) -> Ints:
        """Each node's place in `known`, or -1."""
        position = np.full(self.graph.num_nodes, -1)
        position[self.known] = np.arange(len(self.known))
        return position

    def _inputs_of(self, graph: Graph, nodes: Ints, rows: Sparse) -> Floats:
        return np.hstack([self._compact(rows) / 4, self._surroundings(graph, nodes)])

    def _surroundings(self, graph: Graph, nodes: Ints) -> Floats:
        links, degrees = graph.adjacency[nodes], np.float32(graph.degrees[nodes, None])
        voters = np.flatnonzero(graph.labels != UNKNOWN)
        ballots = np.ones(len(voters), np.float32), (voters, graph.labels[voters])
        votes = (links @ csr_array(ballots, (graph.num_nodes, graph.num_classes))).toarray()
        shares = 4 * votes / (votes.sum(axis=1, keepdims=True) + 1)
        counts = np.log1p(votes) if graph.num_classes <= MOST_VOTED else votes[:, :0]
        around = links @ self.rows / np.maximum(degrees, 1)
        parts = around / 4, shares, counts, np.log1p(degrees) / 2
        return np.hstack(parts, dtype=np.float32)

    def _calibrated(self, view: View) -> tuple[Floats, float]:
        """Out-of-fold probabilities, and the temperature that calibrates them."""
        if view not in self._out_of_fold:
            width = self.rows.shape[1]
            columns = {"own": slice(width), "neighbours": slice(width, None), "both": slice(None)}
            inputs = self._inputs[:, columns[view]]
            logits = np.zeros((len(self.known), self.graph.num_classes), np.float32)
            for fold in range(FOLDS):
                held = self._rank % FOLDS == fold
                logits[held] = self._logits(inputs, self._fitted(~held), inputs[held])
            sample = self._order[:MOST_FITTED]

            def loss(heat: float) -> float:
                chances = self._tempered(logits[sample], heat)[
                    np.arange(len(sample)), self.labels[sample]
                ]
                return -float(np.log(chances.clip(3e-4)).mean())

            heat = float(minimize_scalar(loss, bounds=(0.5, 20), options={"xatol": 0.05}).x)
            self._out_of_fold[view] = self._tempered(logits, heat), heat
        return self._out_of_fold[view]

    def _tempered(self, logits: Floats, heat: float) -> Floats:
        """The hotter, the nearer to the classes' frequencies."""
        prior = np.log(self.graph.class_sizes + 1e-6, dtype=np.float32)
        probabilities: Floats = softmax(prior + (logits - prior) / heat, axis=1)
        return probabilities

    def _fitted(self, allowed: Mask) -> Ints:
        """A sample of the allowed rows of `known`."""
        return self._order[allowed[self._order]][:MOST_FITTED]

    def _logits(self, inputs: Floats, fitted: Ints, asked: Floats) -> Floats:
        from sklearn.linear_model import LogisticRegression

        logits = np.full((len(asked), self.graph.num_classes), ABSENT, np.float32)
        present = np.unique(self.labels[fitted])
        if len(present) < 2 or len(asked) == 0:
            logits[:, present] = 0
            return logits
        with warnings.catch_warnings(action="ignore"):  # A rough fit is enough.
            model = LogisticRegression(max_iter=50, tol=1e-3).fit(
                inputs[fitted], self.labels[fitted]
            )
            logits[:, present] = np.maximum(model.predict_log_proba(asked), ABSENT)
        return logits


def _log_loss(chances: Floats, happened: Mask) -> float:
    return -float(np.log(np.maximum(np.where(happened, chances, 1 - chances), 1e-3)).mean())
