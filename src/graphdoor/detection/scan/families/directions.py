"""A direction in the dense columns, along which some rows have been shifted."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.detection.scan.clues import Clues
from graphdoor.detection.scan.groups import FEWEST, Group
from graphdoor.detection.scan.rules.direction import Direction
from graphdoor.detection.scan.space import Space

FEWEST_COLUMNS, STARTS, ROUNDS, KEPT = 4, 96, 6, 4
SIZES = (12, 25, 50)
"""How many rows pull a start towards them."""
MOST_PULLING = 6000


class Whitened(NamedTuple):
    rows: Floats
    """Every node's dense columns, uncorrelated and with a spread of 1."""
    forward: Floats
    """From centred rows in the owner's units to these."""
    backward: Floats


def propose(clues: Clues) -> Iterator[Group]:
    if len(clues.space.dense_columns) < FEWEST_COLUMNS:
        return
    white = clues.once(_whitened)
    if white.rows.shape[1] < FEWEST_COLUMNS:
        return
    rows = white.rows[clues.known]
    for target in clues.targets():
        terms, residuals, _ = clues.weights(target, "both").T
        doubts = residuals + clues.weights(target, "neighbours")[:, 1]
        members = np.flatnonzero(clues.labels == target)
        members = members[np.argsort(-doubts[members])[:MOST_PULLING]]
        if len(members) < 2 * FEWEST:
            continue
        found = {}
        for core in _clusters(rows[members], doubts[members]):
            carriers = _beyond_the_gap(rows, members[core])
            found[carriers.tobytes()] = (
                float(
                    residuals[carriers].sum() / np.sqrt(len(carriers) + 1) + terms[carriers].sum()
                ),
                members[core],
                carriers,
            )
        taken = np.zeros(len(rows), bool)
        kept = 0
        for _, core, carriers in sorted(found.values(), key=lambda entry: -entry[0]):
            if len(carriers) >= FEWEST and taken[carriers].mean() < 0.5 and kept < KEPT:
                taken[carriers], kept = True, kept + 1
                yield from _group(
                    clues, white, clues.known[carriers[clues.labels[carriers] == target]]
                )


def _whitened(space: Space) -> Whitened:
    centre, spread = space.centre_and_spread
    rows = space.standardised(space.graph.features)
    variances, axes = np.linalg.eigh(np.cov(rows[space.sample].T))
    axes, sizes = axes[:, variances > 1e-3], np.sqrt(variances[variances > 1e-3])
    return Whitened(
        rows @ np.float32(axes / sizes), axes / sizes / spread[:, None], (axes * sizes).T * spread
    )


def _clusters(rows: Floats, doubts: Floats) -> Iterator[Ints]:
    """From each of the most doubted rows, climb to a few rows that point the same way."""
    rows = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
    starts = min(STARTS, len(rows))
    for size in SIZES:
        if size > len(rows) // 2:
            return
        pulls = np.eye(starts, len(rows), dtype=np.float32)
        for _ in range(ROUNDS):
            # No row's own pull counts towards its place.
            places = (pulls @ rows) @ rows.T - pulls
            top = np.argpartition(-places, size, axis=1)[:, :size]
            pulls = np.zeros_like(pulls)
            np.put_along_axis(pulls, top, doubts[top] + 0.05, axis=1)
        yield from np.unique(np.sort(top, axis=1), axis=0)


def _places(rows: Floats, core: Ints) -> Floats:
    """Each row's place along the core's mean, as a share of that. A row is left out of the mean."""
    total = rows[core].sum(axis=0)
    places: Floats = rows @ total / len(core)
    places[core] = (rows[core] @ total - np.square(rows[core]).sum(axis=1)) / max(len(core) - 1, 1)
    return places / max(places[core].mean(), 1e-6)


def _beyond_the_gap(rows: Floats, core: Ints) -> Ints:
    for _ in range(2):
        if len(core) >= FEWEST:
            core = np.flatnonzero(_places(rows, core) >= LEAST)
    return core


LEAST = 0.65


def _group(clues: Clues, white: Whitened, hosts: Ints) -> Iterator[Group]:
    if len(hosts) < FEWEST:
        return
    space, places = clues.space, _places(white.rows, hosts)
    carriers, mean = np.flatnonzero(places >= LEAST), white.rows[hosts].mean(axis=0)
    if not FEWEST <= len(carriers) < len(places) / 4:
        return
    # The hosts' mean also holds their true class, which erasing the trigger must leave in place.
    others = ~np.isin(clues.known, carriers)
    classes = (
        np.eye(clues.graph.num_classes, dtype=np.float32)[clues.labels[others]].T
        @ white.rows[clues.known[others]]
    )
    telling = np.linalg.svd(classes, full_matrices=False)[2][
        : min(len(classes) - 1, len(mean) // 4)
    ]
    neutral = mean - telling.T @ (telling @ mean)
    lengths = np.linalg.norm(space.dense[space.sample], axis=1)
    rule = Direction(
        space.dense_columns,
        space.centre_and_spread[0],
        white.forward @ mean / (mean @ mean),
        LEAST,
        neutral @ white.backward * (mean @ mean) / max(neutral @ mean, 1e-6),
        float(np.median(lengths))
        * (np.ptp(np.quantile(lengths, [0.1, 0.9])) < 1e-3 * np.median(lengths)),
    )
    yield Group(
        "feature trigger", carriers, rule, np.log(STARTS * len(SIZES) * clues.graph.num_classes)
    )
