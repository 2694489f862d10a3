"""Both papers' tables of data set statistics."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from graphdoor.evaluation.document import Section, Table
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.store import Entry
from graphdoor.graph.graph import Graph, Role
from graphdoor.papers.artefact import Artefact, published
from graphdoor.victims.full_batch.victim import SemiSupervised

TOLERANCE = 0.02


@dataclass(frozen=True)
class Statistics(Cell):
    """A cell that measures a data set's sizes, homophily and label rate, and trains nothing."""

    def measure(self, graph: Graph, seed: int) -> dict[str, Any]:
        agrees = graph.labels[graph.edges.targets] == graph.labels[graph.edges.sources]
        labelled = self.pipeline.split(graph, seed).nodes(Role.TRAIN)
        statistics = {
            "nodes": graph.num_nodes,
            "edges": graph.num_edges,
            "directed_edges": 2 * graph.num_edges,
            "features": graph.num_features,
            "classes": graph.num_classes,
            "mean_degree": 2 * graph.num_edges / graph.num_nodes,
            "homophily": 100 * float(np.sum(agrees * graph.edges.mean_weights)) / graph.num_nodes,
            "label_rate": len(labelled) / graph.num_nodes,
        }
        return {"statistics": statistics}


def _cells(name: str) -> list[Cell]:
    victim = SemiSupervised()
    return [Statistics(row["data"], None, victim, row, most_seeds=1) for row in published(name)]


def _present(note: str, entries: list[Entry]) -> Section:
    rows = []
    for entry in entries:
        for name, paper in entry.labels["paper"].items():
            ours = entry.rows[0]["statistics"][name]
            verdict = "holds" if abs(ours - paper) <= TOLERANCE * paper else "does not hold"
            shown = (f"{value:,.0f}" if value > 100 else f"{value:.3g}" for value in (paper, ours))
            rows.append([entry.labels["data"], name.replace("_", " "), *shown, verdict])
    table = Table("Statistics", ["Data", "Statistic", "Paper", "Ours", "Verdict"], rows)
    return Section(notes=[f"A value holds within {TOLERANCE:.0%}. {note}"], tables=[table])


NOTES = {
    "krait-table-4": "Homophily is the share of a node's neighbours in its class, as a mean.",
    "percba-table-1": "We count each undirected edge once. The paper counts raw citations for Cora "
    "and CiteSeer, and both directions for DBLP and Physics. Its PubMed is an undescribed fifth of "
    "the real graph.",
}
ARTEFACTS = {
    name: Artefact(partial(_cells, name), partial(_present, note)) for name, note in NOTES.items()
}
