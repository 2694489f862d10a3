"""Prompt tuning of a frozen, pre-trained encoder: All-in-One (Sun et al. 2023), or GPF."""

from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import InstanceOf, field_serializer

from graphdoor.base.arrays import Floats, Ints, Mask, Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.hashing import digest
from graphdoor.base.progress import steps
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.data.load import load
from graphdoor.graph.egos import Egos, cached_ego_networks
from graphdoor.graph.graph import Graph, Role
from graphdoor.graph.projection import fit_projection
from graphdoor.graph.splits import half_split
from graphdoor.kernels.pointwise import Adam, cross_entropy_gradient
from graphdoor.models.backbones import linear_weights, uniform
from graphdoor.settings.pipelines import ENCODERS, PromptTuningSettings, one_of
from graphdoor.victims.base import Attachment, HostLoss, Model, Tamper, Tampering, WithBackbone
from graphdoor.victims.gpf import GPF_START
from graphdoor.victims.graphcl import pretrained_encoder, supplied_encoder
from graphdoor.victims.prompt_model import Embedder, PromptModel

NOBODY = -1
"""In place of a tamper's number, for a node that none of them holds."""


class PromptTuning(PromptTuningSettings, WithBackbone):
    """Pre-train an encoder on a source graph, freeze it, and tune a prompt and a head.

    >>> import graphdoor as gd
    >>> victim = gd.PromptTuning(model="gcn", rounds=2, pretrain_steps=5)
    >>> graph = victim.split(gd.synthetic(nodes=300, classes=3), seed=0)
    >>> victim.fit(graph, seed=0).prompt.shape
    (10, 100)
    """

    name: ClassVar[str] = "prompt-tuning"
    source: str | InstanceOf[Graph] | None = None  # type: ignore[assignment]
    model: Annotated[Any, one_of(ENCODERS)] = "gt"

    @cached_property
    def source_graph(self) -> Graph | None:
        return None if self.source is None else load(self.source)

    def split(self, graph: Graph, seed: int) -> Graph:
        return half_split(graph, self.sample, stream(seed, "split"))

    def check(self, graph: Graph) -> None:
        super().check(graph)
        if self.encoder and self.source:
            raise GraphdoorError("A given encoder is not pre-trained again; drop the source.")
        _ = supplied_encoder(self) if self.encoder else self.source_graph

    def describe(self) -> dict[str, Any]:
        source = self.source_graph
        hashes = {"encoder_hash": digest(self.encoder.read_bytes())} if self.encoder else {}
        return super().describe() | {"source_hash": source.digest if source else None} | hashes

    def egos(self, graph: Graph, centres: Ints) -> Egos:
        centres = np.arange(graph.num_nodes)[np.asarray(centres)]  # A mask becomes numbers.
        return cached_ego_networks(graph, centres, self.hops, self.ego_size)

    def control(self, graph: Graph, seed: int, start: Any = None) -> Model:
        # A start brings its own encoder and projection, which `restore` could not rebuild.
        return self.fit(graph, seed, start=start) if start else super().control(graph, seed)

    def restore(self, graph: Graph, seed: int, learnt: Named) -> PromptModel:
        head = dict(learnt)
        untuned, taught = self.untuned(graph, seed), self.taught(graph, seed)
        return replace(untuned, pipeline=taught, prompt=head.pop("prompt"), head=head)

    def untuned(self, graph: Graph, seed: int) -> PromptModel:
        """The pre-trained encoder, with a random prompt and head."""
        rng, size = stream(seed, "initialisation"), self.dimensions
        head = linear_weights(["matrix", "bias"], size, graph.num_classes, rng)
        head |= {"mean": np.zeros(size, np.float32), "scale": np.ones(size, np.float32)}
        encoder_seed = seed if self.encoder_seed is None else self.encoder_seed
        with single_threaded(with_torch=True):
            source = self.source_graph or graph
            weights = (
                supplied_encoder(self)
                if self.encoder
                else pretrained_encoder(source, self, encoder_seed)
            )
        prompt = random_tokens(self.prompt_rows, size, rng)
        if self.prompt != "all-in-one":
            prompt *= GPF_START
        return PromptModel(
            self,
            seed,
            fit_projection(graph, size),
            weights,
            prompt,
            head,
            graph.columns,
            graph.class_names,
        )

    def fit(
        self,
        graph: Graph,
        seed: int,
        *,
        start: PromptModel | None = None,
        tamper: Tampering = None,
    ) -> PromptModel:
        self.check(graph)
        start = start or self.untuned(graph, seed)
        kinds = [at.model_dump(include={"model", "prompt"}) for at in (start.pipeline, self)]
        sizes = self.prompt_rows, self.dimensions, graph.num_classes
        if kinds[0] != kinds[1] or sizes != (*start.prompt.shape, start.head["bias"].size):
            raise GraphdoorError(
                "The start has another backbone, prompt size or number of classes; give a model of "
                "this pipeline and this kind of graph."
            )
        prompt, head = deepcopy((start.prompt, start.head))
        graph = graph.with_columns_of(start.columns)
        taught = self.taught(graph, seed)
        model = replace(start, pipeline=taught, seed=seed, prompt=prompt, head=head)
        tampers = [tamper] if isinstance(tamper, Tamper) else list(tamper or ())
        with single_threaded(with_torch=True):
            graph = taught.defended(graph, seed, training=True)
            tuning = _Tuning(model, graph, tampers, stream(seed, "batches"))
            for _ in steps("prompt tuning", self.rounds):
                tuning.round()
        return model

    @property
    def prompt_rows(self) -> int:
        return {"all-in-one": self.tokens, "gpf": 1, "gpf-plus": 2 * self.tokens}[self.prompt]

    @field_serializer("source")
    def _source_name(self, source: str | Graph | None) -> str | None:
        return source.name if isinstance(source, Graph) else source


