"""Every node's score and reason, and the scan as a detector."""

from typing import ClassVar

import numpy as np
import polars as pl

from graphdoor.base.arrays import Floats, Ints
from graphdoor.detection.base import Detector, Scores
from graphdoor.detection.scan.decisions import hosts_of
from graphdoor.detection.scan.envelope import labelled_envelope, row_measures
from graphdoor.detection.scan.search import Search, search
from graphdoor.graph.graph import Graph
from graphdoor.victims.model import Model

DOUBTED = 0.8


class Suspects:
    """Each node's highest score so far, with its reason. From 2 up, it is in a finding."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self.scores = graph, np.zeros(graph.num_nodes)
        self.reasons = np.full(graph.num_nodes, "", object)
        self._findings = np.zeros(graph.num_nodes, int)

    def add(self, nodes: Ints, scores: Floats | float, reason: str, finding: int = 0) -> None:
        higher = nodes[self.scores[nodes] < scores]
        self.scores[nodes] = np.maximum(self.scores[nodes], scores)
        self.reasons[higher], self._findings[higher] = reason, finding

    def add_search(self, found: Search) -> None:
        graph, changes, doubt = self._graph, found.clues.changes, doubts(found)
        doubted = np.flatnonzero(doubt > DOUBTED)
        self.add(doubted, doubt[doubted] / 2, "its features and neighbours suggest another label")
        measures = row_measures(graph.scaled_features)
        odd = np.flatnonzero(labelled_envelope(graph, measures).excludes(measures))
        self.add(odd, 0.3, "its values are unlike most labelled nodes'")
        for rank, (reason, nodes) in enumerate(changes.described().items() if changes else ()):
            self.add(nodes, 0.7 + rank / 20, reason)
        for lead in found.leads:
            reason = f"in a possible {lead.weighing.group.kind}, with too little evidence"
            self.add(hosts_of(lead), 0.4 + lead.strength / 2, reason)
        for decision in found.having("dismissed"):
            self.add(decision.nodes, 0.9, decision.reason)
        for number, finding in enumerate(found.findings, 1):
            name, hosts = graph.class_names[finding.target], finding.hosts
            missed = doubted[graph.labels[doubted] == finding.target]
            self.add(missed, 1 + doubt[missed] / 2, f"a doubtful label of the target class, {name}")
            self.add(finding.group.carriers, 1.55, "it meets a finding's rule, perhaps by chance")
            self.add(finding.group.injected, 2.0, "injected", number)
            # The hosts of a stronger finding come first.
            scores = 3 + 1 / (number + 1) + doubt[hosts] / (4 * (number + 1) ** 2)
            self.add(hosts, scores, f"host: {finding.group.kind}", number)
        for decision in found.having("review"):
            self.add(decision.group.injected, 1.6, f"for review, in group {decision.id}")
            self.add(decision.hosts, 1.8, f"for review, in group {decision.id}")

    def table(self) -> pl.DataFrame:
        order = np.argsort(-self.scores, kind="stable")[: np.count_nonzero(self.scores)]
        return pl.DataFrame(
            {
                "id": pl.Series(self._graph.ids.tolist())[order],
                "score": self.scores[order].round(4),
                "reason": pl.Series(self.reasons[order].tolist(), dtype=pl.String),
                "finding": pl.Series(self._findings[order]).replace(0, None),
            }
        )


def doubts(found: Search) -> Floats:
    """How improbable the judges find each node's label; 0 where there is none."""
    judges, doubt = found.clues.judges, np.zeros(found.clues.graph.num_nodes)
    doubt[judges.known] = 1 - judges.out_of_fold()[np.arange(len(judges.known)), judges.labels]
    return doubt


class ScanDetector(Detector):
    """The scan, with the scores of its `suspects.csv`. It looks at the graph, not at the model.

    >>> import graphdoor as gd
    >>> run = gd.run(gd.SBA(), gd.Inductive(), "synthetic", seeds=1, detectors=[gd.ScanDetector()])
    >>> run.summary["detector_scan_auroc"].mean > 0.99
    True
    """

    name: ClassVar[str] = "scan"

    def score(self, graph: Graph, model: Model, seed: int) -> Scores:
        found, suspects = search(graph, seed, protect=()), Suspects(graph)
        suspects.add_search(found)
        scores = np.where(suspects.scores > 0, suspects.scores, doubts(found) / 4)
        return Scores(scores, suspects.reasons.tolist())
