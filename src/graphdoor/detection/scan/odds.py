"""What a node's label should be, going by the other labels."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.stats import binom

from graphdoor.base.arrays import Floats, Ints
from graphdoor.graph.graph import UNKNOWN, Graph

FOLDS, DIMENSIONS, MOST_FITTED = 3, 32, 10_000


class Odds(NamedTuple):
    """Class probabilities for each labelled node, from models that never saw its label."""

    by_neighbours: Floats
    """A trigger on the node cannot sway these."""
    by_features: Floats
    """A trigger that is attached to the node cannot sway these."""
    by_both: Floats

    @classmethod
    def of(cls, graph: Graph, rng: np.random.Generator) -> "Odds":
        from sklearn.preprocessing import normalize, scale
        from sklearn.utils.extmath import randomized_svd

        known, size = np.flatnonzero(graph.labels != UNKNOWN), graph.num_nodes
        features, links = normalize(graph.scaled_features), graph.adjacency[known]
        sample = features[rng.permutation(size)[:MOST_FITTED]]
        basis = randomized_svd(sample, min(DIMENSIONS, *sample.shape), n_iter=2, random_state=0)[2]
        cells = np.ones(len(known)), (known, graph.labels[known])
        votes = np.log1p((links @ csr_array(cells, (size, graph.num_classes))).toarray())
        with warnings.catch_warnings(action="ignore"):  # A rough fit is enough.
            rows = scale(features @ basis.T) / 4
            own, around = rows[known], np.hstack([votes, normalize(links, "l1") @ rows])
            inputs = around, own, np.hstack([around, own])
            return cls(*(_out_of_fold(graph, known, at, rng) for at in inputs))


def _out_of_fold(graph: Graph, known: Ints, inputs: Floats, rng: np.random.Generator) -> Floats:
    from sklearn.linear_model import LogisticRegression

    odds, labels = np.zeros((graph.num_nodes, graph.num_classes)), graph.labels[known]
    folds = rng.permutation(len(known)) % FOLDS
    for fold in range(FOLDS):
        fitted = rng.permutation(np.flatnonzero(folds != fold))[:MOST_FITTED]
        held, present = known[folds == fold], np.unique(labels[fitted])
        if len(present) < 2 or len(held) == 0:
            odds[np.ix_(held, present)] = 1
            continue
        model = LogisticRegression(max_iter=60).fit(inputs[fitted], labels[fitted])
        odds[np.ix_(held, present)] = model.predict_proba(inputs[folds == fold])
    return odds


def evidence(hits: int, chances: Floats) -> float:
    """In nats, against so many hits among events of these chances.

    Their mean in a binomial tail never overstates it (Hoeffding 1956).
    """
    if len(chances) == 0:
        return 0.0
    chance = float(np.clip(chances.mean(), 0.01, 1))
    return min(-float(binom.logsf(hits - 1, len(chances), chance)), 700.0)
