"""GPF and GPF-plus (Fang et al. 2023): prompts that are added to every row's features."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from graphdoor.base.arrays import Floats

Added = tuple[Floats, Callable[[Floats], tuple[Floats, Floats]]]
"""The prompted rows, and the pullback to the prompt and to the given rows."""


def add_vector(prompt: Floats, rows: Floats) -> Added:
    """Add the prompt's one vector to every row (GPF)."""
    return rows + prompt, lambda gradient: (gradient.sum(axis=0, keepdims=True), gradient)


def add_mixture(prompt: Floats, rows: Floats) -> Added:
    """Add to each row an attention-weighted mix of the prompt's vectors (GPF-plus).

    The prompt's first half is the vectors, and its second the keys that rows attend to.
    """
    vectors, keys = np.split(prompt, 2)
    shares = softmax(rows @ keys.T, axis=1)

    def pullback(gradient: Floats) -> tuple[Floats, Floats]:
        grad_shares = gradient @ vectors.T
        grad_scores = shares * (grad_shares - np.vecdot(shares, grad_shares)[:, None])
        grad_prompt = np.concatenate([shares.T @ gradient, grad_scores.T @ rows])
        return grad_prompt, gradient + grad_scores @ keys

    return rows + shares @ vectors, pullback


ADDED_PROMPTS = {"gpf": add_vector, "gpf-plus": add_mixture}
