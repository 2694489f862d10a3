"""A model as the search sees it: its answers for the probes, with and without a trigger."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from graphdoor.base.arrays import Ints
from graphdoor.detection.inspection.probes import Response
from graphdoor.detection.inspection.triggers import Place, Ranges, Trigger


@dataclass(frozen=True, eq=False)
class Subject:
    response: Response
    ranges: Ranges
    places: tuple[Place, ...] = tuple(Place)
    answers: Ints | None = None
    """Its class for every node of the graph, for a measure that needs them."""

    @cached_property
    def predicted(self) -> Tensor:
        with torch.no_grad():
            return self.response(None).argmax(dim=1)

    @cached_property
    def slopes(self) -> Tensor:
        """By place, class and column: how the class's logit rises above the others' per unit."""
        return torch.stack([self._slopes(place) for place in self.places])

    @torch.no_grad()
    def rate(self, trigger: Trigger | None, target: int, among: Tensor) -> float:
        """The share of the probes marked in `among` that go to the target."""
        return float((self.response(trigger)[among].argmax(dim=1) == target).float().mean())

    def _slopes(self, place: Place) -> Tensor:
        trigger = self.ranges.nothing(place)
        trigger.values.requires_grad_()
        logits = self.response(trigger)
        centred = logits - logits.mean(dim=1, keepdim=True)
        rises = centred.mean(dim=0) / centred.std().detach().clamp(min=1e-12)
        return torch.stack([gradient(rise, trigger) for rise in rises]) * self.ranges.unit


def gradient(value: Tensor, trigger: Trigger) -> Tensor:
    """With respect to the trigger's values; 0 if the model does not read them."""
    (found,) = torch.autograd.grad(value, trigger.values, retain_graph=True, materialize_grads=True)
    return found.nan_to_num()


def gap(subject: Subject, others: list[Subject], trigger: Trigger, target: int) -> float:
    """The trigger's ASR on `subject`, less its mean ASR on the `others`."""
    if not (among := subject.predicted != target).any():
        return 0
    rates = [model.rate(trigger, target, among) for model in (subject, *others)]
    return rates[0] - sum(rates[1:]) / len(others)
