"""A search's groups and suspects, in the owner's ids and names."""

import numpy as np
import polars as pl

from graphdoor.attacks.triggers import FeatureTrigger
from graphdoor.auditing.results import Cell, Drawing, Drawn, Finding
from graphdoor.base.arrays import Floats, Ints
from graphdoor.detection.scan.confirmation import LARGE, Examined
from graphdoor.detection.scan.envelope import labelled_envelope, row_measures
from graphdoor.detection.scan.groups import Group
from graphdoor.detection.scan.search import Search
from graphdoor.detection.scan.trusted import Changes
from graphdoor.graph.graph import UNKNOWN, Graph

DRAWN_HOSTS, DRAWN_NEIGHBOURS, LARGEST_CELLS = 6, 7, 30


def finding(graph: Graph, examined: Examined) -> Finding:
    group = examined.group
    return Finding(
        kind=group.kind,
        target=graph.class_names[examined.target],
        hosts=graph.ids[group.hosts].tolist(),
        injected=graph.ids[group.injected].tolist(),
        trigger=_trigger_cells(graph, group),
        effect=examined.effect,
        reasons=[*group.signs, *examined.grounds],
        drawing=_drawing(graph, group),
    )


def cells(graph: Graph, trigger: FeatureTrigger, suspects: Ints) -> list[Cell]:
    """How often the suspects and the others come within a quarter of each value."""
    rows, values = graph.features[:, trigger.columns].tocoo(), trigger.values
    near = abs(rows.data - values[rows.col]) <= abs(values[rows.col]) / 4
    inside = np.isin(rows.row, suspects)
    own, others = (np.bincount(rows.col[near & at], None, len(values)) for at in (inside, ~inside))
    return [
        Cell(
            column=graph.schema.names[trigger.columns[at]],
            value=float(str(values[at])),  # As its owner would write it, not as a float64.
            among_suspects=own[at] / max(len(suspects), 1),
            among_others=others[at] / (graph.num_nodes - len(suspects)),
        )
        for at in np.flatnonzero(values)
    ]


def _trigger_cells(graph: Graph, group: Group) -> list[Cell]:
    trigger = group.trigger(graph)
    if isinstance(trigger, FeatureTrigger):
        return cells(graph, trigger, group.hosts)
    if trigger is None:
        return []
    row = graph.features[group.typical_piece(graph)[:1]]
    largest = np.sort(np.argsort(-abs(row.data), kind="stable")[:LARGEST_CELLS])
    linked = np.intersect1d(graph.adjacency[group.hosts].indices, group.injected)
    return cells(graph, FeatureTrigger(row.indices[largest], row.data[largest]), linked)


def _drawing(graph: Graph, group: Group) -> Drawing:
    nodes, edges, names = list[Drawn](), list[tuple[int, int]](), [*graph.class_names, None]
    for around, host in enumerate(group.hosts[:DRAWN_HOSTS]):
        linked = graph.adjacency[[host]].indices
        own = np.intersect1d(linked, group.injected)
        own = np.union1d(own, np.intersect1d(graph.adjacency[own].indices, group.injected))
        shown = np.r_[host, own, np.setdiff1d(linked, own)[:DRAWN_NEIGHBOURS]].astype(int)
        pairs = np.argwhere(np.triu(graph.adjacency[shown][:, shown].toarray())) + len(nodes)
        edges += [(one, other) for one, other in pairs.tolist()]
        nodes += [
            Drawn(
                id=name,
                part="host" if node == host else "injected" if node in own else "neighbour",
                label=names[graph.labels[node]],
                around=around,
            )
            for node, name in zip(shown, graph.ids[shown].tolist(), strict=True)
        ]
    return Drawing(nodes=nodes, edges=edges)


class Suspects:
    """Each node's highest score so far, with its reason. From 2 up, it is in a finding."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._scores = graph, np.zeros(graph.num_nodes)
        self._reasons = np.full(graph.num_nodes, "", object)
        self._findings = np.zeros(graph.num_nodes, int)

    def add(self, nodes: Ints, scores: Floats | float, reason: str, finding: int = 0) -> None:
        higher = self._scores[nodes] < scores
        self._scores[nodes] = np.maximum(self._scores[nodes], scores)
        self._reasons[nodes[higher]], self._findings[nodes[higher]] = reason, finding

    def add_search(self, found: Search, changes: Changes | None) -> None:
        graph = self._graph
        known = np.flatnonzero(graph.labels != UNKNOWN)
        doubt = np.zeros(graph.num_nodes)
        doubt[known] = 1 - found.odds.by_both[known, graph.labels[known]]
        doubted = np.flatnonzero(doubt > 0.8)
        self.add(doubted, doubt[doubted] / 2, "its features and neighbours suggest another label")
        measures = row_measures(graph.scaled_features)
        odd = labelled_envelope(graph, measures).excludes(measures)
        self.add(np.flatnonzero(odd), 0.6, "its values are unlike any labelled node's")
        for at, (reason, nodes) in enumerate(changes.described().items() if changes else ()):
            self.add(nodes, 0.7 + at / 20, reason)
        for group in found.left_over:
            self.add(group.nodes, 0.9, f"in a possible {group.kind}, which was not tested")
        for one in found.examined:
            if one.effect and one.effect.lift >= LARGE:
                self.add(one.group.nodes, 0.95, "in a group that sways the model, perhaps honestly")
        for number, one in enumerate(found.findings, 1):
            group, name = one.group, graph.class_names[one.target]
            missed = doubted[graph.labels[doubted] == one.target]
            self.add(missed, 1 + doubt[missed] / 2, f"a doubtful label of the target class, {name}")
            self.add(group.injected, 2.0, "injected", number)
            self.add(group.hosts, 3 + doubt[group.hosts] / 2, f"host: {group.kind}", number)

    def table(self) -> pl.DataFrame:
        order = np.argsort(-self._scores, kind="stable")[: np.count_nonzero(self._scores)]
        return pl.DataFrame(
            {
                "id": pl.Series(self._graph.ids.tolist())[order],
                "score": self._scores[order].round(4),
                "reason": pl.Series(self._reasons[order].tolist(), dtype=pl.String),
                "finding": pl.Series(self._findings[order]).replace(0, None),
            }
        )
