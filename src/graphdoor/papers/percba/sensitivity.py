"""Which parts of PerCBA do the work, and why it does less on large graphs."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from graphdoor.attacks.base import Trigger
from graphdoor.attacks.percba.attack import PerCBA
from graphdoor.base.arrays import Ints
from graphdoor.data.datasets import DATASETS
from graphdoor.evaluation.document import Section
from graphdoor.evaluation.setup import Setup
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.store import Entry
from graphdoor.graph.graph import Graph
from graphdoor.papers.artefact import Artefact
from graphdoor.papers.judging import outcomes
from graphdoor.papers.percba.cells import cell

if TYPE_CHECKING:
    from graphdoor.victims.full_batch.model import NodeModel

CORAS_RATE = 0.037


class EdgeCutsAlone(PerCBA):
    """PerCBA reduced to isolating its hosts: it changes no feature in training."""

    name: ClassVar[str] = "percba-edge-cuts"

    def poison(
        self, graph: Graph, pretrained: "NodeModel", target: int, seed: int
    ) -> tuple[Graph, Ints, dict[str, Trigger]]:
        _, hosts, triggers = super().poison(graph, pretrained, target, seed)
        return graph.isolate(hosts), hosts, triggers


@dataclass(frozen=True)
class FarApart(Cell):
    """A cell that triggers only nodes over two hops apart, out of reach of each other's trigger."""

    def setup(self, graph: Graph, seed: int) -> Setup:
        setup = super().setup(graph, seed)
        near, chosen = np.zeros(graph.num_nodes, bool), []
        for node in setup.attacked:
            if not near[node]:
                chosen.append(node)
                neighbours = graph.adjacency[[node]].indices
                near[neighbours] = near[graph.adjacency[neighbours].indices] = True
        return replace(setup, attacked=np.array(chosen))


SMALL_GRAPHS: dict[str, dict[str, Any]] = {
    "as published": {},
    "no self-training": {"training": "supervised"},
    "no Eq. 9 and 10": {"regulate": False},
    "neither": {"training": "supervised", "regulate": False},
    "edge cuts alone": {"attack": EdgeCutsAlone},
    "random budget columns": {"budget_layout": "random"},
    "triggered nodes far apart": {"kind": FarApart},
}


def _cells() -> list[Cell]:
    def large(data: str) -> dict[str, dict[str, Any]]:
        more = {"hosts": round(CORAS_RATE * DATASETS[data].statistics.nodes), "regulate": False}
        first = {name: SMALL_GRAPHS[name] for name in ("as published", "no Eq. 9 and 10")}
        return first | {"no Eq. 9 and 10, Cora's poison rate": more}

    variants = dict.fromkeys(("cora", "citeseer"), SMALL_GRAPHS)
    variants |= {data: large(data) for data in ("pubmed", "dblp", "physics")}
    return [
        cell({"data": data, "variant": variant}, **settings)
        for data, graph_variants in variants.items()
        for variant, settings in graph_variants.items()
    ]


def _present(entries: list[Entry]) -> Section:
    note = (
        "A GCN. The trigger is learnt only if self-training takes the hosts for the target class. "
        "By default all attacked test nodes are triggered at once; far apart, each stands alone."
    )
    table = outcomes("Variants, %", entries, ("Hosts taken for the target", "hosts_captured"))
    return Section(notes=[note], tables=[table])


ARTEFACTS = {"percba-sensitivity": Artefact(_cells, _present, needs_all=False)}
