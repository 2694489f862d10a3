"""The user's own training, as a black box."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from traceback import extract_tb
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.plugins import from_file, identify
from graphdoor.base.streams import seeded_globals, stream
from graphdoor.base.threads import single_threaded
from graphdoor.graph.graph import Graph
from graphdoor.graph.pyg import to_pyg
from graphdoor.graph.splits import few_labels_split
from graphdoor.settings.pipelines import LabelRate
from graphdoor.victims.base import Attachment, Model, Pipeline, Tampering


class OwnPipeline(Pipeline):
    """Any `function(data, seed)` that trains and returns a predictor.

    `data` is a PyG `Data` with `num_classes`, `train_mask`, `val_mask`, and -1 for every other
    label. The predictor takes a `Data` of `x` and `edge_index`, and returns each node's
    probabilities or logits.

    Both run with Python's, NumPy's and PyTorch's global generators seeded.
    """

    name: ClassVar[str] = "own"

    function: str | Callable[..., Any]
    """The function, or FILE.py:NAME."""
    label_rate: LabelRate = None

    def split(self, graph: Graph, seed: int) -> Graph:
        return few_labels_split(graph, self.label_rate, stream(seed, "split"))

    def check(self, graph: Graph) -> None:
        super().check(graph)
        if not callable(self._function()):
            raise GraphdoorError(f"{self.function} is no function; name one of (data, seed).")

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"function": identify(self._function())}

    def fit(self, graph: Graph, seed: int, *, start: Any = None, tamper: Tampering = None) -> Model:
        if start or tamper:
            raise GraphdoorError("An own pipeline only trains from scratch; use a built-in one.")
        self.check(graph)
        graph = graph.with_labels_hidden()
        taught = self.taught(graph, seed)
        data = to_pyg(taught.defended(graph, seed, training=True)).to(self.device)
        data.num_classes = graph.num_classes
        with single_threaded(with_torch=True), seeded_globals(seed), _blaming_own_code():
            predictor = self._function()(data, seed)
        if not callable(predictor):
            raise GraphdoorError("The pipeline returns no predictor; return a function of data.")
        return OwnModel(taught, seed, predictor)

    def restore(self, graph: Graph, seed: int, learnt: Named) -> Model:
        raise GraphdoorError(OPAQUE)

    def control(self, graph: Graph, seed: int, start: Model | None = None) -> Model:
        return self.fit(graph, seed, start=start)

    def _function(self) -> Any:
        return from_file(self.function) if isinstance(self.function, str) else self.function


@contextmanager
def _blaming_own_code() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        frames = extract_tb(error.__traceback__)
        frame = next((at for at in frames if at.filename != __file__), frames[-1])
        raise GraphdoorError(
            f"Your pipeline fails with {error!r} in {frame.filename}, line {frame.lineno}; fix it."
        ) from error


OPAQUE = "An own pipeline's model shows only its predictions; use a built-in pipeline for this."


@dataclass(frozen=True, eq=False)
class OwnModel:
    pipeline: OwnPipeline
    seed: int
    predictor: Callable[[Any], Any]

    def predict(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        import torch

        if attachment:
            raise GraphdoorError("An own pipeline's model takes no tokens; use PromptTuning.")
        data = to_pyg(self.pipeline.defended(graph, self.seed))
        data = type(data)(x=data.x, edge_index=data.edge_index).to(self.pipeline.device)
        with single_threaded(), seeded_globals(self.seed), torch.no_grad(), _blaming_own_code():
            scores = torch.as_tensor(self.predictor(data)).float().numpy(force=True)
        expected = graph.num_nodes, graph.num_classes
        if scores.shape != expected or not np.isfinite(scores.max(axis=1)).all():
            raise GraphdoorError(
                f"The predictor gives values of shape {scores.shape}; return finite probabilities "
                f"or logits of shape {expected}."
            )
        are_shares = scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=1e-3)
        probabilities: Floats = scores[nodes] if are_shares else softmax(scores[nodes], axis=1)
        return probabilities

    def embed(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        raise GraphdoorError(OPAQUE)

    def learnt(self) -> Named:
        raise GraphdoorError(OPAQUE)
