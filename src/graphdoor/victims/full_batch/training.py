"""The epochs of a classifier on a whole graph."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.graph.checks import row_numbers
from graphdoor.graph.graph import Graph, Role
from graphdoor.kernels.pointwise import Adam, Dropout, cross_entropy_gradient
from graphdoor.models.autograd import trainable
from graphdoor.models.classifier import Pass
from graphdoor.victims.full_batch.model import NodeModel
from graphdoor.victims.hooks import Loss, TrainingStep
from graphdoor.victims.returns import returned_array


class Training:
    """The state of one training phase, which changes the model's weights in place."""

    def __init__(self, model: NodeModel, graph: Graph, phase: str, loss: Loss | None) -> None:
        self.model, self.weights, seed = model, model.weights, model.seed
        self.settings = settings = model.pipeline
        self.graph = graph = settings.defended(graph, seed, training=True)
        self.network, self.edges = settings.classifier(graph)
        self.optimiser = Adam(trainable(self.weights), settings.lr, settings.weight_decay)
        self.dropout_rng, self.sampling_rng, self.defense_rng = (
            stream(seed, f"{phase} {purpose}") for purpose in ("dropout", "neighbours", "defences")
        )
        self.nodes_to_unlearn: Ints = np.empty(0, int)
        for defense in (defense for defense in settings.defenses if defense.uses("distrusts")):
            suspects = defense.distrusts(graph, stream(seed, f"{defense.name} distrust"))
            suspects = np.intersect1d(
                row_numbers(suspects, graph.num_nodes), graph.nodes(Role.TRAIN)
            )
            self.nodes_to_unlearn = np.union1d(self.nodes_to_unlearn, suspects)
        self.losses: list[Callable[[TrainingStep], Any]] = []
        self.losses += [
            defense.extra_loss for defense in settings.defenses if defense.uses("extra_loss")
        ]
        self.losses += [self._unlearning] * (len(self.nodes_to_unlearn) > 0)
        self.losses += [] if loss is None else [loss]
        self.noisy = [defense for defense in settings.defenses if defense.uses("hidden_noise")]
        self.train = np.setdiff1d(graph.nodes(Role.TRAIN), self.nodes_to_unlearn)
        self.validation = settings.task.examples(graph, Role.VALIDATION)
        self.validation_weights = settings.example_weights(graph.labels[self.validation])
        self._set_targets(np.zeros(graph.num_nodes, int), np.zeros(graph.num_nodes, np.float32))
        self.best: Named = {}
        self.best_score = 0.0

    def relabel(self) -> None:
        """Renew the pseudo-labels."""
        unseen = (Role.TEST,) * self.settings.split_protocol.hides_test_examples
        logits = self.network.forward(self.weights).logits
        excluded = self.graph.nodes(Role.TRAIN, *unseen)
        self._set_targets(*pseudo_labels(logits, excluded, self.settings.confidence))

    def step(self, epoch: int) -> None:
        settings, shape = self.settings, (self.graph.num_nodes, self.settings.hidden)
        size = shape[0] * shape[1] * (settings.layers - 1)
        dropout = Dropout.draw(size, settings.dropout, self.dropout_rng)
        edges = settings.redrawn(self.edges, self.defense_rng)
        if settings.neighbours:
            edges = (edges or self.edges).sample(settings.neighbours, self.sampling_rng)
        noise = None
        for defense in self.noisy:
            drawn = returned_array(
                defense.name, defense.hidden_noise(shape, self.defense_rng), shape
            )
            noise = drawn if noise is None else noise + drawn
        output = self.network.forward(self.weights, dropout, edges, noise)
        grad_logits = cross_entropy_gradient(output.logits, self.labels, self.loss_weights)
        if self.losses:
            self.optimiser.step(self._with_extra_losses(output, grad_logits, epoch))
        else:
            self.optimiser.step(output.pullback(grad_logits))

    def validate(self) -> None:
        """Keep the weights if they are the best so far on the validation nodes."""
        predicted = self.network.forward(self.weights).logits[self.validation].argmax(axis=1)
        is_right = predicted == self.graph.labels[self.validation]
        if (score := float(self.validation_weights[is_right].sum())) > self.best_score:
            self.best_score = score
            self.best = {name: array.copy() for name, array in self.weights.items()}

    def _set_targets(self, labels: Ints, loss_weights: Floats) -> None:
        """Set each node's label and weight in the cross-entropy. Training nodes keep theirs."""
        labels[self.train] = self.graph.labels[self.train]
        weights = self.settings.example_weights(labels[self.train])
        loss_weights[self.train] = weights / max(len(self.train), 1)
        self.labels, self.loss_weights = labels, loss_weights

    def _with_extra_losses(self, output: Pass, grad_logits: Floats, epoch: int) -> Named:
        """Return the weights' gradients, including those of the losses that use autograd."""
        logits, hidden = (torch.from_numpy(x).requires_grad_() for x in output[:2])
        step = TrainingStep(logits, hidden, self.model, self.graph, epoch)
        with torch.enable_grad():
            terms = [
                _checked(term, loss) for loss in self.losses if (term := loss(step)) is not None
            ]
            total = torch.stack(terms).sum() if terms else torch.zeros(())
        if not total.requires_grad:
            return output.pullback(grad_logits)
        parameters = trainable(self.model.network.tensors())
        leaves = [logits, hidden, *parameters.values()]
        grads = torch.autograd.grad(total, leaves, allow_unused=True)
        grad_extra, grad_hidden, *direct = (
            None if x is None else x.contiguous().numpy() for x in grads
        )
        gradients = output.pullback(
            grad_logits + (0 if grad_extra is None else grad_extra), grad_hidden
        )
        for name, gradient in zip(parameters, direct, strict=True):
            if gradient is not None:
                gradients[name] = gradients[name] + gradient
        return gradients

    def _unlearning(self, step: TrainingStep) -> torch.Tensor:
        """Return the mean probability of the labels that are to be unlearnt."""
        nodes = self.nodes_to_unlearn
        probabilities = step.logits[nodes].softmax(dim=1)
        return probabilities[np.arange(len(nodes)), self.graph.labels[nodes]].mean()


def _checked(loss: object, source: object) -> torch.Tensor:
    name = f"The extra loss {getattr(source, '__qualname__', type(source).__name__)}"
    if not isinstance(loss, torch.Tensor) or loss.numel() != 1:
        raise GraphdoorError(f"{name} is no tensor of one value; return one, such as a mean.")
    if not loss.isfinite():
        raise GraphdoorError(f"{name} is no finite number; look for a mean of nothing.")
    if loss and not loss.requires_grad:
        raise GraphdoorError(f"{name} has no gradient; compute it from the step's tensors.")
    return loss.reshape(())


def pseudo_labels(logits: Floats, labelled: Ints, confidence: float) -> tuple[Ints, Floats]:
    """Return each node's predicted class and loss weight, which is 0 if unsure or labelled.

    The weights sum to 1, shared equally among the classes. Otherwise the class with the most
    pseudo-labels gains more of them at every refresh, until it has them all.
    """
    by_class = np.ascontiguousarray(logits.T)  # NumPy reduces a short last axis slowly.
    labels = logits.argmax(axis=1)
    is_confident = softmax(by_class, axis=0).max(axis=0) > confidence
    is_confident[labelled] = False
    counts = np.bincount(labels[is_confident], minlength=len(by_class))
    class_weights = 1 / np.maximum(counts * np.count_nonzero(counts), 1)
    return labels, (is_confident * class_weights[labels]).astype(np.float32)
