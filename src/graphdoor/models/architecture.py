"""One interface for building a network, whether it is built in or the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from graphdoor.base.arrays import Named
from graphdoor.graph.graph import Sparse
from graphdoor.kernels.edges import Edges
from graphdoor.models.backbones import BACKBONES, Backbone
from graphdoor.models.classifier import Classifier, FusedClassifier
from graphdoor.models.encoder import Encoder, FusedEncoder
from graphdoor.models.layer import Guard, unguarded
from graphdoor.models.weights import from_pyg_state, initial_weights, with_orthogonal_maps

if TYPE_CHECKING:
    from graphdoor.models.general import Network


class Architecture(Protocol):
    """A kind of network, which makes initial weights and runs as a classifier or an encoder."""

    @property
    def network(self) -> "Network":
        """The network as a PyTorch function of its weights."""

    def initial_weights(
        self, widths: Sequence[int], rng: np.random.Generator, *, orthogonal: bool = False
    ) -> Named:
        """Draw random weights for these input, hidden and output widths."""

    def from_state(self, state: Named) -> Named:
        """Convert a PyTorch state dictionary to weights."""

    def classifier(
        self, features: Sparse, edges: Edges, edge_weights: "Sparse | None" = None
    ) -> Classifier:
        """Return the network, ready to run on one whole graph."""

    def encoder(self) -> Encoder:
        """Return the network, ready to run on batches of ego networks."""


def architecture(model: Any, *, device: str, tuned: bool, guard: Guard = unguarded) -> Architecture:
    """Return the `Architecture` for a backbone, its name, or whatever `UserModule` takes."""
    backbone = BACKBONES.get(model, model) if isinstance(model, str) else model
    if isinstance(backbone, Backbone):
        return BuiltIn(backbone, device, tuned and device == "cpu", guard)
    from graphdoor.models.user_module import UserModule

    return UserModule(model, device)


@dataclass(frozen=True)
class BuiltIn:
    """A built-in backbone. PyG is slow to import, so only the general path imports it."""

    backbone: Backbone
    device: str
    is_fused: bool
    guard: Guard

    @property
    def network(self) -> "Network":
        from graphdoor.models.general import PygLayers

        return PygLayers(self.backbone)

    def initial_weights(
        self, widths: Sequence[int], rng: np.random.Generator, *, orthogonal: bool = False
    ) -> Named:
        weights = initial_weights(self.backbone, widths, rng)
        return with_orthogonal_maps(weights, rng) if orthogonal else weights

    def from_state(self, state: Named) -> Named:
        return from_pyg_state(self.backbone, state)

    def classifier(
        self, features: Sparse, edges: Edges, edge_weights: "Sparse | None" = None
    ) -> Classifier:
        if self.is_fused and edge_weights is None:
            return FusedClassifier(self.backbone, features, edges, self.guard)
        from graphdoor.models.general import GeneralClassifier

        return GeneralClassifier(self.network, features, edges, edge_weights, self.device)

    def encoder(self) -> Encoder:
        if self.is_fused:
            return FusedEncoder(self.backbone, self.guard)
        from graphdoor.models.general import GeneralEncoder

        return GeneralEncoder(self.network, self.device)
