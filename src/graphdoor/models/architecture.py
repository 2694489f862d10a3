"""One way to ask for a network, whether it is built in or the user's own."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from graphdoor.base.arrays import Named
from graphdoor.graph.graph import Graph
from graphdoor.models.backbones import BACKBONES, Backbone
from graphdoor.models.classifier import Classifier, TunedClassifier
from graphdoor.models.encoder import Encoder, TunedEncoder
from graphdoor.models.layer import Guard, unguarded
from graphdoor.models.weights import from_pyg_state, initial_weights, with_orthogonal_maps
from graphdoor.settings.pipelines import is_built_in_model


class Architecture(Protocol):
    def initial_weights(
        self, widths: tuple[int, int, int], rng: np.random.Generator, *, orthogonal: bool = False
    ) -> Named:
        """For these input, hidden and output widths."""

    def from_state(self, state: Named) -> Named:
        """Weights from a PyTorch state dictionary."""

    def classifier(self, graph: Graph) -> Classifier: ...

    def encoder(self) -> Encoder: ...


def architecture(model: Any, *, device: str, tuned: bool, guard: Guard = unguarded) -> Architecture:
    """`model` is a backbone or its name, or whatever `OwnModule` takes."""
    backbone = BACKBONES[model] if is_built_in_model(model) else model
    if isinstance(backbone, Backbone):
        return TwoLayers(backbone, device, tuned and device == "cpu", guard)
    from graphdoor.models.own import OwnModule

    return OwnModule(model, device)


@dataclass(frozen=True)
class TwoLayers:
    backbone: Backbone
    device: str
    tuned: bool
    guard: Guard

    def initial_weights(
        self, widths: tuple[int, int, int], rng: np.random.Generator, *, orthogonal: bool = False
    ) -> Named:
        weights = initial_weights(self.backbone, *widths, rng)
        return with_orthogonal_maps(weights, rng) if orthogonal else weights

    def from_state(self, state: Named) -> Named:
        return from_pyg_state(self.backbone, state)

    def classifier(self, graph: Graph) -> Classifier:
        if self.tuned:
            return TunedClassifier(self.backbone, graph, self.guard)
        from graphdoor.models.general import GeneralClassifier, PygLayers

        return GeneralClassifier(PygLayers(self.backbone), graph, self.device)

    def encoder(self) -> Encoder:
        if self.tuned:
            return TunedEncoder(self.backbone, self.guard)
        from graphdoor.models.general import GeneralEncoder, PygLayers

        return GeneralEncoder(PygLayers(self.backbone), self.device)
