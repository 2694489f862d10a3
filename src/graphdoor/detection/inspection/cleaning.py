"""New weights that keep what a supplied model knows about clean nodes, and nothing else.

A student that copies all of a model's answers also copies much of its backdoor, since clean rows
vary a little along the trigger. So the student starts from random weights, and takes over only
those answers with which a model of the owner's own labels agrees.
"""

from typing import NamedTuple

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.streams import stream
from graphdoor.detection.inspection.classifier import Classifier
from graphdoor.detection.inspection.sample import Sample
from graphdoor.detection.inspection.training import Schedule, trained, weights_for_shares

MOST_CELLS = 3e8
HELD_OUT = 0.2
ROUNDS = 2
"""Each round's student decides which answers the next one may take over."""
LABEL_WEIGHT = 2.0
"""Of one of the owner's labels, against an answer of the supplied model."""


class Cleaned(NamedTuple):
    student: Classifier
    held_out: Ints
    """Labelled nodes whose labels no student has seen."""


def cleaned(teacher: Classifier, sample: Sample, seed: int) -> Cleaned:
    rng = stream(seed, "cleaning")
    labelled, held_out = sample.split(sample.labelled, 1 - HELD_OUT, rng)
    answers, is_labelled = teacher.predict(sample), np.isin(np.arange(len(sample.x)), labelled)
    targets = np.where(is_labelled, sample.labels, answers)
    shares, is_taught = _class_shares(answers, sample), is_labelled
    for _ in range(1 + ROUNDS):
        nodes = np.flatnonzero(is_taught)
        weights = weights_for_shares(targets[nodes], shares)
        weights *= np.where(is_labelled[nodes], LABEL_WEIGHT, 1)
        student = trained(
            teacher, sample, nodes, targets[nodes], weights, Schedule(), int(rng.integers(2**31))
        )
        predicted = student.predict(sample)
        is_taught = is_labelled | (predicted == answers)
        # Name each class as often as the teacher does, or a rare one would lose its recall.
        shares = shares * np.sqrt(_class_shares(answers, sample) / _class_shares(predicted, sample))
    return Cleaned(student, held_out)


def _class_shares(predicted: Ints, sample: Sample) -> Floats:
    return np.asarray((np.bincount(predicted, minlength=sample.classes) + 1) / len(predicted))
