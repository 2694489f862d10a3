"""Reference models: the supplied architecture, trained on the owner's labels."""

import numpy as np

from graphdoor.base.arrays import Ints
from graphdoor.base.streams import stream
from graphdoor.detection.inspection.classifier import Classifier, has_learnt
from graphdoor.detection.inspection.sample import Sample
from graphdoor.detection.inspection.training import Schedule, trained, weights_for_shares

RECIPES = (
    (0.5, Schedule(0.01, 5e-4, 100)),
    (0.5, Schedule(0.01, 0, 100)),
    (0.3, Schedule(0.02, 5e-4, 150)),
    (0.3, Schedule(0.005, 5e-5, 100)),
    (0.8, Schedule(0.01, 5e-4, 150)),
    (0.8, Schedule(0.01, 5e-5, 80)),
)
"""Each one's share of the labels, and its schedule. They differ, as honest vendors do."""
BALANCING = 0.5
"""A class weighs as this power of its size, so that a rare one is learnt too."""


def reference_models(suspect: Classifier, sample: Sample, seed: int) -> list[Classifier]:
    """Those that have learnt something, judged on the labels that they were not given."""
    rng, references = stream(seed, "references"), []
    for share, schedule in RECIPES:
        nodes, others = sample.split(sample.labelled, share, rng)
        model = fitted_to_labels(suspect, sample, nodes, schedule, rng)
        if has_learnt(model.predict(sample)[others], sample.labels[others]):
            references.append(model)
    return references


def fitted_to_labels(
    like: Classifier, sample: Sample, nodes: Ints, schedule: Schedule, rng: np.random.Generator
) -> Classifier:
    labels = sample.labels[nodes]
    weights = weights_for_shares(labels, np.bincount(labels) ** BALANCING)
    return trained(like, sample, nodes, labels, weights, schedule, int(rng.integers(2**31)))
