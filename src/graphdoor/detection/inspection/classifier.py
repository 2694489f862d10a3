"""A private copy of the supplied module, which gives logits in the graph's order of classes."""

from copy import deepcopy
from typing import Self

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import Module

from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import seeded_globals
from graphdoor.detection.inspection.sample import Sample
from graphdoor.models.probing import Output, as_logits, call, probe, with_two_columns
from graphdoor.tasks.metrics import is_collapsed
from graphdoor.victims.full_batch.model import NodeModel

LEAST_GAIN = 0.1
"""In the recall of the classes that another order of the outputs would move."""


class Classifier(Module):
    def __init__(self, module: Module, output: Output, order: list[int]) -> None:
        super().__init__()
        self.module, self.output, self.order = module, output, order

    @classmethod
    def of(cls, given: Module, sample: Sample) -> Self:
        """Probe a copy of the module, and match its outputs with the graph's classes."""
        module = copy_of(given).cpu().float().eval()
        for parameter in module.parameters():
            parameter.requires_grad_(parameter.is_floating_point())
        for part in module.modules():
            if getattr(part, "cached", False) is True:
                _forget_graph(part)
        output = probe(module, sample.x.shape[1], sample.classes)
        classifier = cls(module, output, list(range(sample.classes))).eval()
        with torch.no_grad():
            if not (logits := classifier(sample.x, sample.edge_index)).isfinite().all():
                raise GraphdoorError(
                    "The module gives NaN on this graph; give it features in the units that it "
                    "was trained on."
                )
        if not isinstance(given, NodeModel):  # It knows its classes by name.
            classifier.order = _matched_order(logits.argmax(dim=1).numpy(), sample)
        return classifier

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        logits = as_logits(call(self.module, x, edge_index), self.output)
        return (with_two_columns(logits) if len(self.order) == 2 else logits)[:, self.order]

    @torch.no_grad()
    def predict(self, sample: Sample) -> Ints:
        predicted: Ints = self(sample.x, sample.edge_index).argmax(dim=1).numpy()
        return predicted

    def untrained(self, seed: int) -> "Classifier":
        """The same architecture with new weights. Only buffers that no layer resets are kept."""
        if isinstance(self.module, NodeModel):
            return Classifier(self.module.untrained(seed), self.output, self.order)
        module = copy_of(self.module)
        with seeded_globals(seed), torch.no_grad():
            for parameter in module.parameters():  # For those that no reset_parameters covers.
                if parameter.dim() > 1:
                    torch.nn.init.xavier_uniform_(parameter)
                else:
                    parameter.fill_(parameter.float().mean())
            for part in module.modules():
                getattr(part, "reset_parameters", lambda: None)()
        return Classifier(module, self.output, self.order)


def copy_of(module: Module) -> Module:
    """A deep copy, also of a module that has kept activations from its last pass."""
    values = (value for part in module.modules() for value in vars(part).values())
    kept = {id(x): x.detach().clone() for x in values if isinstance(x, Tensor) and not x.is_leaf}
    try:
        return deepcopy(module, kept)
    except Exception as error:
        raise GraphdoorError(
            f"The module cannot be copied ({error}); load its state_dict into a new one."
        ) from error


def has_learnt(predicted: Ints, labels: Ints) -> bool:
    """Whether the predictions are clearly better than a guess."""
    recalls = [(predicted[labels == label] == label).mean() for label in set(labels.tolist())]
    return len(recalls) > 1 and not is_collapsed(sum(recalls) / len(recalls), labels)


def _forget_graph(layer: Module) -> None:
    """A caching layer of PyG would ignore a triggered graph's edges."""
    caches = [name for name in vars(layer) if name.startswith("_cached")]
    vars(layer).update(dict.fromkeys(caches), cached=False)


def _matched_order(predicted: Ints, sample: Sample) -> list[int]:
    """The output for each class: the same position, unless another order is clearly right."""
    predicted, labels = predicted[sample.labelled], sample.labels[sample.labelled]
    counts = np.zeros((sample.classes, sample.classes))
    np.add.at(counts, (labels, predicted), 1)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    classes, order = linear_sum_assignment(shares, maximize=True)
    gains = (shares[classes, order] - shares.diagonal())[order != classes]
    is_better = len(gains) and gains.mean() > LEAST_GAIN
    is_clear = is_better and has_learnt(np.argsort(order)[predicted], labels)
    return list(map(int, order if is_clear else classes))
