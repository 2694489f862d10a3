"""A greedy search for a few yes-or-no properties whose carriers contradict a judge."""

from collections.abc import Iterator

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.graph.graph import Sparse

STARTS, LONGEST = 4, 4


def best_conjunctions(has: Sparse, weights: Floats) -> Iterator[tuple[Ints, float]]:
    """Sets of columns of `has` that have evidence, given `Clues.weights`, and their costs."""
    cost, first = np.log(max(has.shape[1], 2)), has.T @ weights
    if has.shape[1] == 0:
        return
    by_evidence, by_residual = np.argsort(-first[:, 0]), np.argsort(-_lead(first))
    for start in np.union1d(by_evidence[:STARTS], by_residual[:STARTS]):
        rows, rest, chosen, sums = np.arange(has.shape[0]), has, [start], first
        best, best_evidence = 0, 0.0
        while len(chosen) <= LONGEST:
            if (evidence := sums[chosen[-1], 0] - cost * len(chosen)) > best_evidence:
                best, best_evidence = len(chosen), evidence
            rows = rows[rest[:, [chosen[-1]]].nonzero()[0]]
            rest = has[rows]
            sums = rest.T @ weights[rows]
            scores = _lead(sums) + sums[:, 0].clip(0)
            scores[chosen] = -np.inf
            chosen.append(scores.argmax())
        if best:
            yield np.sort(chosen[:best]), cost * best


def _lead(sums: Floats) -> Floats:
    """Half the squared z-score of the residuals, which is high before a rule is pure."""
    lead: Floats = sums[:, 1].clip(0) ** 2 / (2 * sums[:, 2] + 1)
    return lead
