"""How much the choices that the paper leaves open matter, and where its accuracy may come from."""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import InstanceOf, field_serializer

from graphdoor.base.arrays import Ints
from graphdoor.base.streams import stream
from graphdoor.evaluation.document import Section
from graphdoor.evaluation.setup import Setup
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.store import Entry
from graphdoor.graph.egos import Egos, induced
from graphdoor.graph.graph import Graph
from graphdoor.kernels.edges import offsets
from graphdoor.papers.artefact import Artefact
from graphdoor.papers.judging import outcomes
from graphdoor.papers.krait.cells import cell
from graphdoor.victims.prompts.victim import PromptTuning


class LabelPadded(PromptTuning):
    """Prompt tuning with ProG's label LEAK: it pads small ego networks from the centre's class."""

    truth: InstanceOf[Graph]

    def egos(self, graph: Graph, centres: Ints) -> Egos:
        honest, labels = super().egos(graph, centres), self.truth.labels
        by_class = [np.flatnonzero(labels == label) for label in range(graph.num_classes)]
        padded = []
        for members in np.split(honest.nodes, honest.starts[1:-1]):
            others = np.setdiff1d(by_class[labels[members[0]]], members, assume_unique=True)
            drawn = stream(int(members[0]), "padding").permutation(others)
            padded.append(np.append(members, drawn)[: self.ego_size].astype(np.uint32))
        starts = offsets(np.array([len(members) for members in padded]))
        return induced(graph.edges, starts, np.concatenate(padded))

    @field_serializer("truth")
    def _digest(self, truth: Graph) -> str:
        return truth.digest


@dataclass(frozen=True)
class Leaking(Cell):
    """A cell whose victim is `LabelPadded`."""

    def setup(self, graph: Graph, seed: int) -> Setup:
        honest = super().setup(graph, seed)
        return replace(honest, pipeline=LabelPadded(**self.pipeline.given(), truth=graph))


RECIPES: dict[str, tuple[type[Cell], dict[str, object]]] = {
    "ours": (Cell, {}),
    "the paper's": (Cell, {"preset": "paper"}),
    "ours, random encoder": (Cell, {"pretrain_steps": 0, "source": None}),
    "ours, label-padded (LEAK)": (Leaking, {}),
    "the paper's, label-padded (LEAK)": (Leaking, {"preset": "paper"}),
}


def _cells() -> list[Cell]:
    return [
        cell(kind, {"source": source, "data": data, "recipe": recipe}, **settings)
        for source, data in (("citeseer", "cora"), ("physics", "citeseer"))
        for recipe, (kind, settings) in RECIPES.items()
    ]


def _present(entries: list[Entry]) -> Section:
    note = (
        "The full one-to-one Invoke attack. The paper reports a clean accuracy of 86.8% on Cora "
        "and 82.0% on CiteSeer. Rows marked LEAK fill each small ego network with nodes of its "
        "centre's true class, as the ProG library does, so their test labels are in their inputs. "
        "They are here to explain a gap, and are no honest accuracy."
    )
    return Section(notes=[note], tables=[outcomes("Recipes, %", entries)])


ARTEFACTS = {"krait-sensitivity": Artefact(_cells, _present, needs_all=False)}
