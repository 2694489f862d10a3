"""GPF and GPF-plus (Fang et al. 2023): prompts that are added to every row's features."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from graphdoor.base.arrays import Floats

Added = tuple[Floats, Callable[[Floats], tuple[Floats, Floats]]]
"""The prompted rows, and the pullback to the prompt and to the given rows."""
GPF_START = 0.1
"""Of a token's usual size, since these vectors move every row."""


def add_vector(prompt: Floats, rows: Floats) -> Added:
    return rows + prompt, lambda gradient: (gradient.sum(axis=0, keepdims=True), gradient)


def add_mixture(prompt: Floats, rows: Floats) -> Added:
    """The prompt's first half is the vectors, and its second the keys that rows attend to."""
    vectors, keys = np.split(prompt, 2)
    shares = softmax(rows @ keys.T, axis=1)

    def pullback(gradient: Floats) -> tuple[Floats, Floats]:
        of_shares = gradient @ vectors.T
        of_scores = shares * (of_shares - np.vecdot(shares, of_shares)[:, None])
        of_prompt = np.concatenate([shares.T @ gradient, of_scores.T @ rows])
        return of_prompt, gradient + of_scores @ keys

    return rows + shares @ vectors, pullback


ADDED_PROMPTS = {"gpf": add_vector, "gpf-plus": add_mixture}
