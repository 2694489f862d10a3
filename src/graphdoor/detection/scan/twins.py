"""Nodes of few edges whose rows are nearly equal."""

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.detection.scan.groups import FEWEST
from graphdoor.detection.scan.space import Space
from graphdoor.graph.graph import UNKNOWN

MOST_EDGES, SKETCH, MOST_LEADERS, MOST_SETS = 10, 128, 4000, 20
ALIKE, EQUAL = 0.8, 0.99
"""Cosines."""


def twin_sets(space: Space) -> list[Ints]:
    """The largest such sets among the unlabelled nodes that have a labelled neighbour."""
    graph, rng = space.graph, np.random.default_rng(0)
    is_labelled = graph.labels != UNKNOWN
    is_pendant = (graph.degrees <= MOST_EDGES) & (graph.adjacency @ is_labelled > 0)
    pool = np.flatnonzero(is_pendant & ~is_labelled)
    if len(pool) < FEWEST:
        return []
    rows, leaders = _sketch(space, rng)[pool], rng.permutation(len(pool))[:MOST_LEADERS]
    return [pool[twins] for least in (EQUAL, ALIKE) for twins in _around(rows, leaders, least)]


def _around(rows: Floats, leaders: Ints, least: float) -> list[Ints]:
    """The largest separate sets of rows that have at least this cosine with a leader."""
    batches = np.array_split(leaders, len(leaders) * len(rows) // 2**24 + 1)
    counts = np.concatenate([(rows[batch] @ rows.T >= least).sum(axis=1) for batch in batches])
    is_free, sets = np.ones(len(rows), bool), list[Ints]()
    for leader in leaders[np.argsort(-counts)[: np.count_nonzero(counts >= FEWEST)]]:
        if is_free[leader] and len(sets) < MOST_SETS:
            sets.append(np.flatnonzero(rows @ rows[leader] >= least))
            is_free[sets[-1]] = False
    return sets


def _sketch(space: Space, rng: np.random.Generator) -> Floats:
    """Random projections of length 1, whose products are about the centred rows' cosines."""
    from sklearn.preprocessing import normalize

    centre, weights = space.centre_and_weights
    basis = (rng.standard_normal((len(weights), SKETCH)) * weights[:, None]).astype(np.float32)
    sketch = normalize(space.graph.features @ basis - (centre @ basis).astype(np.float32))
    return np.asarray(normalize(sketch - np.median(sketch[space.sample], axis=0)))
