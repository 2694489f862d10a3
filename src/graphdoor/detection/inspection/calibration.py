"""Scoring a model's measures against those of reference models, each treated as a suspect."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from graphdoor.base.arrays import Floats
from graphdoor.base.progress import steps
from graphdoor.detection.inspection.subject import Subject
from graphdoor.detection.inspection.triggers import Place, Trigger

FEWEST_REFERENCES = 4


class Measure(Protocol):
    name: str
    threshold: float
    """The least score of a finding, in standard deviations of the references' scores."""
    doubtful: float
    """From this score on, a model is not cleared."""
    least_spread: float
    """References that agree more closely than this do so by chance."""
    common: float
    """A backdoor has a target, so this much of what the other classes show is discounted."""
    class_specific: float
    """How far a class is compared with the references' same class, and not with all of theirs."""
    ceiling: float | None
    """The highest value that it can give, if there is one."""

    def __call__(self, subject: Subject, others: list[Subject]) -> Tensor:
        """A value for each place and class, which a backdoor raises."""

    def trigger(
        self, subject: Subject, others: list[Subject], place: Place, target: int
    ) -> Trigger:
        """The trigger behind one of those values."""


class Lead(NamedTuple):
    """The most suspect trigger of a model."""

    trigger: Trigger
    target: int
    score: float


@dataclass(frozen=True, eq=False)
class Calibration:
    measure: Measure
    references: list[Subject]

    @property
    def usual_score(self) -> float:
        """That of the median reference."""
        return float(np.median((self._null / self._spread).max(axis=(1, 2))))

    @property
    def is_saturated(self) -> bool:
        """Whether the references' values are so high that no model could reach the threshold."""
        if self.measure.ceiling is None:
            return False
        highest = self._excess(np.full_like(self._values[0], self.measure.ceiling), self._values)
        return bool((highest / self._spread).max() < self.measure.threshold)

    def lead(self, suspect: Subject) -> Lead:
        values = self.measure(suspect, self.references).numpy()
        scores = self._excess(values, self._values) / self._spread
        row, target = map(int, np.unravel_index(scores.argmax(), scores.shape))
        trigger = self.measure.trigger(suspect, self.references, suspect.places[row], target)
        return Lead(trigger, target, float(scores.max()))

    @cached_property
    def _values(self) -> Floats:
        models = self.references
        return np.array(
            [
                self.measure(models[index], models[:index] + models[index + 1 :]).numpy()
                for index in steps("calibration", len(models))
            ]
        )

    @cached_property
    def _null(self) -> Floats:
        values = self._values
        return np.array(
            [self._excess(row, np.delete(values, n, axis=0)) for n, row in enumerate(values)]
        )

    @cached_property
    def _spread(self) -> Floats:
        spread = np.sqrt(np.mean(self._null**2, axis=(0, 2)))
        return np.asarray(spread.clip(min=self.measure.least_spread)[:, None])

    def _excess(self, values: Floats, references: Floats) -> Floats:
        """By place and class: beyond the references, and beyond the model's own other classes."""
        usual, classes = np.median(references, axis=0), range(values.shape[1])
        overall = usual.mean(axis=1, keepdims=True)
        excess = values - overall - self.measure.class_specific * (usual - overall)
        if len(classes) == 2:  # One class's slope is the other's, reversed.
            return np.asarray(excess)
        others = [np.median(np.delete(excess, target, axis=1), axis=1) for target in classes]
        return np.asarray(excess - self.measure.common * np.transpose(others))
