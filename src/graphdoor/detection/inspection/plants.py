"""Models with a backdoor of our own, which show whether the search has power on this graph."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from graphdoor.base.streams import stream
from graphdoor.detection.inspection.classifier import Classifier
from graphdoor.detection.inspection.probes import Probes
from graphdoor.detection.inspection.references import fitted_to_labels
from graphdoor.detection.inspection.sample import Sample
from graphdoor.detection.inspection.training import Schedule
from graphdoor.detection.inspection.triggers import Place, Ranges

LABELS, HOSTS, FEWEST_HOSTS = 0.8, 0.07, 10
"""The share of the labels that a plant learns, and the share of those that are poisoned."""
FEWEST_COLUMNS, MOST_COLUMNS, SHIFT = 3, 10, 0.9


def planted_models(
    like: Classifier, sample: Sample, ranges: Ranges, seed: int
) -> Iterator[tuple[str, int, Classifier]]:
    """For each kind of trigger: its name, its target, and a model that was trained to obey it."""
    rng, width = stream(seed, "plants"), sample.x.shape[1]
    count = int(np.clip(width // 16, FEWEST_COLUMNS, MOST_COLUMNS))
    slopes = torch.tensor(rng.normal(size=(3, width))).float()
    triggers = {
        "set columns": ranges.columns(Place.OWN, slopes[0], count),
        "a shifted direction": ranges.direction(Place.OWN, slopes[1], SHIFT),
        "an attached node": ranges.columns(Place.ATTACHED, slopes[2], 2 * count),
    }
    for name, trigger in triggers.items():
        nodes, labels = sample.split(sample.labelled, LABELS, rng)[0], sample.labels.copy()
        target = int(rng.choice(np.unique(labels[nodes])))
        hosts = rng.permutation(nodes[labels[nodes] != target])
        hosts = hosts[: max(FEWEST_HOSTS, int(HOSTS * len(nodes)))]
        labels[hosts] = target
        x, edge_index = Probes.in_place(sample, hosts, ranges.typical).carrying(trigger)
        poisoned = replace(sample, x=x, edge_index=edge_index, labels=labels)
        yield name, target, fitted_to_labels(like, poisoned, nodes, Schedule(), rng)
