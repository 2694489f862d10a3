"""A network's weights: one flat dictionary, with names such as "first.values"."""

from typing import TypeVar

import numpy as np

from graphdoor.base.arrays import Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.models.backbones import Backbone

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


def from_pyg_state(backbone: Backbone, state: Named) -> Named:
    """From the state of two of PyG's layers, under any two names of which the first sorts first."""
    anchor = f".{backbone.pyg_names['values']}"
    prefixes = sorted(name.removesuffix(anchor) for name in state if name.endswith(anchor))
    found = [
        {
            ours: array.reshape(1, -1)
            if ours.endswith("bias")
            else array.reshape(-1, array.shape[-1]).T
            for ours, theirs in backbone.pyg_names.items()
            if (array := state.get(f"{prefix}.{theirs}")) is not None
        }
        for prefix in prefixes
    ]
    others = [name for name in state if not name.startswith(tuple(f"{at}." for at in prefixes))]
    if len(found) != 2 or others:
        raise GraphdoorError(
            f"The file is not just two {backbone.pyg_layer} layers; give its module as --model."
        )
    return join(*found)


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
