"""Training a new model of the supplied architecture."""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.progress import steps
from graphdoor.base.streams import seeded_globals
from graphdoor.detection.inspection.classifier import Classifier
from graphdoor.detection.inspection.sample import Sample


class Schedule(NamedTuple):
    lr: float = 0.01
    weight_decay: float = 5e-4
    epochs: int = 100


def trained(
    like: Classifier,
    sample: Sample,
    nodes: Ints,
    targets: Ints,
    weights: Floats,
    schedule: Schedule,
    seed: int,
) -> Classifier:
    """A model that has learnt these nodes' `targets`, from nothing of `like` but its layers."""
    model = like.untrained(seed).train()
    optimiser = torch.optim.Adam(
        model.parameters(), schedule.lr, weight_decay=schedule.weight_decay
    )
    wanted, importance = torch.tensor(targets), torch.tensor(weights / weights.sum()).float()
    with seeded_globals(seed):
        for _ in steps("training", schedule.epochs):
            optimiser.zero_grad()
            logits = model(sample.x, sample.edge_index)[nodes]
            torch.autograd.backward(cross_entropy(logits, wanted, reduction="none") @ importance)
            optimiser.step()
    return model.eval()


def weights_for_shares(targets: Ints, shares: Floats) -> Floats:
    """A weight for each example, so that each class has its share of the loss."""
    return np.asarray(shares[targets] / np.bincount(targets)[targets])
