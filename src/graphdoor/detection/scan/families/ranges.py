"""Ranges of a few columns, such as "amount between 27 and 33, and channel is mail"."""

from collections.abc import Iterator

from graphdoor.detection.scan.boxes import Binned
from graphdoor.detection.scan.clues import Clues
from graphdoor.detection.scan.groups import MOST_CARRIERS, Group
from graphdoor.detection.scan.rules.values import Values
from graphdoor.detection.scan.space import Space


def propose(clues: Clues) -> Iterator[Group]:
    space = clues.space
    if len(space.dense_columns) == 0:
        return
    table = clues.once(_binned)
    for target in clues.targets():
        for box in table.best_boxes(clues.known, clues.weights(target, "both")):
            carriers, (columns, low, high) = table.inside(box), table.limits(box)
            if len(carriers) <= MOST_CARRIERS * clues.graph.num_nodes:
                rule = Values.of(space, carriers, space.dense_columns[columns], low, high, len(low))
                yield Group("feature trigger", carriers, rule, box.cost)


def _binned(space: Space) -> Binned:
    return Binned.of(space.dense, space.sample)