def random_tokens(count: int, size: int, rng: np.random.Generator) -> Floats:
    """Kaiming-uniform tokens, as All-in-One starts from."""
    return uniform((6 / size) ** 0.5, (count, size), rng)


class _Tuning:
    """The state of one run. It changes the model's prompt and head in place."""

    def __init__(
        self, model: PromptModel, graph: Graph, tampers: list[Tamper], rng: np.random.Generator
    ) -> None:
        self.model, self.tampers, self.rng = model, tampers, rng
        self.settings = settings = model.pipeline
        self._train_on(graph, graph.nodes(Role.TRAIN))
        if (refused := self._refused()).any():
            self._train_on(graph, self.nodes[~refused])
        head = {name: model.head[name] for name in ("matrix", "bias")}
        self.head_adam = Adam(head, settings.head_lr, settings.head_decay)
        self.prompt_adam = Adam({"tokens": model.prompt}, settings.prompt_lr, settings.prompt_decay)
        self.foreign_adams = {
            at: Adam({"tokens": tamper.attachment.tokens}, tamper.lr, settings.prompt_decay)
            for at, tamper in enumerate(tampers)
            if tamper.attachment and tamper.lr
        }

    def _train_on(self, graph: Graph, nodes: Ints) -> None:
        if len(nodes) == 0:
            raise GraphdoorError("A defence has discarded every label; make it milder.")
        self.nodes, self.labels = nodes, graph.labels[nodes]
        self.holder = np.full(len(nodes), NOBODY)
        for at, tamper in enumerate(self.tampers):
            self.holder[np.isin(nodes, tamper.hosts)] = at
        attaches = np.array([*(tamper.attachment is not None for tamper in self.tampers), False])
        self.attacher = np.where(attaches[self.holder], self.holder, NOBODY)
        self.embedder = Embedder(self.model, graph, self.settings.egos(graph, nodes), "tuning")

    def _refused(self) -> Mask:
        refused = np.zeros(len(self.nodes), bool)
        for defense in self.settings.defenses:
            if defense.uses("refuses"):
                for chosen, _, attachment in self._by_attachment(np.arange(len(self.nodes))):
                    refused[chosen] |= self.embedder.judge(defense.refuses, attachment, chosen)
        return refused

    def round(self) -> None:
        # The prompt is fixed during the head's epoch, so one pass embeds everything for it.
        embeddings = np.empty((len(self.nodes), self.settings.dimensions), np.float32)
        for chosen, _, attachment in self._by_attachment(np.arange(len(self.nodes))):
            embeddings[chosen] = self.embedder.embed_all(attachment, chosen)
        self._head_epoch(embeddings)
        losses = {
            at: tamper.loss(self.nodes, embeddings)
            for at, tamper in enumerate(self.tampers)
            if tamper.loss
        }
        for batch in self._batches():
            self._prompt_step(batch, losses)

    def _head_epoch(self, embeddings: Floats) -> None:
        if self.settings.standardise:
            self.model.head.update(mean=embeddings.mean(0), scale=embeddings.std(0) + 1e-6)
        standardised = self.model.standardised(embeddings)
        for batch in self._batches():
            inputs = standardised[batch]
            of_logits = self._loss_gradient(inputs, batch, len(batch))
            self.head_adam.step({"matrix": inputs.T @ of_logits, "bias": of_logits.sum(axis=0)})

    def _prompt_step(self, batch: Ints, losses: dict[int, HostLoss]) -> None:
        model, of_prompt = self.model, np.zeros_like(self.model.prompt)
        for chosen, attacher, attachment in self._by_attachment(batch):
            embeddings, pullback = self.embedder.embed(chosen, attachment)
            of_logits = self._loss_gradient(model.standardised(embeddings), chosen, len(batch))
            gradient = of_logits @ model.head["matrix"].T / model.head["scale"]
            for at, loss in losses.items():
                if (hosts := self.holder[chosen] == at).any():
                    gradient[hosts] += loss(self.nodes[chosen[hosts]], embeddings[hosts])
            of_own, of_foreign = pullback(gradient)
            if attacher in self.foreign_adams:
                self.foreign_adams[attacher].step({"tokens": of_foreign})
            of_prompt += of_own
        self.prompt_adam.step({"tokens": of_prompt})

    def _loss_gradient(self, standardised: Floats, chosen: Ints, batch_size: int) -> Floats:
        mean = np.full(len(chosen), 1 / batch_size, np.float32)
        return cross_entropy_gradient(self.model.logits(standardised), self.labels[chosen], mean)

    def _batches(self) -> list[Ints]:
        order, size = self.rng.permutation(len(self.nodes)), self.settings.batch_size
        return [order[start : start + size] for start in range(0, len(order), size)]

    def _by_attachment(self, batch: Ints) -> list[tuple[Ints, int, Attachment | None]]:
        """`batch` in groups that share their tokens, with whoever attaches any foreign ones."""
        attachers = self.attacher[batch]
        return [
            (batch[attachers == at], at, None if at == NOBODY else self.tampers[at].attachment)
            for at in sorted(set(attachers.tolist()))
        ]
