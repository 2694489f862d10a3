"""Pullbacks from PyTorch, for everything that is not worth a kernel."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from graphdoor.base.arrays import Floats, Named
from graphdoor.base.errors import GraphdoorError

if TYPE_CHECKING:
    from torch import Tensor

Tensors: TypeAlias = "dict[str, Tensor]"
BUFFER = "buffer:"
"""Marks what a module keeps but no optimiser trains, such as a batch norm's running mean."""
WIDTHS = f"{BUFFER}module widths"
"""The input and output widths that a user's module was made for."""


def trained(weights: Named) -> Named:
    return {name: array for name, array in weights.items() if not name.startswith(BUFFER)}


def differentiate(
    function: Callable[[Tensors], "Tensor"], inputs: Named, device: str = "cpu"
) -> tuple[Floats, Callable[[Floats], Named]]:
    """`function(inputs)` and its pullback, with the arithmetic on `device`.

    Buffers among the inputs are updated in place.
    """
    import torch

    tensors = {name: torch.tensor(x, device=device) for name, x in inputs.items()}
    leaves = {
        name: x.requires_grad_() for name, x in tensors.items() if not name.startswith(BUFFER)
    }
    with torch.enable_grad():
        result = function(tensors)
    for name in tensors.keys() - leaves.keys():
        inputs[name][...] = tensors[name].numpy(force=True)

    def pullback(gradient: Floats) -> Named:
        given = torch.as_tensor(gradient, device=device)
        found = torch.autograd.grad(result, list(leaves.values()), given, materialize_grads=True)
        return {
            name: x.contiguous().numpy(force=True) for name, x in zip(leaves, found, strict=True)
        }

    return result.contiguous().numpy(force=True), pullback


def check_device(device: str) -> None:
    """Refuse a device that PyTorch cannot compute on here."""
    if device == "cpu":
        return
    import torch

    try:
        torch.ones(1, device=device).sum().item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise GraphdoorError(
            f"The device {device!r} is not available to this PyTorch ({torch.__version__}); "
            "use cpu, or install a build for that device."
        ) from error
