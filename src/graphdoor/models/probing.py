"""Finding out what a user's module returns, and whether it reads its inputs."""

from copy import deepcopy
from enum import IntEnum

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.functional import pad

from graphdoor.base.errors import GraphdoorError

PROBE_NODES = 11
RESHAPES = ("View", "Squeeze", "Unsqueeze", "Reshape", "Select", "Slice", "Clone", "ToCopy")


class Output(IntEnum):
    """What a network's last operation gives. Log-probabilities count as logits."""

    LOGITS = 0
    SOFTMAX = 1
    SIGMOID = 2


def as_logits(scores: Tensor, output: Output) -> Tensor:
    """Undo a final softmax or sigmoid, which a second softmax would flatten."""
    if output == Output.SOFTMAX:
        scores = scores.clamp(min=1e-30).log()
    elif output == Output.SIGMOID:
        scores = scores.logit(1e-7)
    return scores


def with_two_columns(logits: Tensor) -> Tensor:
    """Expand one logit for two classes into a logit for each."""
    logits = logits.reshape(len(logits), -1)
    return pad(logits, (1, 0)) if logits.shape[1] == 1 else logits


def are_probabilities(scores: Tensor) -> bool:
    sums = scores.float().sum(dim=-1)
    return scores.dim() == 2 and bool(scores.min() >= 0 and (sums - 1).abs().max() < 1e-2)


def probe_graph(inputs: int) -> tuple[Tensor, Tensor]:
    """Return random features on a ring, whose `edge_index` cannot pass for an adjacency matrix."""
    nodes = torch.arange(PROBE_NODES)
    ring = torch.stack([nodes, nodes.roll(1)])
    return torch.rand(PROBE_NODES, inputs), torch.cat([ring, ring.flip(0)], dim=1)


def call(module: Module, x: Tensor, edge_index: Tensor) -> Tensor:
    """Run the module, and report any failure as a one-line error about it."""
    try:
        scores = module(x, edge_index)
    except Exception as error:
        raise GraphdoorError(
            f"The module fails on {x.shape[1]} features ({error}); give it a forward(x, "
            "edge_index) that takes any number of nodes, and edges of shape (2, E)."
        ) from error
    if not isinstance(scores, Tensor):
        raise GraphdoorError(
            f"The module returns a {type(scores).__name__}; return one tensor of scores."
        )
    return scores


def probe(module: Module, inputs: int, outputs: int) -> Output:
    """Refuse a module that could hide a backdoor from us, and say what it returns."""
    module = deepcopy(module).eval()
    with torch.no_grad():
        for parameter in module.parameters():  # Some layers start at 0, and would show nothing.
            parameter.add_(0.1 * torch.randn_like(parameter))
    untouched, (x, ring) = deepcopy(module), probe_graph(inputs)
    scores = call(module, x, ring)
    shapes = {(PROBE_NODES, outputs)} | (
        {(PROBE_NODES,), (PROBE_NODES, 1)} if outputs == 2 else set()
    )
    if tuple(scores.shape) not in shapes:
        raise GraphdoorError(
            f"The module gives {tuple(scores.shape)} for {PROBE_NODES} nodes; make that "
            f"({PROBE_NODES}, {outputs})."
        )
    if not scores.isfinite().all():
        raise GraphdoorError("The module gives NaN or infinity; make its scores finite.")
    if not scores.requires_grad:
        raise GraphdoorError("The module's scores have no gradient; give it weights to train.")
    other_x, other_edges = 5 * torch.randn_like(x), ring[:, ring.max(dim=0).values < 5]
    after, afresh = (_seeded_call(copy, other_x, other_edges) for copy in (module, untouched))
    if not torch.allclose(after, afresh, atol=1e-5, equal_nan=True):
        raise GraphdoorError(
            "The module remembers the first graph that it sees, so it would ignore a trigger; "
            "remove its cache."
        )
    if torch.equal(after, _seeded_call(module, x, other_edges)):
        raise GraphdoorError("The module's scores do not depend on x; make it use its features.")
    if _ends_in_sigmoid(scores):
        return Output.SIGMOID
    return Output.SOFTMAX if are_probabilities(scores) else Output.LOGITS


def _seeded_call(module: Module, x: Tensor, edge_index: Tensor) -> Tensor:
    with torch.random.fork_rng(devices=[]):
        return call(module, x, edge_index)


def _ends_in_sigmoid(scores: Tensor) -> bool:
    """Whether the last operation in autograd's graph is a sigmoid.

    The values cannot tell, since small logits can also lie between 0 and 1.
    """
    operation = scores.grad_fn
    while operation is not None and operation.name().startswith(RESHAPES):
        operation = operation.next_functions[0][0]
    return operation is not None and operation.name().startswith("Sigmoid")
