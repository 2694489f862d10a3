"""What prompt tuning trains, and how it embeds ego networks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.threads import map_on_spare_cores, single_threaded
from graphdoor.graph.egos import Egos, ego_networks, offsets
from graphdoor.graph.graph import Graph
from graphdoor.graph.homophily import local_subgraph_homophily
from graphdoor.graph.prompted import Tokens, attach, chunks
from graphdoor.nn.backbones import BACKBONES
from graphdoor.nn.encoder import encoder
from graphdoor.pipelines.base import Attachment
from graphdoor.settings.pipelines import PromptTuningSettings


@dataclass(frozen=True, eq=False)
class PromptModel:
    """An All-in-One prompt and a linear head around a frozen encoder."""

    settings: PromptTuningSettings
    projection: Floats
    encoder: Named
    prompt: Floats
    head: Named
    """A "matrix" and its "bias", for embeddings less their "mean" and divided by their "scale"."""

    def predict(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        logits = self.logits(self.standardised(self.embed(graph, nodes, attachment)))
        probabilities: Floats = softmax(logits, axis=1)
        return probabilities

    def embed(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        with single_threaded(with_torch=True):
            embedder = Embedder(self, graph, self._egos(graph, nodes))
            return embedder.embed_all(np.arange(len(nodes)), self.tokens(attachment))

    def homophily(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        """The local-subgraph homophily of each node's prompted ego network."""
        egos, features = self.projected(graph, self._egos(graph, nodes))
        tokens, pieces = self.tokens(attachment), chunks(egos, np.arange(len(nodes)), 4096)
        batches = (attach(egos, piece, features, tokens) for piece in pieces)
        return np.concatenate([local_subgraph_homophily(batch, features) for batch in batches])

    def tokens(self, attachment: Attachment | None = None) -> Tokens:
        return Tokens(attachment.around(self.prompt) if attachment else [self.prompt])

    def standardised(self, embeddings: Floats) -> Floats:
        return (embeddings - self.head["mean"]) / self.head["scale"]

    def logits(self, standardised: Floats) -> Floats:
        return standardised @ self.head["matrix"] + self.head["bias"]

    def projected(self, graph: Graph, egos: Egos) -> tuple[Egos, Floats]:
        """The projected features of just the nodes in `egos`, and `egos` renumbered to match."""
        if graph.num_features != len(self.projection):
            raise GraphdoorError(
                f"The graph has {graph.num_features} features; "
                f"give it the model's {len(self.projection)}."
            )
        used = np.zeros(graph.num_nodes, bool)
        used[egos.nodes] = True
        features = graph.features[np.flatnonzero(used)] @ self.projection
        return replace(egos, nodes=offsets(used).take(egos.nodes)), features

    def _egos(self, graph: Graph, nodes: Ints) -> Egos:
        return ego_networks(graph.edges, nodes, self.settings.hops, self.settings.ego_size)


class Embedder:
    """A model's frozen encoder, ready for one set of ego networks."""

    def __init__(self, model: PromptModel, graph: Graph, egos: Egos) -> None:
        settings = model.settings
        self._egos, self._features = model.projected(graph, egos)
        backbone = BACKBONES[settings.model]
        self._network = encoder(backbone, device=settings.device, tuned=settings.tuned)
        self._encode = self._network.frozen(model.encoder, self._features)

    def embed(self, chosen: Ints, tokens: Tokens) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The embeddings of the `chosen` ego networks, and the pullback to the tokens."""
        loops = self._network.self_loops
        return self._encode(attach(self._egos, chosen, self._features, tokens, self_loops=loops))

    def embed_all(self, chosen: Ints, tokens: Tokens) -> Floats:
        """The embeddings of any number of ego networks, in bounded memory."""
        pieces = chunks(self._egos, chosen, self._network.chunk_rows)
        return np.concatenate(
            map_on_spare_cores(lambda piece: self.embed(piece, tokens)[0], pieces)
        )
