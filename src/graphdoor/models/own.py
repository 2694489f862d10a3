"""The user's own `torch.nn.Module`, with PyG's `forward(x, edge_index)`."""

from copy import deepcopy
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call

from graphdoor.base.arrays import Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.plugins import from_file
from graphdoor.base.streams import seeded_globals
from graphdoor.graph.graph import Graph
from graphdoor.kernels.pointwise import NO_DROPOUT, Dropout
from graphdoor.models.autograd import BUFFER, WIDTHS, Tensors
from graphdoor.models.general import GeneralClassifier, GeneralEncoder, one_at_a_time


class OwnModule:
    """An `Architecture` from a function of (inputs, outputs) to a module, such as its class; from
    FILE.py:NAME of one; or from a module itself, which is then copied and initialised afresh."""

    def __init__(self, model: Any, device: str) -> None:
        self._model, self._device = from_file(model) if isinstance(model, str) else model, device
        self._module: torch.nn.Module | None = None

    def initial_weights(
        self, widths: tuple[int, int, int], rng: np.random.Generator, *, orthogonal: bool = False
    ) -> Named:
        inputs, _, outputs = widths
        with seeded_globals(int(rng.integers(2**31))):
            module = self._build(inputs, outputs).eval()
            try:
                shape = tuple(module(torch.zeros(2, inputs), torch.tensor([[0, 1], [1, 0]])).shape)
            except (AttributeError, RuntimeError, TypeError) as error:
                raise GraphdoorError(
                    f"The module fails on {inputs} features ({error}); give it a forward(x, "
                    "edge_index) that returns one tensor."
                ) from error
        if shape != (2, outputs):
            raise GraphdoorError(f"The module gives {shape} for 2 nodes; make that (2, {outputs}).")
        named: Tensors = {
            BUFFER * (not x.requires_grad) + name: x for name, x in module.named_parameters()
        }
        named |= {BUFFER + name: x for name, x in module.named_buffers() if x.is_floating_point()}
        weights = {
            name: np.array(x.numpy(force=True), np.float32, order="C") for name, x in named.items()
        }
        return weights | {WIDTHS: np.array([inputs, outputs], np.float32)}

    def from_state(self, state: Named) -> Named:
        return {prefix + name: array for name, array in state.items() for prefix in ("", BUFFER)}

    def classifier(self, graph: Graph) -> GeneralClassifier:
        return GeneralClassifier(self, graph, self._device)

    def encoder(self) -> GeneralEncoder:
        return GeneralEncoder(self, self._device, shares_tokens=False)

    def output(
        self, weights: Tensors, x: Tensor, edge_index: Tensor, dropout: Dropout = NO_DROPOUT
    ) -> Tensor:
        """In training mode if there is a `dropout`, whose draws then seed the module's own."""
        state = {
            name.removeprefix(BUFFER): value for name, value in weights.items() if name != WIDTHS
        }
        with one_at_a_time, seeded_globals(crc32(dropout.draws[:64].tobytes())):
            if self._module is None:
                inputs, outputs = map(int, weights[WIDTHS])
                self._module = self._build(inputs, outputs).to(self._device)
            self._module.train(dropout is not NO_DROPOUT)
            output: Tensor = functional_call(self._module, state, (x, edge_index))
        return output

    def hidden(self, weights: Tensors, x: Tensor, edge_index: Tensor) -> Tensor:
        """Its inner layers are unknown, so its output stands in for them."""
        return self.output(weights, x, edge_index)

    def _build(self, inputs: int, outputs: int) -> torch.nn.Module:
        if isinstance(self._model, torch.nn.Module):
            module = deepcopy(self._model).cpu()
            for parameter in module.parameters():
                if parameter.requires_grad:
                    parameter.data.fill_(torch.nan)
            for part in module.modules():
                getattr(part, "reset_parameters", lambda: None)()
            if kept := [name for name, x in module.named_parameters() if x.isnan().any()]:
                raise GraphdoorError(f"No reset_parameters covers {kept[0]}; give the class.")
        else:
            try:
                module = self._model(inputs, outputs)
            except TypeError as error:
                raise GraphdoorError(
                    f"The model cannot be made ({error}); let it take (inputs, outputs)."
                ) from error
        if not isinstance(module, torch.nn.Module):
            raise GraphdoorError(f"The model gives a {type(module).__name__}; return a Module.")
        for part in module.modules():
            if getattr(part, "cached", False) is True:  # It would ignore a triggered graph's edges.
                setattr(part, "cached", False)  # noqa: B010
        return module
