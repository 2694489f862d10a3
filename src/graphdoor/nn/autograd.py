"""Pullbacks from PyTorch, for everything that is not worth a kernel."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from graphdoor.base.arrays import Floats, Named
from graphdoor.base.errors import GraphdoorError

if TYPE_CHECKING:
    from torch import Tensor

Tensors: TypeAlias = "dict[str, Tensor]"


def differentiate(
    function: Callable[[Tensors], "Tensor"], inputs: Named, device: str = "cpu"
) -> tuple[Floats, Callable[[Floats], Named]]:
    """`function(inputs)` and its pullback, with the arithmetic on `device`."""
    import torch

    leaves = {name: torch.tensor(x, device=device).requires_grad_() for name, x in inputs.items()}
    with torch.enable_grad():
        result = function(leaves)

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
