"""The model that prompt tuning gives."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.errors import GraphdoorError, expect
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph
from graphdoor.graph.homophily import local_subgraph_homophily
from graphdoor.graph.layout import Layout
from graphdoor.graph.prompted import EgoBatch
from graphdoor.kernels.edges import offsets
from graphdoor.models.autograd import BUFFER, Pullback, Tensors, as_torch_function
from graphdoor.models.parameters import Parameters
from graphdoor.victims.model import InputProbe, Model
from graphdoor.victims.prompts.embedding import PROMPT, SHARED, Embedder, tamper_numbers
from graphdoor.victims.prompts.settings import PromptSettings
from graphdoor.victims.tokens import Attachment, Tamper

TUNED, MEASURED = ("prompt", "matrix", "bias"), ("mean", "scale", "projection")


class PromptModel(Model, torch.nn.Module):
    """A prompt and a linear head around a frozen encoder."""

    pipeline: PromptSettings

    def __init__(self, pipeline: PromptSettings, arrays: Named, seed: int, layout: Layout) -> None:
        super().__init__(pipeline, seed, layout)
        buffers = {BUFFER + name: arrays[name] for name in MEASURED}
        self.tuned = Parameters({name: arrays[name] for name in TUNED} | buffers)
        encoder = {
            name.partition(".")[2]: x for name, x in arrays.items() if name.startswith("encoder.")
        }
        self.frozen = Parameters(encoder, frozen=True)
        self._shared: Attachment | None = None
        self._tampers: Callable[[Graph], Sequence[Tamper]] | None = None

    @property
    def prompt(self) -> Floats:
        return self._arrays()["prompt"]

    @property
    def projection(self) -> Floats:
        """The matrix that takes scaled features to the encoder's inputs."""
        return self._arrays()["projection"]

    @property
    def head(self) -> Named:
        """The linear head's "matrix" and "bias", and the "mean" and "scale" of its inputs."""
        return {name: self._arrays()[name] for name in ("matrix", "bias", "mean", "scale")}

    @property
    def encoder(self) -> Named:
        return self.frozen.arrays()

    @property
    def num_features(self) -> int:
        return len(self.projection)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """Return every node's logits, differentiably in the prompt and the head."""
        if x.requires_grad:
            raise GraphdoorError("A prompt model has no gradient for x; use its input_probe.")
        graph = Graph.from_edges(edge_index.T, x, np.zeros(len(x), int), directed=False)
        graph = graph.replace(
            columns=self.layout.columns, normalise_rows=bool(self.layout.normalise_rows)
        )
        embedder = self.embedder(graph, np.arange(len(x)))
        return self._logits(
            _differentiable_embeddings(embedder, len(x), PROMPT, self._tensors()["prompt"])
        )

    def homophily(
        self, graph: Any, nodes: Any = None, attachment: Attachment | None = None
    ) -> Floats:
        """Return the local-subgraph homophily of each ego network, as the encoder gets it."""
        model = self if attachment is None else self.with_tokens(attachment)
        return model.embedder(*self._defended_inputs(graph, nodes)).measure(
            local_subgraph_homophily
        )

    def degree(self, graph: Any, nodes: Any = None) -> Floats:
        return self.embedder(*self._defended_inputs(graph, nodes)).measure(_mean_degree)

    def foreign_token_counts(self, graph: Any, nodes: Any = None) -> Ints:
        embedder = self.embedder(*self._defended_inputs(graph, nodes))
        return embedder.judge(attrgetter("foreign_token_counts"))

    def input_probe(self, graph: Any, nodes: Any = None) -> InputProbe:
        graph, nodes = self._defended_inputs(graph, nodes)
        # One token must stand for a whole trigger, so it may be as large as ten large rows.
        high = 10 * abs(graph.scaled_features[nodes] @ self.projection).max(axis=0)
        token = np.zeros_like(high)[None]
        embedder = self.with_tokens(Attachment(token)).embedder(graph, nodes)

        def embeddings(rows: Tensor) -> Tensor:
            token[:] = rows.numpy(force=True)
            return _differentiable_embeddings(embedder, len(nodes), SHARED, rows)

        def logits(rows: Tensor) -> Tensor:
            return self._logits(embeddings(rows))

        return InputProbe(token.copy(), -high, high, logits, embeddings)

    def with_tokens(self, attachment: Attachment) -> Self:
        return self._with(_shared=expect(attachment, Attachment, "tokens", "give a gd.Attachment"))

    def with_prompt(self, prompt: Floats) -> "PromptModel":
        """Return the same encoder and head with another prompt."""
        arrays = self.stored_arrays() | {"prompt": np.array(prompt, np.float32)}
        return PromptModel(self.pipeline, arrays, self.seed, self.layout)

    def as_observed(self, order: Ints, tampers: Sequence[Tamper]) -> Self:
        """Return a model whose hosts keep their training tokens, on that graph and any copy."""
        hosts = [np.flatnonzero(np.isin(order, tamper.hosts)) for tamper in tampers]

        def tampers_for(graph: Graph) -> list[Tamper]:
            rows = (np.flatnonzero(np.isin(graph.ids, ids)) for ids in hosts)
            return [replace(tamper, hosts=next(rows)) for tamper in tampers]

        return self._with(_tampers=tampers_for)

    def stored_arrays(self) -> Named:
        return self._arrays() | {f"encoder.{name}": x for name, x in self.encoder.items()}

    def embedder(
        self, graph: Graph, nodes: Ints, phase: str = "prediction", tampers: Sequence[Tamper] = ()
    ) -> Embedder:
        """Prepare to embed the ego networks of `nodes`, in a graph that the defences have seen."""
        tampers = tampers if self._tampers is None else self._tampers(graph)
        foreign = {
            number: tamper.attachment for number, tamper in enumerate(tampers) if tamper.attachment
        }
        foreign |= {SHARED: self._shared} if self._shared else {}
        # Only the nodes in use are projected, and the ego networks are renumbered to match.
        egos, is_used = self.pipeline.egos(graph, nodes), np.zeros(graph.num_nodes, bool)
        is_used[egos.nodes] = True
        return Embedder(
            self.pipeline,
            self.encoder,
            self.prompt,
            replace(egos, nodes=offsets(is_used).take(egos.nodes)),
            graph.scaled_features[np.flatnonzero(is_used)] @ self.projection,
            tamper_numbers(nodes, tampers),
            foreign,
            stream(self.seed, f"defence in {phase}"),
        )

    def _predictor(self, graph: Graph, nodes: Ints) -> Callable[[], Floats]:
        if len(nodes) == 0:
            return lambda: np.empty((0, self.head["bias"].size), np.float32)
        embedder = self.embedder(graph, nodes)

        def predict() -> Floats:
            logits = self._logits(torch.from_numpy(embedder.embed_all()))
            return logits.softmax(dim=1).numpy(force=True)

        return predict

    def _embeddings(self, graph: Graph, nodes: Ints) -> Floats:
        return self.embedder(graph, nodes).embed_all()

    def _logits(self, embeddings: Tensor) -> Tensor:
        head = self._tensors()
        return (embeddings - head["mean"]) / head["scale"] @ head["matrix"] + head["bias"]

    def _tensors(self) -> Tensors:
        return {name.removeprefix(BUFFER): x.cpu() for name, x in self.tuned.tensors().items()}

    def _arrays(self) -> Named:
        return {name.removeprefix(BUFFER): x for name, x in self.tuned.arrays().items()}


def _differentiable_embeddings(embedder: Embedder, count: int, key: int, tokens: Tensor) -> Tensor:
    """Embed all inputs, with autograd to `tokens`, which the embedder holds under `key`."""

    def forward(_: Named) -> tuple[tuple[Floats], Pullback]:
        embeddings, pullback = embedder.embed(np.arange(count))
        return (embeddings,), lambda gradient: {"tokens": pullback(gradient)[key]}

    return as_torch_function(forward, {"tokens": tokens})[0]


def _mean_degree(batch: EgoBatch, _: Floats) -> Floats:
    degrees = batch.edges.degrees.astype(np.float32)[:, None]
    return batch.members.aggregate(batch.members.mean_weights, degrees)[:, 0]
