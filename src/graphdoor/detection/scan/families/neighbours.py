"""Shared neighbours, such as "linked to node 4711"."""

from collections.abc import Iterator

import numpy as np

from graphdoor.detection.scan.clues import Clues
from graphdoor.detection.scan.conjunctions import best_conjunctions
from graphdoor.detection.scan.groups import Group
from graphdoor.detection.scan.rules.neighbours import Neighbours, Relation, relations
from graphdoor.detection.scan.space import Space

NEARLY_ALL = 0.9


def propose(clues: Clues) -> Iterator[Group]:
    for relation in clues.once(_relations):
        links, labelled_links = relation.links, relation.links[clues.known]
        for target in clues.targets():
            for hubs, cost in best_conjunctions(labelled_links, clues.weights(target, "own")):
                carriers = np.flatnonzero(links[:, hubs].sum(axis=1) == len(hubs))
                # Further neighbours that they share add no evidence, but are part of the trigger.
                shared = links[carriers].sum(axis=0) >= NEARLY_ALL * len(carriers)
                rule = Neighbours(np.flatnonzero(shared), relation)
                yield Group("shared neighbour", carriers, rule, cost, stands_apart=True)


def _relations(space: Space) -> list[Relation]:
    return list(relations(space.graph))
