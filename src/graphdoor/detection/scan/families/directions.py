"""A direction in the continuous columns, along which some rows have been shifted."""

from collections.abc import Iterator

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.detection.scan.clues import Clues
from graphdoor.detection.scan.evidence import pattern_surprise
from graphdoor.detection.scan.groups import FEWEST, MOST_CARRIERS, Group
from graphdoor.detection.scan.whitening import Whitened

FEWEST_COLUMNS, STARTS, ROUNDS, KEPT, MOST_PULLING = 4, 96, 6, 4, 6000
SIZES = (12, 25, 50)
"""How many rows pull a start towards them."""
GAP = 4.0
"""The surprise, in nats, of carriers that stand apart from the other rows."""
CARRIED = 0.65
"""A carrier is at least this far along, if the hosts' mean is at 1."""


def propose(clues: Clues) -> Iterator[Group]:
    white = clues.once(Whitened.of)
    if white.rows.shape[1] < FEWEST_COLUMNS:
        return
    rows, cost = white.rows[clues.known], np.log(STARTS * len(SIZES) * clues.graph.num_classes)
    for target in clues.targets():
        sets = _best_sets(clues, rows, target) + _changed(clues, target)
        for hosts, carriers in zip(sets, _beyond(white.rows, sets), strict=True):
            if len(carriers) >= FEWEST:
                rule, places = (
                    white.rule(hosts, CARRIED),
                    white.rows @ white.rows[hosts].mean(axis=0),
                )
                # Honest topics have such gaps too, so a gap is no evidence.
                has_gap = pattern_surprise(places, carriers, 1e-3) >= GAP
                yield Group("feature trigger", carriers, rule, cost, stands_apart=has_gap)


def _changed(clues: Clues, target: int) -> list[Ints]:
    """The nodes of this label that have each kind of difference from a trusted copy."""
    kinds = clues.changes.described().values() if clues.changes and not clues.is_redrawn else ()
    sets = [nodes[clues.graph.labels[nodes] == target] for nodes in kinds]
    return [nodes for nodes in sets if FEWEST <= len(nodes) <= MOST_CARRIERS * len(clues.known)]


def _best_sets(clues: Clues, rows: Floats, target: int) -> list[Ints]:
    """A few separate sets of nodes of this label that lie in one direction and are doubted."""
    terms, residuals, _ = clues.weights(target, "both").T
    doubts, is_target = (
        residuals + clues.weights(target, "neighbours")[:, 1],
        clues.labels == target,
    )
    members = np.flatnonzero(is_target)[np.argsort(-doubts[is_target])[:MOST_PULLING]]
    sets: list[Ints] = [members[core] for core in _cores(rows[members], doubts[members])]
    for _ in range(2):  # Each set takes in all rows that are about as far along its direction.
        sets = list(_beyond(rows, [nodes for nodes in sets if len(nodes) >= FEWEST]))
    sets = [nodes for nodes in sets if is_target[nodes].sum() >= FEWEST]
    sets.sort(key=lambda nodes: -terms[nodes].sum() - residuals[nodes].sum() / np.sqrt(len(nodes)))
    is_taken, best = np.zeros(len(rows), bool), list[Ints]()
    for nodes in sets:
        if len(best) < KEPT and is_taken[nodes].mean() < 0.5:
            is_taken[nodes] = True
            best.append(clues.known[nodes[is_target[nodes]]])
    return best


def _cores(rows: Floats, doubts: Floats) -> Iterator[Ints]:
    """From each of the first rows, climb to a few doubted rows that point the same way."""
    rows = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
    for size in (size for size in SIZES if size <= len(rows) // 2):
        pulls = np.eye(min(STARTS, len(rows)), len(rows), dtype=np.float32)
        for _ in range(ROUNDS):
            places = (pulls @ rows) @ rows.T - pulls  # No row's own pull counts towards its place.
            top = np.argpartition(-places, size, axis=1)[:, :size]
            pulls = np.zeros_like(pulls)
            np.put_along_axis(pulls, top, doubts[top] + 0.05, axis=1)
        yield from np.unique(np.sort(top, axis=1), axis=0)


def _beyond(rows: Floats, sets: list[Ints]) -> Iterator[Ints]:
    """For each set, the rows that carry the direction of its mean. No row counts for itself."""
    for start in range(0, len(sets), STARTS):
        batch = sets[start : start + STARTS]
        totals = np.array([rows[nodes].sum(axis=0) for nodes in batch])
        for nodes, places in zip(batch, totals @ rows.T, strict=True):
            others = places[nodes] - np.square(rows[nodes]).sum(axis=1)
            places[nodes] = others * len(nodes) / (len(nodes) - 1)
            found = np.flatnonzero(places >= CARRIED * max(places[nodes].mean(), 1e-6))
            yield found if len(found) < MOST_CARRIERS * len(rows) else found[:0]
