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


def with_orthogonal_maps(weights: Named, rng: np.random.Generator) -> Named:
    """One random orthogonal matrix per square layer, as both its values and its skip."""
    both = layers(weights)
    for layer in both:
        orthogonal, triangle = np.linalg.qr(rng.normal(size=layer["values"].shape))
        for name in {"values", "skip"} & layer.keys():
            layer[name] = (orthogonal * np.sign(triangle.diagonal())).astype(np.float32, order="C")
    return join(*both)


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
