"""The rounds of prompt tuning."""

import numpy as np
import torch

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.base.errors import GraphdoorError
from graphdoor.graph.graph import Graph, Role
from graphdoor.kernels.pointwise import Adam, cross_entropy_gradient
from graphdoor.victims.prompts.embedding import PROMPT, tamper_numbers
from graphdoor.victims.prompts.model import PromptModel
from graphdoor.victims.returns import returned_array
from graphdoor.victims.tokens import HostLoss, Tamper


class Tuning:
    """The state of one tuning run, which changes the model's prompt and head in place."""

    def __init__(
        self, model: PromptModel, graph: Graph, tampers: list[Tamper], rng: np.random.Generator
    ) -> None:
        self.model, self.head, self.tampers, self.rng = model, model.head, tampers, rng
        self.settings = settings = model.pipeline
        self._train_on(graph, graph.nodes(Role.TRAIN))
        if (refused := self._refused()).any():
            self._train_on(graph, self.nodes[~refused])
        linear = {name: self.head[name] for name in ("matrix", "bias")}
        self.head_adam = Adam(linear, settings.head_lr, settings.head_decay)
        tuned = {PROMPT: (model.prompt, settings.prompt_lr)} | {
            number: (tamper.attachment.tokens, tamper.lr)
            for number, tamper in enumerate(tampers)
            if tamper.attachment and tamper.lr
        }
        self.token_adams = {
            key: Adam({"tokens": tokens}, lr, settings.prompt_decay)
            for key, (tokens, lr) in tuned.items()
        }

    def round(self) -> None:
        """Run one epoch on the head, and one on the prompt."""
        # The prompt is fixed during the head's epoch, so one pass embeds everything for it.
        embeddings = self.embedder.embed_all()
        self._head_epoch(embeddings)
        losses = {
            number: tamper.loss(self.nodes, embeddings)
            for number, tamper in enumerate(self.tampers)
            if tamper.loss
        }
        for batch in self._batches():
            self._prompt_step(batch, losses)

    def _train_on(self, graph: Graph, nodes: Ints) -> None:
        if len(nodes) == 0:
            raise GraphdoorError("A defence has discarded every label; make it milder.")
        self.nodes, self.labels = nodes, graph.labels[nodes]
        self.weights = self.settings.example_weights(self.labels)
        self.tamper_numbers = tamper_numbers(nodes, self.tampers)
        self.embedder = self.model.embedder(graph, nodes, "tuning", self.tampers)

    def _refused(self) -> Mask:
        refused = np.zeros(len(self.nodes), bool)
        for defense in self.settings.defenses:
            if defense.uses("refuses"):
                marks = self.embedder.judge(defense.refuses)
                refused |= returned_array(defense.name, marks, refused.shape) != 0
        return refused

    def _head_epoch(self, embeddings: Floats) -> None:
        if self.settings.standardise:
            self.head["mean"][:] = embeddings.mean(0)
            self.head["scale"][:] = embeddings.std(0) + 1e-6
        standardised = self._standardised(embeddings)
        for batch in self._batches():
            inputs = standardised[batch]
            grad_logits = self._loss_gradient(inputs, batch)
            self.head_adam.step({"matrix": inputs.T @ grad_logits, "bias": grad_logits.sum(axis=0)})

    def _prompt_step(self, batch: Ints, losses: dict[int, HostLoss]) -> None:
        embeddings, pullback = self.embedder.embed(batch)
        grad_logits = self._loss_gradient(self._standardised(embeddings), batch)
        gradient = grad_logits @ self.head["matrix"].T / self.head["scale"]
        for number, loss in losses.items():
            if (is_host := self.tamper_numbers[batch] == number).any():
                leaf = torch.from_numpy(embeddings[is_host]).requires_grad_()
                with torch.enable_grad():
                    value = loss(self.nodes[batch[is_host]], leaf)
                gradient[is_host] += torch.autograd.grad(value, leaf)[0].numpy()
        for key, grad_tokens in pullback(gradient).items():
            if key in self.token_adams:
                self.token_adams[key].step({"tokens": grad_tokens})

    def _standardised(self, embeddings: Floats) -> Floats:
        return (embeddings - self.head["mean"]) / self.head["scale"]

    def _loss_gradient(self, standardised: Floats, batch: Ints) -> Floats:
        logits = standardised @ self.head["matrix"] + self.head["bias"]
        return cross_entropy_gradient(logits, self.labels[batch], self.weights[batch] / len(batch))

    def _batches(self) -> list[Ints]:
        order, size = self.rng.permutation(len(self.nodes)), self.settings.batch_size
        return [order[start : start + size] for start in range(0, len(order), size)]
