"""What prompt tuning trains, and how it embeds ego networks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import softmax

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.base.threads import map_on_spare_cores, single_threaded
from graphdoor.graph.columns import Columns
from graphdoor.graph.egos import Egos
from graphdoor.graph.graph import Graph
from graphdoor.graph.homophily import local_subgraph_homophily
from graphdoor.graph.prompted import EgoBatch, Tokens, attach, chunks
from graphdoor.kernels.edges import offsets
from graphdoor.models.encoder import Frozen
from graphdoor.victims.base import Attachment
from graphdoor.victims.gpf import ADDED_PROMPTS
from graphdoor.victims.hooks import Subgraphs

if TYPE_CHECKING:
    from graphdoor.victims.prompt_tuning import PromptTuning


@dataclass(frozen=True, eq=False)
class PromptModel:
    """A prompt and a linear head around a frozen encoder."""

    pipeline: "PromptTuning"
    seed: int
    projection: Floats
    encoder: Named
    prompt: Floats
    head: Named
    """A "matrix" and its "bias", for embeddings less their "mean" and divided by their "scale"."""
    columns: Columns | None = None
    """Its training graph's, which it applies to any other graph."""
    classes: tuple[str, ...] = ()

    def predict(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        def once() -> Floats:
            standardised = self.standardised(embedder.embed_all(attachment))
            probabilities: Floats = softmax(self.logits(standardised), axis=1)
            return probabilities

        with single_threaded(with_torch=True):
            embedder = self.embedder(graph, nodes)
            return self.pipeline.voted(once)

    def embed(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        with single_threaded(with_torch=True):
            return self.embedder(graph, nodes).embed_all(attachment)

    def homophily(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        """The local-subgraph homophily of each node's ego network, as the encoder gets it."""
        return self.embedder(graph, nodes).measure(local_subgraph_homophily, attachment)

    def degree(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        """The mean degree in each node's ego network, as the encoder gets it."""
        return self.embedder(graph, nodes).measure(_mean_degree, attachment)

    def strangers(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Ints:
        """How many rows of each input are neither its ego network's nor the prompt's."""
        return self.embedder(graph, nodes).judge(attrgetter("strangers"), attachment)

    def learnt(self) -> Named:
        return {"prompt": self.prompt, **self.head}

    def standardised(self, embeddings: Floats) -> Floats:
        return (embeddings - self.head["mean"]) / self.head["scale"]

    def logits(self, standardised: Floats) -> Floats:
        return standardised @ self.head["matrix"] + self.head["bias"]

    def embedder(self, graph: Graph, nodes: Ints) -> "Embedder":
        graph = self.pipeline.defended(graph.with_columns_of(self.columns), self.seed)
        return Embedder(self, graph, self.pipeline.egos(graph, nodes), "prediction")


def _mean_degree(batch: EgoBatch, _: Floats) -> Floats:
    degrees = batch.edges.degrees.astype(np.float32)[:, None]
    return batch.members.aggregate(batch.members.mean_weights, degrees)[:, 0]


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
        self._prompt, self._adds = model.prompt, ADDED_PROMPTS.get(pipeline.prompt)
        self._own = model.prompt[:0] if self._adds else model.prompt
        self._copies_tokens = changes_subgraphs or self._adds or not self._network.shares_tokens

    def embed(
        self, chosen: Ints, attachment: Attachment | None, rng: np.random.Generator | None = None
    ) -> tuple[Floats, Callable[[Floats], tuple[Floats, Floats]]]:
        """The `chosen` embeddings, and the pullback to the prompt and to the attached tokens."""
        rng = rng or self._rng
        batch, pull_batch = self._batch(chosen, attachment, rng, self._network.self_loops)
        embeddings, pull_encoder = self._encode(batch)
        for defense in self._defenses:
            embeddings = defense.on_embeddings(embeddings, rng)
        return embeddings, lambda gradient: pull_batch(pull_encoder(gradient))

    def embed_all(self, attachment: Attachment | None, chosen: Ints | None = None) -> Floats:
        """The embeddings of the `chosen` ego networks or of all, in bounded memory."""
        _ = self._encode  # Made once, before the threads want it.
        return self._in_chunks(lambda piece, rng: self.embed(piece, attachment, rng)[0], chosen)

    def measure(
        self, measure: Callable[[EgoBatch, Floats], Floats], attachment: Attachment | None
    ) -> Floats:
        """One value for each ego network, from its batch and the nodes' features."""

        def of_piece(piece: Ints, rng: np.random.Generator) -> Floats:
            return measure(self._batch(piece, attachment, rng, False)[0], self._features)

        return self._in_chunks(of_piece, None)

    def judge(
        self,
        judge: Callable[[Subgraphs], np.ndarray],
        attachment: Attachment | None,
        chosen: Ints | None = None,
    ) -> np.ndarray:
        """One value for each ego network, from what reaches the defences."""
        return self._in_chunks(
            lambda piece, rng: judge(self._subgraphs(piece, attachment, rng)[0]), chosen
        )

    @cached_property
    def _encode(self) -> Frozen:
        return self._network.frozen(self._weights, self._features)

    def _batch(
        self, chosen: Ints, attachment: Attachment | None, rng: np.random.Generator, loops: bool
    ) -> tuple[EgoBatch, Callable[[Floats], tuple[Floats, Floats]]]:
        """What the encoder gets, and the pullback from its tokens."""
        tokens = self._tokens(attachment)

        def separate(rows: Floats) -> tuple[Floats, Floats]:
            return attachment.separate(rows) if attachment else (rows, rows[:0])

        if not (self._copies_tokens or (attachment and attachment.two_way)):
            return attach(self._egos, chosen, self._features, tokens, self_loops=loops), separate
        subgraphs, copied = self._subgraphs(chosen, attachment, rng)
        numbers = np.arange(len(tokens.values))
        for defense in self._defenses:
            subgraphs = defense.on_subgraphs(subgraphs, rng)
        if self._adds:
            features, pull_added = self._adds(self._prompt, subgraphs.features)
            subgraphs = replace(subgraphs, features=features)

        def pullback(of_rows: Floats) -> tuple[Floats, Floats]:
            if self._adds:
                of_prompt, of_rows = pull_added(of_rows)
            of_own, of_foreign = separate((numbers[:, None] == copied).astype(np.float32) @ of_rows)
            return of_prompt if self._adds else of_own, of_foreign

        return subgraphs.as_batch(self_loops=loops), pullback

    def _tokens(self, attachment: Attachment | None) -> Tokens:
        if attachment and attachment.tokens.shape[1:] != self._own.shape[1:]:
            raise GraphdoorError(f"The tokens do not fit; give them {self._own.shape[1]} columns.")
        return Tokens(attachment.around(self._own) if attachment else [self._own])

    def _subgraphs(
        self, chosen: Ints, attachment: Attachment | None, rng: np.random.Generator
    ) -> tuple[Subgraphs, Ints]:
        """As they reach the defences, and what each of their rows copies."""
        shared = attach(self._egos, chosen, self._features, self._tokens(attachment))
        subgraphs, copied = Subgraphs.of(shared, self._features, self._own, rng)
        if attachment and attachment.two_way:
            numbers: Any = np.arange(len(shared.tokens))
            subgraphs = subgraphs.two_way(np.isin(copied, attachment.separate(numbers)[1]))
        return subgraphs, copied

    def _in_chunks(
        self, work: Callable[[Ints, np.random.Generator], Floats], chosen: Ints | None
    ) -> Floats:
        chosen = np.arange(len(self._egos)) if chosen is None else chosen
        pieces = list(chunks(self._egos, chosen, self._network.chunk_rows))
        jobs = zip(pieces, self._rng.spawn(len(pieces)), strict=True)
        return np.concatenate(map_on_spare_cores(lambda job: work(*job), jobs))
