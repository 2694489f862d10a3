"""A network's weights as PyTorch parameters, in memory that the kernels share."""

import torch
from torch.nn import Module, Parameter

from graphdoor.base.arrays import Named
from graphdoor.models.autograd import BUFFER, Tensors


class Parameters(Module):
    """A module that wraps named arrays as parameters without copying, so both change together."""

    def __init__(self, weights: Named, *, frozen: bool = False) -> None:
        super().__init__()
        self._names = sorted(weights)
        for name, array in sorted(weights.items()):
            owner, leaf = self._place(name)
            if name.startswith(BUFFER):
                owner.register_buffer(leaf, torch.from_numpy(array))
            else:
                owner.register_parameter(leaf, Parameter(torch.from_numpy(array), not frozen))

    def tensors(self) -> Tensors:
        return {name: getattr(*self._place(name)) for name in self._names}

    def arrays(self) -> Named:
        return {name: x.detach().float().numpy(force=True) for name, x in self.tensors().items()}

    def _place(self, name: str) -> tuple[Module, str]:
        """Return the submodule that holds a dotted name, and the name's last part."""
        *path, leaf = name.removeprefix(BUFFER).split(".")
        owner: Module = self
        for part in path:
            if part not in owner._modules:
                owner.add_module(part, Module())
            owner = owner.get_submodule(part)
        return owner, leaf
