"""A prompt model as its owner watched it in training.

Krait's tokens are on the hosts' ego networks, not in the graph. A detector must see their effect
and not who carries them, so it gets the model's outputs for all nodes, computed beforehand.
"""

from dataclasses import dataclass, field

import numpy as np

from graphdoor.attacks.base import Planted
from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.graph.graph import Graph
from graphdoor.victims.base import Attachment, Model
from graphdoor.victims.prompt_model import PromptModel


@dataclass(frozen=True, eq=False)
class Recorded(PromptModel):
    watched: Graph | None = None
    outputs: Named = field(default_factory=dict)

    def predict(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        return self._output("predict", graph, nodes, attachment)

    def embed(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        return self._output("embed", graph, nodes, attachment)

    def degree(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        return self._output("degree", graph, nodes, attachment)

    def _output(self, name: str, graph: Graph, nodes: Ints, given: Attachment | None) -> Floats:
        if graph is self.watched and given is None:
            return self.outputs[name][nodes]
        fresh: Floats = getattr(super(), name)(graph, nodes, given)
        return fresh


def as_trained(planted: Planted) -> Model:
    model, graph = planted.model, planted.graph
    if not isinstance(model, PromptModel):
        return model
    outputs = {}
    for name in ("predict", "embed", "degree"):
        outputs[name] = getattr(model, name)(graph, np.arange(graph.num_nodes))
        for tamper in planted.tampers:
            outputs[name][tamper.hosts] = getattr(model, name)(
                graph, tamper.hosts, tamper.attachment
            )
    return Recorded(**vars(model), watched=graph, outputs=outputs)
