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
"""The name prefix of untrained state, such as a batch norm's running mean."""
WIDTHS = f"{BUFFER}module widths"
"""The key of the input and output widths that a user's module was made for."""
OUTPUT = f"{BUFFER}module output"
"""The key of the `probing.Output` number that says what a user's module returns."""


def trainable(weights: dict[str, Array]) -> dict[str, Array]:
    """Return the weights without the buffers."""
    return {name: array for name, array in weights.items() if not name.startswith(BUFFER)}


def differentiate(
    function: Callable[[Tensors], "Tensor"], inputs: Named, device: str = "cpu"
) -> tuple[Floats, Callable[[Floats], Named]]:
    """Return `function(inputs)` and its pullback, computed on `device`.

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
        grad_output = torch.as_tensor(gradient, device=device)
        grads = torch.autograd.grad(
            result, list(leaves.values()), grad_output, materialize_grads=True
        )
        return {
            name: x.contiguous().numpy(force=True) for name, x in zip(leaves, grads, strict=True)
        }

    return result.contiguous().numpy(force=True), pullback


Pullback: TypeAlias = Callable[..., Named]
"""A function from each output's gradient (`None` if unused) to the inputs' gradients."""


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
            grads = context.pullback(*(None if x is None else _array(x) for x in gradients))
            grad_inputs = (
                torch.from_numpy(grads[x]) if x in grads else None for x in context.names
            )
            return None, None, *grad_inputs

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
