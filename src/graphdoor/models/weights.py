"""A network's weights: one flat dictionary, with names such as "first.values"."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from graphdoor.base.arrays import Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.models.backbones import Backbone

Array = TypeVar("Array")


def initial_weights(backbone: Backbone, widths: Sequence[int], rng: np.random.Generator) -> Named:
    """Draw random weights for layers between these widths, from the input's to the output's."""
    return join(*(backbone.initialise(*pair, rng) for pair in pairwise(widths)))


def with_orthogonal_maps(weights: Named, rng: np.random.Generator) -> Named:
    """Give each square layer one random orthogonal matrix as both its values and its skip."""
    stack = layers(weights)
    for layer in stack:
        orthogonal, triangle = np.linalg.qr(rng.normal(size=layer["values"].shape))
        for name in {"values", "skip"} & layer.keys():
            layer[name] = (orthogonal * np.sign(triangle.diagonal())).astype(np.float32, order="C")
    return join(*stack)


def from_pyg_state(backbone: Backbone, state: Named) -> Named:
    """Convert the state of two PyG layers to weights; their names must sort in layer order."""
    anchor = f".{backbone.pyg_names['values']}"
    prefixes = sorted(name.removesuffix(anchor) for name in state if name.endswith(anchor))
    converted = [
        {
            our_name: array.reshape(1, -1)
            if our_name.endswith("bias")
            else array.reshape(-1, array.shape[-1]).T
            for our_name, pyg_name in backbone.pyg_names.items()
            if (array := state.get(f"{prefix}.{pyg_name}")) is not None
        }
        for prefix in prefixes
    ]
    others = [
        name for name in state if not name.startswith(tuple(f"{prefix}." for prefix in prefixes))
    ]
    if len(converted) != 2 or others:
        raise GraphdoorError(
            f"The file is not just two {backbone.pyg_layer} layers; give its module as --model."
        )
    return join(*converted)


def join(*stack: Named) -> Named:
    """Merge the layers' weights under the prefixes "first", "middle1" and so on, and "last"."""
    return {
        f"{prefix}.{name}": array
        for prefix, layer in zip(_layer_names(len(stack)), stack, strict=True)
        for name, array in layer.items()
    }


def layers(weights: dict[str, Array]) -> list[dict[str, Array]]:
    """Split the weights into one dictionary per layer, from the first to the last."""
    parts: dict[str, dict[str, Array]] = {}
    for full_name, array in weights.items():
        prefix, _, name = full_name.partition(".")
        parts.setdefault(prefix, {})[name] = array
    return [parts[prefix] for prefix in _layer_names(len(parts))]


def _layer_names(count: int) -> list[str]:
    return ["first", *(f"middle{index}" for index in range(1, count - 1)), "last"][:count]
