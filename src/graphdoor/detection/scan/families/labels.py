"""Labels without a trigger: those changed since a trusted copy, and misfits of one class."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from graphdoor.detection.scan.clues import Clues
from graphdoor.detection.scan.groups import FEWEST, Group
from graphdoor.graph.graph import UNKNOWN

SURE = 0.6


def propose(clues: Clues) -> Iterator[Group]:
    if not clues.is_redrawn:
        yield from _changed(clues)
        yield from _misfits(clues)


def _changed(clues: Clues) -> Iterator[Group]:
    """For each class: the nodes that had another label, and those that had none."""
    if (changes := clues.changes) is None:
        return
    labels, cost = clues.graph.labels, np.log(clues.graph.num_classes)
    added = np.setdiff1d(changes.relabelled, changes.overwritten)
    for nodes, is_confirmed in ((changes.overwritten, True), (added, False)):
        for label in np.setdiff1d(labels[nodes], UNKNOWN):
            carriers = nodes[labels[nodes] == label]
            yield Group(
                "flipped labels",
                carriers,
                None,
                cost,
                stands_apart=is_confirmed,
                is_confirmed_change=is_confirmed,
            )


def _misfits(clues: Clues) -> Iterator[Group]:
    """Nodes of one label that seem to be of other classes.

    Each costs the log of the rate at which most classes lose nodes to that label. Honest confusion
    is between a few related classes, so it cannot pay that.
    """
    chances, count = clues.judges.out_of_fold(), clues.graph.num_classes
    sure = np.flatnonzero(chances.max(axis=1) >= SURE)
    expected, labels = chances[sure].argmax(axis=1), clues.labels[sure]
    counts = csr_array((np.ones(len(sure)), (expected, labels)), (count, count))
    sources = np.flatnonzero(counts.sum(axis=1) >= 4 * FEWEST)
    if len(sources) < 3:
        return
    rates = counts[sources].toarray() / counts.sum(axis=1)[sources, None]
    rates[np.arange(len(sources)), sources] = np.nan
    inflow = np.nanquantile(rates, 0.25, axis=0)
    label = inflow.argmax()
    carriers = clues.known[sure[(labels == label) & (expected != label)]]
    if inflow[label] > 0:
        yield Group("flipped labels", carriers, None, -len(carriers) * np.log(inflow[label]))
