"""A network's weights: one flat dictionary, with names such as "first.values"."""

from typing import TypeVar

import numpy as np

from graphdoor.base.arrays import Named
from graphdoor.nn.backbones import Backbone

Array = TypeVar("Array")


def initial_weights(
    backbone: Backbone, inputs: int, hidden: int, outputs: int, rng: np.random.Generator
) -> Named:
    return join(backbone.initialise(inputs, hidden, rng), backbone.initialise(hidden, outputs, rng))


def join(first: Named, last: Named) -> Named:
    layers = {"first": first, "last": last}
    return {f"{at}.{name}": array for at, layer in layers.items() for name, array in layer.items()}


def layers(weights: dict[str, Array]) -> tuple[dict[str, Array], dict[str, Array]]:
    """The first layer's weights and the last one's."""
    parts: dict[str, dict[str, Array]] = {"first": {}, "last": {}}
    for full_name, array in weights.items():
        at, _, name = full_name.partition(".")
        parts[at][name] = array
    return parts["first"], parts["last"]
