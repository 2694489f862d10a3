"""What prompt tuning trains, and how it embeds ego networks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.base.threads import map_on_spare_cores, single_threaded
from graphdoor.graph.columns import Columns
from graphdoor.graph.egos import Egos, offsets
from graphdoor.graph.graph import Graph
from graphdoor.graph.homophily import local_subgraph_homophily
from graphdoor.graph.prompted import EgoBatch, Tokens, attach, chunks
from graphdoor.nn.encoder import Frozen
from graphdoor.pipelines.base import Attachment
from graphdoor.pipelines.hooks import Subgraphs

if TYPE_CHECKING:
    from graphdoor.pipelines.prompt_tuning import PromptTuning


@dataclass(frozen=True, eq=False)
class PromptModel:
    """An All-in-One prompt and a linear head around a frozen encoder."""

    pipeline: "PromptTuning"
    seed: int
    projection: Floats
    encoder: Named
    prompt: Floats
    head: Named
    """A "matrix" and its "bias", for embeddings less their "mean" and divided by their "scale"."""
    columns: Columns | None = None
    """Its training graph's, which it applies to any other graph."""

    def predict(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        standardised = self.standardised(self.embed(graph, nodes, attachment))
        with single_threaded():
            probabilities: Floats = softmax(self.logits(standardised), axis=1)
        return probabilities

    def embed(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        with single_threaded(with_torch=True):
            return self._embedder(graph, nodes).embed_all(self.tokens(attachment))

    def homophily(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        """The local-subgraph homophily of each node's ego network, as the encoder gets it."""
        return self._embedder(graph, nodes).homophily(self.tokens(attachment))

    def learnt(self) -> Named:
        return {"prompt": self.prompt, **self.head}

    def tokens(self, attachment: Attachment | None = None) -> Tokens:
        return Tokens(attachment.around(self.prompt) if attachment else [self.prompt])

    def standardised(self, embeddings: Floats) -> Floats:
        return (embeddings - self.head["mean"]) / self.head["scale"]

    def logits(self, standardised: Floats) -> Floats:
        return standardised @ self.head["matrix"] + self.head["bias"]

    def _embedder(self, graph: Graph, nodes: Ints) -> "Embedder":
        graph = self.pipeline.defended(graph.with_columns_of(self.columns), self.seed)
        return Embedder(self, graph, self.pipeline.egos(graph, nodes), "prediction")


class Embedder:
    """A model's frozen encoder and its defences, ready for one set of ego networks."""

    def __init__(self, model: PromptModel, graph: Graph, egos: Egos, phase: str) -> None:
        if graph.num_features != len(model.projection):
            raise GraphdoorError(
                f"The graph has {graph.num_features} features; "
                f"give it the model's {len(model.projection)}."
            )
        # Only the nodes in use are projected, and the ego networks are renumbered to match.
        used = np.zeros(graph.num_nodes, bool)
        used[egos.nodes] = True
        self._features = graph.scaled_features[np.flatnonzero(used)] @ model.projection
        self._egos = replace(egos, nodes=offsets(used).take(egos.nodes))
        pipeline, self._weights = model.pipeline, model.encoder
        self._network = pipeline.architecture.encoder()
        self._defenses, self._rng = pipeline.defenses, stream(model.seed, f"defence in {phase}")
        changes_subgraphs = any(defense.uses("on_subgraphs") for defense in self._defenses)
        self._copies_tokens = changes_subgraphs or not self._network.shares_tokens

    def embed(
        self, chosen: Ints, tokens: Tokens, rng: np.random.Generator | None = None
    ) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The embeddings of the `chosen` ego networks, and the pullback to the tokens."""
        rng = rng or self._rng
        batch, copied = self._batch(chosen, tokens, rng, self_loops=self._network.self_loops)
        embeddings, pullback = self._encode(batch)
        for defense in self._defenses:
            embeddings = defense.on_embeddings(embeddings, rng)
        if copied is None:
            return embeddings, pullback
        is_copy = np.arange(len(tokens.values))[:, None] == copied
        return embeddings, lambda gradient: is_copy.astype(np.float32) @ pullback(gradient)

    def embed_all(self, tokens: Tokens, chosen: Ints | None = None) -> Floats:
        """The embeddings of the `chosen` ego networks or of all, in bounded memory."""
        _ = self._encode  # Made once, before the threads want it.
        return self._in_chunks(lambda piece, rng: self.embed(piece, tokens, rng)[0], chosen)

    def homophily(self, tokens: Tokens) -> Floats:
        def measure(piece: Ints, rng: np.random.Generator) -> Floats:
            batch, _ = self._batch(piece, tokens, rng, self_loops=False)
            return local_subgraph_homophily(batch, self._features)

        return self._in_chunks(measure, None)

    @cached_property
    def _encode(self) -> Frozen:
        return self._network.frozen(self._weights, self._features)

    def _batch(
        self, chosen: Ints, tokens: Tokens, rng: np.random.Generator, *, self_loops: bool
    ) -> tuple[EgoBatch, Ints | None]:
        """What the encoder gets and, if the tokens were copied, what each row copies."""
        if not self._copies_tokens:
            return attach(self._egos, chosen, self._features, tokens, self_loops=self_loops), None
        shared = attach(self._egos, chosen, self._features, tokens)
        subgraphs, copied = Subgraphs.of(shared, self._features, rng)
        for defense in self._defenses:
            subgraphs = defense.on_subgraphs(subgraphs, rng)
        return subgraphs.as_batch(self_loops=self_loops), copied

    def _in_chunks(
        self, work: Callable[[Ints, np.random.Generator], Floats], chosen: Ints | None
    ) -> Floats:
        chosen = np.arange(len(self._egos)) if chosen is None else chosen
        pieces = list(chunks(self._egos, chosen, self._network.chunk_rows))
        jobs = zip(pieces, self._rng.spawn(len(pieces)), strict=True)
        return np.concatenate(map_on_spare_cores(lambda job: work(*job), jobs))
