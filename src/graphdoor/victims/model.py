"""What every trained model offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.threads import single_threaded
from graphdoor.graph.checks import row_numbers
from graphdoor.graph.columns import Columns
from graphdoor.graph.graph import Graph
from graphdoor.graph.layout import Layout
from graphdoor.victims.capabilities import Capability
from graphdoor.victims.hooks import Hooks
from graphdoor.victims.recipe import Recipe
from graphdoor.victims.returns import returned_array
from graphdoor.victims.tokens import Attachment, Tamper

if TYPE_CHECKING:
    from torch import Tensor


class InputProbe(NamedTuple):
    """A model on some nodes, as a function of the rows that an attacker could write."""

    rows: Floats
    """The unchanged input: the nodes' scaled features or, for a prompt, one blank token."""
    low: Floats
    high: Floats
    """The upper end of each column's range; `low` has the lower."""
    logits: Callable[["Tensor"], "Tensor"]
    embeddings: Callable[["Tensor"], "Tensor"]


class Model(ABC):
    """A trained model with its defences. A built-in victim's model is also a `torch.nn.Module`.

    `graph` is anything that `load` takes. `nodes` are row numbers or a mask, and by default all
    nodes; `graph.rows_of(ids)` gives the rows of the owner's ids.
    """

    def __init__(self, pipeline: Recipe, seed: int, layout: Layout) -> None:
        super().__init__()
        self.pipeline, self.seed, self.layout = pipeline, seed, layout

    @property
    def classes(self) -> tuple[str, ...]:
        """The class of each column that `predict` returns."""
        return self.layout.classes

    @property
    def columns(self) -> Columns | None:
        """The named columns of its training graph, which it looks for in any other graph."""
        return self.layout.columns

    @property
    @abstractmethod
    def num_features(self) -> int: ...

    def predict(
        self, graph: Any, nodes: Any = None, attachment: Attachment | None = None
    ) -> Floats:
        """Return the class probabilities of `nodes`. Only a prompt takes an `attachment`."""
        model = self if attachment is None else self.with_tokens(attachment)
        graph, rows = self._inputs(graph, nodes)
        probabilities = model._voted(graph, rows)
        for defense in self.pipeline.defenses:
            if defense.uses("on_predictions"):
                predict_without = partial(model._voted, nodes=rows, without=defense)
                changed = defense.on_predictions(probabilities, graph, rows, predict_without)
                probabilities = returned_array(defense.name, changed, probabilities.shape)
        return probabilities

    def embed(self, graph: Any, nodes: Any = None, attachment: Attachment | None = None) -> Floats:
        """Return the hidden vectors from which the classes of `nodes` are predicted."""
        self.pipeline.require("embed", Capability.EMBEDDINGS)
        model = self if attachment is None else self.with_tokens(attachment)
        with single_threaded():
            return model._embeddings(*self._defended_inputs(graph, nodes))

    def degree(self, graph: Any, nodes: Any = None) -> Floats:
        """Return the mean degree among each node and the neighbours that the model sees."""
        graph, rows = self._inputs(graph, nodes)
        degrees = graph.degrees.astype(float)
        return np.asarray((degrees + graph.adjacency @ degrees) / (1 + degrees))[rows]

    def foreign_token_counts(self, graph: Any, nodes: Any = None) -> Ints:
        """Count the rows of each input that are neither nodes of the graph nor the prompt's."""
        return np.zeros(len(self._inputs(graph, nodes)[1]), int)

    def input_probe(self, graph: Any, nodes: Any = None) -> InputProbe:
        """Return the model's output on `nodes` as a differentiable function of their input."""
        raise self._lacking("input_probe", Capability.GRADIENTS)

    def with_tokens(self, attachment: Attachment) -> Self:
        """Return the model for inputs that all carry these tokens."""
        raise self._lacking("Tokens", Capability.PROMPT_TOKENS)

    def as_observed(self, order: Ints, tampers: Sequence[Tamper]) -> Self:
        """Return the model as a detector gets it, for its training graph in this row `order`."""
        return self

    def stored_arrays(self) -> Named:
        """Return all the arrays that the model is made of, except its defences' memories."""
        raise GraphdoorError(
            "Your own pipeline's model is code, which is never stored; save its weights yourself, "
            "and its shield with gd.Guard.fit(data).save(path)."
        )

    @abstractmethod
    def _predictor(self, graph: Graph, nodes: Ints) -> Callable[[], Floats]:
        """Return a function that predicts on a defended graph, afresh for each vote."""

    def _embeddings(self, graph: Graph, nodes: Ints) -> Floats:
        raise NotImplementedError

    def _voted(self, graph: Graph, nodes: Ints, without: Hooks | None = None) -> Floats:
        """Predict once or, if a defence asks for several votes, return each class's share."""
        defended = self.pipeline.defended(graph, self.seed, without=without)
        votes = max((defense.votes_needed for defense in self.pipeline.defenses), default=1)
        with single_threaded():
            predict = self._predictor(defended, nodes)
            if not np.isfinite(first := predict()).all():
                raise GraphdoorError(
                    "The model predicts NaN; scale the features, or lower the learning rate."
                )
            if votes == 1:
                return first
            one_hot = np.eye(first.shape[1], dtype=np.float32)
            counts: Floats = one_hot[first.argmax(axis=1)]
            for _ in range(votes - 1):
                counts += one_hot[predict().argmax(axis=1)]
        return counts / votes

    def _inputs(self, data: Any, nodes: Any) -> tuple[Graph, Ints]:
        graph = as_graph(data, self.layout)
        if nodes is None or nodes is graph.ids or isinstance(nodes, slice):
            rows: Ints = np.arange(graph.num_nodes)[
                nodes if isinstance(nodes, slice) else slice(None)
            ]
        else:
            rows = row_numbers(nodes, graph.num_nodes)
        if self.columns is None and graph.num_features != self.num_features:
            raise GraphdoorError(
                f"The graph has {graph.num_features} features; give it the model's "
                f"{self.num_features}."
            )
        return self.layout.applied_to(graph), rows

    def _defended_inputs(self, data: Any, nodes: Any) -> tuple[Graph, Ints]:
        graph, rows = self._inputs(data, nodes)
        return self.pipeline.defended(graph, self.seed), rows

    def _with(self, **attributes: Any) -> Self:
        """Return a copy with these attributes, which shares the weights."""
        changed = copy(self)
        vars(changed).update(attributes)
        return changed

    def _lacking(self, action: str, capability: Capability) -> GraphdoorError:
        return GraphdoorError(f"{action} cannot work with {self.pipeline.lacks([capability])}")


def as_graph(data: Any, layout: Layout | None = None) -> Graph:
    """Return `data` as a graph. For a model of a known `layout`, it needs no labels."""
    if isinstance(data, Graph):
        return data
    from graphdoor.data.load import load  # The readers are slow to import.
    from graphdoor.data.requests import load_request

    return load(data) if layout is None else load_request(data, layout)
