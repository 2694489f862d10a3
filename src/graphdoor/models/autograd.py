"""The bridge between PyTorch's autograd and the kernels' pullbacks, in both directions."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from graphdoor.base.arrays import Floats, Named
from graphdoor.base.errors import GraphdoorError

if TYPE_CHECKING:
    from torch import Tensor

Tensors: TypeAlias = "dict[str, Tensor]"
Array = TypeVar("Array")
BUFFER = "buffer:"
"""Marks what a module keeps but no optimiser trains, such as a batch norm's running mean."""
WIDTHS = f"{BUFFER}module widths"
"""The input and output widths that a user's module was made for."""
OUTPUT = f"{BUFFER}module output"
"""What a user's module returns, as the number of a `probing.Output`."""


def trainable(weights: dict[str, Array]) -> dict[str, Array]:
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


Pullback: TypeAlias = Callable[..., Named]
"""From a gradient for each output, or `None` where it is not used, to the inputs' gradients."""


def as_torch_function(
    function: Callable[[Named], tuple[tuple[Floats, ...], Pullback]], inputs: Tensors
) -> "tuple[Tensor, ...]":
    """Run `function` on the tensors' arrays, so that autograd goes through its pullback."""
    outputs: tuple[Tensor, ...] = _bridge().apply(function, tuple(inputs), *inputs.values())
    return outputs


@cache
def _bridge() -> Any:
    import torch

    class Bridge(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, function: Any, names: tuple[str, ...], *inputs: Any) -> Any:
            arrays = {name: _array(x) for name, x in zip(names, inputs, strict=True)}
            outputs, context.pullback = function(arrays)
            context.names = names
            context.set_materialize_grads(False)
            return tuple(map(torch.from_numpy, outputs))

        @staticmethod
        def backward(context: Any, *gradients: Any) -> Any:
            found = context.pullback(*(None if x is None else _array(x) for x in gradients))
            ours = (torch.from_numpy(found[x]) if x in found else None for x in context.names)
            return None, None, *ours

    return Bridge


def _array(tensor: "Tensor") -> Floats:
    return tensor.float().contiguous().numpy(force=True)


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
