"""Building the module that someone's weights belong to, from its class."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from inspect import signature
from itertools import product
from typing import Any

from torch.nn import Module

from graphdoor.base.errors import GraphdoorError, expect, printable
from graphdoor.base.plugins import from_file
from graphdoor.base.streams import seeded_globals
from graphdoor.models.autograd import Tensors

WRAPPERS = ("_orig_mod.", "module.")
"""What torch.compile and DataParallel put before every key."""
MOST_WIDTHS = 12


def module_with(state: Tensors, model: Any, inputs: int, classes: int) -> Module:
    """`model` is a module, a class or function that makes one, or FILE.py:NAME of any of these."""
    make = from_file(model) if isinstance(model, str) else model
    make = (lambda module=make: deepcopy(module)) if isinstance(make, Module) else make
    expect(make, Callable, "model", "give its class, or FILE.py:CLASS")  # type: ignore[arg-type]
    failures = []
    with seeded_globals(0):
        for arguments, guessed in _likely_arguments(state, inputs, classes):
            if _takes(make, arguments):
                try:
                    module = _loaded(make, arguments, state)
                except Exception as error:
                    failures.append(" ".join(printable(str(error)).split())[:300])
                    continue
                if all(_is_confirmed(make, arguments, place, state) for place in guessed):
                    return module
    cause = failures[0] if failures else "it needs arguments that the weights do not show"
    raise GraphdoorError(
        f"The model cannot take these weights for {inputs:,} features and {classes} classes "
        f"({cause}); name a function without arguments that builds the module, as FILE.py:NAME."
    )


def _likely_arguments(
    state: Tensors, inputs: int, classes: int
) -> Iterator[tuple[tuple[int, ...], list[int]]]:
    """Each list of arguments, and the positions in it that the weights must confirm."""
    widths = sorted({size for tensor in state.values() for size in tensor.shape})[:MOST_WIDTHS]
    for outputs in (classes, 1) if classes == 2 else (classes,):
        for plain in ((), (inputs, outputs), (outputs,), (inputs,)):
            added = product(widths, range(len(plain) + 1))
            for sizes in (plain, *((*plain[:n], width, *plain[n:]) for width, n in added)):
                # A lazy layer ignores the number of inputs.
                yield sizes, [n for n, size in enumerate(sizes) if n > 0 or size != inputs]


def _takes(make: Callable[..., Any], arguments: tuple[int, ...]) -> bool:
    with suppress(TypeError):
        signature(make).bind(*arguments)
        return True
    return False


def _is_confirmed(
    make: Callable[..., Any], arguments: tuple[int, ...], position: int, state: Tensors
) -> bool:
    """Whether the weights confirm a guess. They would not, had it gone to a rate or a hop count."""
    doubled = (*arguments[:position], 2 * arguments[position], *arguments[position + 1 :])
    with suppress(Exception):
        _loaded(make, doubled, state)
        return False
    return True


def _loaded(make: Callable[..., Any], arguments: tuple[int, ...], state: Tensors) -> Module:
    module = deepcopy(expect(make(*arguments), Module, "model", "return a torch.nn.Module"))
    for prefix in WRAPPERS:
        if state.keys() != module.state_dict().keys():
            state = {name.removeprefix(prefix): tensor for name, tensor in state.items()}
    module.load_state_dict(state)
    return module.eval()
