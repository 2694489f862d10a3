"""The measure for few columns: how far a small trigger sways one model and not the others."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import normalize

from graphdoor.detection.inspection.subject import Subject, gap, gradient
from graphdoor.detection.inspection.triggers import Place, Trigger

STEP_SIZE = 0.7
ATTACHED_FACTOR = 2
"""An attached node is one neighbour among several, so its trigger may be this much larger."""


class Sway:
    """`counts` are the numbers of columns to try, and `sizes` the lengths of directions."""

    name = "sway of a small trigger"
    least_spread, common, class_specific = 0.05, 0.0, 1.0
    ceiling: float | None = 1.0

    def __init__(
        self,
        counts: tuple[int, ...] = (2, 3),
        sizes: tuple[float, ...] = (0.35, 0.5),
        threshold: float = 4.5,
        doubtful: float = 2.4,
    ) -> None:
        self._counts, self._sizes = counts, sizes
        self.threshold, self.doubtful = threshold, doubtful

    def __call__(self, subject: Subject, others: list[Subject]) -> Tensor:
        def mean_gap(place: Place, target: int) -> float:
            tried = list(self._triggers(subject, others, place, target))
            return sum(gap(subject, others, trigger, target) for trigger in tried) / len(tried)

        classes = range(subject.slopes.shape[1])
        return torch.tensor([[mean_gap(p, target) for target in classes] for p in subject.places])

    def trigger(
        self, subject: Subject, others: list[Subject], place: Place, target: int
    ) -> Trigger:
        tried = self._triggers(subject, others, place, target)
        return max(tried, key=lambda trigger: gap(subject, others, trigger, target))

    def _triggers(
        self, subject: Subject, others: list[Subject], place: Place, target: int
    ) -> Iterator[Trigger]:
        """One of each form, kept clear of the directions that move the other models."""
        ranges, row = subject.ranges, subject.places.index(place)
        factor = ATTACHED_FACTOR if place == Place.ATTACHED else 1
        forms: list[Callable[[Tensor], Trigger]] = [
            *(partial(ranges.columns, place, count=factor * count) for count in self._counts),
            *(partial(ranges.direction, place, size=factor * size) for size in self._sizes),
        ]
        shared = torch.stack([other.slopes[row] for other in others]).mean(dim=0)
        honest = torch.linalg.qr(shared[:-1].T).Q[:, : len(ranges.unit) // 2]
        clear = torch.eye(len(honest)) - honest @ honest.T
        slope = normalize(subject.slopes[row, target], dim=0)
        for form in forms:  # A backdoor's units may wake only when a trigger is near.
            ascent = normalize(_ascent(subject, form(clear @ slope), target), dim=0)
            yield form(clear @ (slope + STEP_SIZE * ascent))


def _ascent(subject: Subject, trigger: Trigger, target: int) -> Tensor:
    """The slope that makes the target's lead both large and alike for all other classes' nodes."""
    trigger.values.requires_grad_()
    logits = subject.response(trigger)[subject.predicted != target]
    if len(logits) < 2:
        return torch.zeros_like(trigger.values)
    leads = logits[:, target] - logits[:, torch.arange(logits.shape[1]) != target].amax(dim=1)
    return gradient(leads.mean() / leads.std(), trigger) * subject.ranges.unit
