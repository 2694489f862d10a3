"""Minimising an ordinary PyTorch loss with the compiled optimiser."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from graphdoor.base.arrays import Named
from graphdoor.kernels.pointwise import Adam
from graphdoor.models.autograd import Tensors, differentiate


class Learner:
    """Weights with their Adam optimiser, which equals `torch.optim.Adam` with less overhead."""

    def __init__(self, weights: Named, lr: float, weight_decay: float = 0) -> None:
        self.weights, self._optimiser = weights, Adam(weights, lr, weight_decay)

    @property
    def detached(self) -> Tensors:
        """The weights as tensors that get no gradient."""
        return {name: torch.from_numpy(array) for name, array in self.weights.items()}

    def step(self, loss: Callable[[Tensors], Tensor], *others: "Learner") -> float:
        """Take one step on `loss(weights)`, along with any `others`, and return that loss."""
        learners = self, *others
        weights = {name: array for learner in learners for name, array in learner.weights.items()}
        value, pullback = differentiate(loss, weights)
        gradients = pullback(np.ones_like(value))
        for learner in learners:
            learner._optimiser.step(gradients)
        return float(value)
