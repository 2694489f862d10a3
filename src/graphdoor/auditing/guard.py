"""The shield in service: in front of any model, on requests without labels."""

import json
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache
from inspect import Parameter, signature
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from graphdoor.auditing.accepting import Accept
from graphdoor.auditing.scan import searched
from graphdoor.auditing.served import Served
from graphdoor.base.arrays import Floats, Mask
from graphdoor.base.errors import GraphdoorError, as_path, expect
from graphdoor.base.tensors import read_tensors, write_tensors
from graphdoor.data.load import load
from graphdoor.data.reading import ReadSettings
from graphdoor.data.requests import load_request
from graphdoor.defenses.screening import Screening
from graphdoor.defenses.shield_memory import Memory
from graphdoor.detection.scan.protection import Protect
from graphdoor.graph.checks import as_flag, whole_numbers
from graphdoor.graph.graph import Graph
from graphdoor.graph.layout import Layout
from graphdoor.graph.pyg import EDGE_KEYS, to_pyg
from graphdoor.victims.model import Model
from graphdoor.victims.own.model import checked_scores

STORED = ("features", "reading", "edge_types", "edge_shapes")


@dataclass(frozen=True, eq=False, repr=False)
class Guard:
    """What the shield has learnt from a training graph, apart from any model.

    >>> import graphdoor as gd
    >>> graph = gd.synthetic(nodes=300)
    >>> served = gd.Guard.fit(graph).predict(lambda data: data.x[:, :6], gd.to_pyg(graph))
    >>> served.scores.shape, served.report.columns
    ((300, 6), ['id', 'action', 'reason'])
    """

    memory: Memory
    layout: Layout
    num_features: int
    reading: ReadSettings
    edge_types: Sequence[str]
    edge_shapes: Mapping[str, Sequence[int]]
    """The shape of each edge attribute in a request without edges."""

    @classmethod
    def fit(
        cls,
        data: Any,
        *,
        protect: Protect = None,
        accept: Accept = None,
        seed: int = 0,
        **reading: Any,
    ) -> Self:
        """Scan the training graph as it was before any repair. The options are those of `scan`."""
        graph = load(data, **reading)
        memory = Memory.of(searched(graph, None, seed, protect=protect, accept=accept))
        table = graph.edge_table
        columns, types = (table.columns, table.type_names) if table is not None else ({}, ())
        shapes = {EDGE_KEYS[name]: (0, *column.shape[1:]) for name, column in columns.items()}
        settings = ReadSettings(**reading)
        return cls(memory, Layout.of(graph), graph.num_features, settings, types, shapes)

    def predict(self, model: Any, request: Any, *, flag_only: bool = False) -> Served:
        """Screen a request, and score its nodes with `model`. The request is left as it is.

        `model` is a function or module of `data` or of `(x, edge_index)`, or a model of ours.
        `request` is a PyG `Data` or two data frames (nodes, edges), in the training graph's units.
        With `flag_only`, the scores are the model's own.
        """
        (graph, data), flag_only = self._read(request), as_flag("flag_only", flag_only)
        screening, ask = Screening.of(self.memory, graph), self._asker(model)
        unscreened = cache(lambda: ask(data))
        if flag_only or screening.is_idle:
            return Served(unscreened(), screening, flag_only=flag_only)
        erased = _with_rows(data, screening)
        pairs = whole_numbers("edges", data.edge_index.numpy(force=True), 0, graph.num_nodes)
        ends = screening.is_flagged[pairs]

        def without(is_cut: Mask) -> Floats:
            if is_cut.any():
                return ask(erased.edge_subgraph(torch.from_numpy(np.flatnonzero(~is_cut))))
            return unscreened() if erased is data else ask(erased)

        isolated, nodes = without(ends[0] | ends[1]), np.arange(graph.num_nodes)
        scores = screening.combined(isolated, nodes, lambda: without(ends[0] & ends[1]), unscreened)
        return Served(scores, screening, flag_only=False)

    def save(self, path: str | Path) -> None:
        """Write it to a new safetensors file, which holds no code."""
        plain = self.num_features, self.reading.given(), self.edge_types, self.edge_shapes
        about = dict(zip(STORED, map(json.dumps, plain), strict=True)) | self.layout.metadata()
        write_tensors(as_path(path, "file"), "shield", self.memory.as_arrays(), about)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read what `save` wrote."""
        arrays, about = read_tensors(as_path(path, "file"), "shield")
        try:
            width, reading, types, shapes = (json.loads(about[name]) for name in STORED)
            memory, layout = Memory.from_arrays(arrays), Layout.from_metadata(about)
            return cls(memory, layout, width, ReadSettings(**reading), types, shapes)
        except (LookupError, TypeError, ValueError) as error:
            raise GraphdoorError(f"{path} is damaged ({error}); save or copy it again.") from error

    def _read(self, request: Any) -> tuple[Graph, Any]:
        """Return the request as a graph to screen, and as the `Data` that the model gets."""
        if not isinstance(getattr(request, "x", None), torch.Tensor):
            graph = load_request(request, self.layout, self.reading, self.edge_types)
            data = to_pyg(graph := self.layout.applied_to(graph))
            del data.y
            for key, shape in () if data.num_edges else self.edge_shapes.items():
                data[key] = torch.empty(shape, dtype=torch.long if key == "edge_type" else None)
        else:
            expect(request.edge_index, torch.Tensor, "request's edge_index", "give it one")
            graph, data = Graph.without_edges(request.x, self.layout.classes), request
        if graph.num_features != self.num_features:
            raise GraphdoorError(
                f"The request has {graph.num_features} features; give it the training graph's "
                f"{self.num_features}, as gd.to_pyg does."
            )
        return graph.replace(columns=self.layout.columns), data

    def _asker(self, model: Any) -> Callable[[Any], Floats]:
        if not (callable(model) or isinstance(model, Model)):
            raise GraphdoorError("The model cannot be called; give a function or a module.")
        takes_data = not isinstance(model, Model) and _arity(model) < 2

        def ask(data: Any) -> Floats:
            if isinstance(model, Model):
                graph = load_request(data, self.layout).replace(columns=self.layout.columns)
                return model.predict(graph)
            with torch.no_grad():
                output = model(copy(data)) if takes_data else model(data.x, data.edge_index)
            return checked_scores(output, len(data.x), len(self.layout.classes))

        if isinstance(model, torch.nn.Module) and model.training and not isinstance(model, Model):
            raise GraphdoorError("The module is in training mode; call its eval() first.")
        return ask


def _arity(model: Any) -> int:
    parameters = signature(getattr(model, "forward", model)).parameters.values()
    return sum(parameter.default is Parameter.empty for parameter in parameters)


def _with_rows(data: Any, screening: Screening) -> Any:
    """Return a copy of `data` with the rows that the screening changed."""
    if not len(rows := np.flatnonzero(screening.is_changed)):
        return data
    erased = copy(data)
    erased.x = data.x.clone()
    erased.x[rows] = torch.from_numpy(screening.erased.features[rows].toarray()).to(data.x)
    return erased
