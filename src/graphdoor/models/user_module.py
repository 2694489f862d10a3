"""The user's own `torch.nn.Module`, with PyG's `forward(x, edge_index)`."""

from collections.abc import Sequence
from copy import deepcopy
from inspect import signature
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn import Module
from torch.nn.parameter import is_lazy

from graphdoor.base.arrays import Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.plugins import from_file
from graphdoor.base.streams import seeded_globals
from graphdoor.graph.graph import Sparse
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.pointwise import NO_DROPOUT, Dropout
from graphdoor.models.autograd import BUFFER, OUTPUT, WIDTHS, Tensors
from graphdoor.models.general import MODULE_LOCK, GeneralClassifier, GeneralEncoder
from graphdoor.models.probing import Output, as_logits, call, probe, probe_graph, with_two_columns


class UserModule:
    """An `Architecture` around the user's module.

    `model` is a function from (inputs, outputs) to a module, such as its class; FILE.py:NAME of
    one; or a module itself. Either way, the module is copied and its weights are drawn afresh.
    """

    def __init__(self, model: Any, device: str) -> None:
        self._model, self._device = from_file(model) if isinstance(model, str) else model, device
        self._module: Module | None = None

    @property
    def network(self) -> "UserModule":
        return self

    def initial_weights(
        self, widths: Sequence[int], rng: np.random.Generator, *, orthogonal: bool = False
    ) -> Named:
        inputs, outputs = widths[0], widths[-1]
        with seeded_globals(int(rng.integers(2**31))):
            module = self._build(inputs, outputs)
            output = probe(module, inputs, outputs)
        tensors: Tensors = {
            BUFFER * (not x.requires_grad) + name: x for name, x in module.named_parameters()
        }
        tensors |= {BUFFER + name: x for name, x in module.named_buffers() if x.is_floating_point()}
        arrays = {name: x.numpy(force=True) for name, x in tensors.items()}
        arrays |= {WIDTHS: np.array([inputs, outputs]), OUTPUT: np.array([output])}
        return {name: np.array(array, np.float32, order="C") for name, array in arrays.items()}

    def from_state(self, state: Named) -> Named:
        return {prefix + name: array for name, array in state.items() for prefix in ("", BUFFER)}

    def classifier(
        self, features: Sparse, edges: Edges, edge_weights: "Sparse | None" = None
    ) -> GeneralClassifier:
        return GeneralClassifier(self, features, edges, edge_weights, self._device)

    def encoder(self) -> GeneralEncoder:
        return GeneralEncoder(self, self._device, shares_tokens=False)

    def __call__(
        self,
        weights: Tensors,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        dropout: Dropout = NO_DROPOUT,
    ) -> tuple[Tensor, Tensor]:
        """Return the logits twice: the inner layers are unknown, so they stand in for those.

        With a `dropout` the module is in training mode, and the draws seed its own dropout.
        """
        state = {
            name.removeprefix(BUFFER): value
            for name, value in weights.items()
            if name not in (WIDTHS, OUTPUT)
        }
        inputs, outputs = map(int, weights[WIDTHS])
        with MODULE_LOCK:
            if self._module is None:
                with seeded_globals(0):
                    self._module = self._build(inputs, outputs).to(self._device)
            module = self._module.train(dropout is not NO_DROPOUT)
            keywords = {} if edge_weight is None else {"edge_weight": edge_weight}
            if keywords and "edge_weight" not in signature(module.forward).parameters:
                raise GraphdoorError("The module takes no edge_weight; add that to its forward.")
            with seeded_globals(crc32(dropout.draws[:64].tobytes()), self._device):
                scores = functional_call(module, state, (x, edge_index), keywords)
        logits = as_logits(scores, Output(int(weights.get(OUTPUT, Output.LOGITS))))
        logits = with_two_columns(logits) if outputs == 2 else logits
        return logits, logits

    def _build(self, inputs: int, outputs: int) -> Module:
        is_instance = isinstance(self._model, Module)
        module = deepcopy(self._model) if is_instance else self._construct(inputs, outputs)
        module = module.cpu().float().eval()
        for part in module.modules():
            if getattr(part, "cached", False) is True:  # It would ignore a triggered graph's edges.
                setattr(part, "cached", False)  # noqa: B010
        if any(map(is_lazy, module.parameters())):
            call(module, *probe_graph(inputs))
        if is_instance:
            _reset(module)
        return module

    def _construct(self, inputs: int, outputs: int) -> Module:
        try:
            module = self._model(inputs, outputs)
        except Exception as error:
            raise GraphdoorError(
                f"The model cannot be made ({error}); let it take (inputs, outputs)."
            ) from error
        if not isinstance(module, Module):
            raise GraphdoorError(f"The model gives a {type(module).__name__}; return a Module.")
        return deepcopy(module)  # The function may hand out one module again and again.


def _reset(module: Module) -> None:
    """Draw all weights afresh, and make sure that none that was trained is left."""
    for parameter in module.parameters():
        if parameter.requires_grad:
            parameter.data.fill_(torch.nan)
    for part in module.modules():
        getattr(part, "reset_parameters", lambda: None)()
    if kept := [name for name, x in module.named_parameters() if x.isnan().any()]:
        raise GraphdoorError(f"No reset_parameters covers {kept[0]}; give the class.")
