"""The model that wraps the user's own predictor."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from traceback import extract_tb
from typing import Any, ClassVar, Self

import numpy as np
import torch

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import seeded_globals
from graphdoor.base.threads import single_threaded
from graphdoor.graph.graph import Graph
from graphdoor.graph.layout import Layout
from graphdoor.graph.pyg import MASKS, to_pyg
from graphdoor.victims.model import Model
from graphdoor.victims.own.probing import Probe
from graphdoor.victims.recipe import Recipe
from graphdoor.victims.tokens import Tamper


class OwnModel(Model):
    """A predictor that the user's function has trained. It shows only its predictions."""

    _trainings: ClassVar[int] = 0
    """The count of trainings in this process, any of which may have overwritten another's model."""

    def __init__(
        self,
        pipeline: Recipe,
        graph: Graph,
        seed: int,
        train: Callable[[Any, int], Any],
        row_order: Callable[[int], Ints | None],
    ) -> None:
        super().__init__(pipeline, seed, Layout.of(graph))
        self._num_features, self._row_order = graph.num_features, row_order
        graph = pipeline.defended(graph, seed, training=True)
        order = row_order(graph.num_nodes)
        graph = graph if order is None else graph.permuted(order)
        data = to_pyg(graph).to(pipeline.device)
        data.num_classes = graph.num_classes
        OwnModel._trainings = self._verified_at = OwnModel._trainings + 1
        with self._users_code():
            self._predict = train(data, seed)
        if not callable(self._predict):
            raise GraphdoorError("The pipeline returns no predictor; return a function of data.")
        if isinstance(self._predict, torch.nn.Module):
            self._predict.eval()
        self._probe = Probe(self._scores, graph)

    @property
    def num_features(self) -> int:
        return self._num_features

    def as_observed(self, order: Ints, tampers: Sequence[Tamper]) -> Self:
        base_order, restoring = self._row_order, np.argsort(order)

        def row_order(size: int) -> Ints | None:
            if size != len(order):
                return base_order(size)
            return restoring if (base := base_order(size)) is None else restoring[base]

        return self._with(_row_order=row_order)

    def _predictor(self, graph: Graph, nodes: Ints) -> Callable[[], Floats]:
        if self._verified_at != OwnModel._trainings:
            self._probe.check_unchanged()
            self._verified_at = OwnModel._trainings
        if (order := self._row_order(graph.num_nodes)) is not None:
            graph, nodes = graph.permuted(order), np.argsort(order)[nodes]
        draws = iter(range(2**31))
        return lambda: self._probe.as_probabilities(self._scores(graph, next(draws)))[nodes]

    def _scores(self, graph: Graph, draw: int = 0) -> Floats:
        """Return the predictor's raw output, with a row for each node."""
        data = to_pyg(graph)
        for name in ("y", *MASKS):
            del data[name]
        with self._users_code(draw), torch.no_grad():
            output = self._predict(data.to(self.pipeline.device))
        return checked_scores(output, graph.num_nodes, len(self.classes))

    @contextmanager
    def _users_code(self, draw: int = 0) -> Iterator[None]:
        with single_threaded(), seeded_globals(self.seed + draw, self.pipeline.device):
            try:
                yield
            except Exception as error:
                frames = extract_tb(error.__traceback__)
                outside = (frame for frame in frames if frame.filename != __file__)
                place = next(
                    (f" in {frame.filename}, line {frame.lineno}" for frame in outside), ""
                )
                raise GraphdoorError(
                    f"Your pipeline fails with {error!r}{place}; fix it."
                ) from error


def checked_scores(output: Any, nodes: int, classes: int) -> Floats:
    """Return a predictor's output as an array, with one column or one for each class."""
    if isinstance(output, torch.Tensor):
        output = output.detach().float().numpy(force=True)
    if not hasattr(output, "__array__") and not isinstance(output, list):
        raise GraphdoorError(
            f"The predictor returns a {type(output).__name__}; return one tensor or array, with "
            "each node's probabilities or logits."
        )
    try:
        scores = np.array(output, np.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        raise GraphdoorError(f"The predictor returns no numbers ({error}); return some.") from error
    if classes == 2 and scores.shape in ((nodes,), (nodes, 1)):
        scores = scores.reshape(nodes, 1)
    elif scores.shape != (nodes, classes):
        raise GraphdoorError(
            f"The predictor gives values of shape {scores.shape}; return probabilities or logits "
            f"of shape {(nodes, classes)}, computed from the data that it is given."
        )
    if not np.isfinite(scores.max(axis=1)).all():
        raise GraphdoorError("The predictor gives NaN or infinity; make its scores finite.")
    return scores
