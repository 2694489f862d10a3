"""The activation, the loss and the optimiser, each in one pass over memory.

A tuning step is about 0.3 ms of arithmetic, so a framework's dispatch would cost more than it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.kernels.jit import kernel
from graphdoor.kernels.rows import empty

LEAK = 0.01


class Dropout(NamedTuple):
    """A dropout mask of one random byte per value, which drops those below `cutoff`."""

    draws: NDArray[np.uint8]
    cutoff: int

    @classmethod
    def draw(cls, size: int, rate: float, rng: np.random.Generator) -> "Dropout":
        draws = rng.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size]
        return cls(draws, round(256 * rate))

    def part(self, index: int, size: int) -> "Dropout":
        """Return the draws for layer `index`, where each layer has `size` values."""
        return Dropout(self.draws[index * size : (index + 1) * size], self.cutoff)

    @property
    def scale(self) -> float:
        return 256 / (256 - self.cutoff)


NO_DROPOUT = Dropout(np.empty(0, np.uint8), 0)


def leaky_relu_dropout(
    values: Floats, signs: Floats, leak: float = LEAK, dropout: Dropout = NO_DROPOUT
) -> Floats:
    """Apply a leaky ReLU and then dropout, with each slope chosen by `signs`.

    Pass `(x, x)` for the forward pass, and `(gradient, x)` for the backward pass.
    """
    out = empty(values.shape)
    flat = values.reshape(-1), signs.reshape(-1), out.reshape(-1)
    _leaky_relu_dropout(*flat, leak, dropout.draws, dropout.cutoff, dropout.scale)
    return out


@kernel
def _leaky_relu_dropout(
    values: Floats, signs: Floats, out: Floats, leak: float, draws: Ints, cutoff: int, scale: float
) -> None:
    high, low, none = np.float32(scale), np.float32(scale * leak), np.float32(0)
    if cutoff == 0:
        for index in range(len(out)):
            out[index] = values[index] * (high if signs[index] > 0 else low)
    else:
        for index in range(len(out)):
            slope = high if signs[index] > 0 else low
            out[index] = values[index] * (slope if draws[index] >= np.uint8(cutoff) else none)


@kernel
def cross_entropy_gradient(logits: Floats, labels: Ints, weights: Floats) -> Floats:
    """Return the logits' gradient of the rows' cross-entropies, summed with `weights`."""
    gradient = np.zeros(logits.shape, np.float32)
    for row in range(len(logits)):
        if weights[row] == 0:
            continue
        largest, total = logits[row, 0], np.float32(0)
        for column in range(logits.shape[1]):
            largest = max(largest, logits[row, column])
        for column in range(logits.shape[1]):
            gradient[row, column] = np.exp(max(logits[row, column] - largest, np.float32(-40)))
            total += gradient[row, column]
        for column in range(logits.shape[1]):
            gradient[row, column] *= weights[row] / total
        gradient[row, labels[row]] -= weights[row]
    return gradient


class Adam:
    """PyTorch's Adam with its default betas, on arrays that it changes in place."""

    def __init__(self, weights: Named, lr: float, decay: float) -> None:
        self._lr, self._decay, self._steps = lr, decay, 0
        self._state = {
            name: (array.reshape(-1, copy=False), np.zeros((2, array.size), np.float32))
            for name, array in weights.items()
        }

    def step(self, gradients: Named) -> None:
        self._steps += 1
        for name, (weights, moments) in self._state.items():
            _adam(weights, gradients[name].ravel(), moments, self._lr, self._decay, self._steps)


@kernel
def _adam(
    weights: Floats, gradient: Floats, moments: Floats, lr: float, decay: float, step: int
) -> None:
    single = np.float32
    step_size, unbias = single(lr / (1 - 0.9**step)), single(1 / np.sqrt(1 - 0.999**step))
    mean, square = moments[0], moments[1]
    for index in range(len(weights)):
        grad = gradient[index] + single(decay) * weights[index]
        mean[index] = single(0.9) * mean[index] + single(0.1) * grad
        square[index] = single(0.999) * square[index] + single(0.001) * grad * grad
        moved = weights[index] - step_size * mean[index] / (
            np.sqrt(square[index]) * unbias + single(1e-8)
        )
        # Decay alone drives unused weights into denormals, which many processors handle slowly.
        weights[index] = moved if abs(moved) > single(1e-15) else single(0)
