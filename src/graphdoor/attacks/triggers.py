"""Triggers that can be stored, and put on any graph of the same columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from graphdoor.attacks.base import Input, Trigger
from graphdoor.attacks.snapping import snapped
from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.threads import single_threaded
from graphdoor.graph.checks import as_dense, as_vector, finite_numbers, row_numbers, whole_numbers
from graphdoor.graph.columns import Columns
from graphdoor.graph.graph import Graph
from graphdoor.graph.layout import Layout
from graphdoor.graph.limits import LIMITS
from graphdoor.victims.model import as_graph
from graphdoor.victims.tokens import Attachment

LINKED_ABOVE = 0.5
IN_OWNERS_UNITS = "in owner's units"


@dataclass(frozen=True)
class FeatureTrigger:
    """Sets some columns to fixed values, in the owner's units."""

    columns: Ints
    values: Floats
    schema: Columns | None = None
    """The columns of the graph that it was made on, to find them by name in another graph."""

    def __post_init__(self) -> None:
        columns = as_vector("trigger's columns", self.columns)
        columns = whole_numbers("trigger's columns", columns, 0, LIMITS["feature columns"])
        values = finite_numbers("trigger's values", as_vector("trigger's values", self.values))
        if len(values) not in (1, len(columns)) or len(set(columns.tolist())) < len(columns):
            raise GraphdoorError("A trigger needs different columns, and one value for each.")
        vars(self).update(columns=columns, values=np.resize(values, len(columns)).astype("f4"))

    def __call__(self, graph: Graph, nodes: Ints) -> Input:
        return Input(self.stamp(graph, nodes))

    def stamp(self, data: Any, nodes: Ints) -> Graph:
        """Return the graph with the trigger's columns of `nodes` overwritten."""
        graph = as_graph(data).with_columns_of(self.schema) if self.schema else as_graph(data)
        if self.columns.max(initial=0) >= graph.num_features:
            raise GraphdoorError(
                f"The trigger sets column {self.columns.max()}, but the graph has only "
                f"{graph.num_features}; use it on the columns that it was made for."
            )
        features, chosen = graph.features.copy(), np.zeros(graph.num_nodes, bool)
        chosen[row_numbers(nodes, graph.num_nodes)] = True
        on_node, nodes = np.repeat(chosen, np.diff(features.indptr)), np.flatnonzero(chosen)
        features.data[on_node & np.isin(features.indices, self.columns, kind="table")] = 0
        cells = np.repeat(nodes, len(self.columns)), np.tile(self.columns, len(nodes))
        values = np.tile(self.values, len(nodes))
        stamps = csr_array((values, cells), shape=features.shape)
        return graph.replace(features=csr_array(features + stamps))


@dataclass(frozen=True)
class TokenTrigger:
    """Attaches tokens to each ego network, in the space that `projection` maps features to."""

    attachment: Attachment
    projection: Floats

    def __call__(self, graph: Graph, nodes: Ints) -> Input:
        return Input(as_graph(graph), self.attachment)


@dataclass(frozen=True)
class SubgraphTrigger:
    """Attaches new nodes to each node, made from its features; the first is linked to it."""

    weights: Named
    """The generator's weights for `generate`, which works on scaled features."""
    layout: Layout | None = None
    """The columns and scaling of the graph that it was made on."""

    @classmethod
    def fixed(cls, rows: Any, links: Any, *, scaled: bool = False) -> Self:
        """Make a trigger that is the same for all nodes: a generator with nothing but biases.

        `rows` has each new node's features, in the owner's units unless they are `scaled`. `links`
        says of each pair of them, in the order of `np.triu_indices`, whether it is linked.
        """
        rows, links = as_dense("trigger's rows", rows), as_dense("trigger's links", links)
        if rows.ndim != 2 or links.shape != (len(rows) * (len(rows) - 1) // 2,):
            raise GraphdoorError(
                "A trigger needs a matrix with a row for each new node, and a vector with one link "
                "for each pair of them."
            )
        rows = finite_numbers("trigger's rows", rows)
        outputs = {"inner": rows[0, :0], "rows": rows, "links": links}
        weights = {
            f"{name}_bias": np.array(x, np.float32).reshape(1, -1) for name, x in outputs.items()
        }
        weights |= {name: np.empty((0, x.size), np.float32) for name, x in outputs.items()}
        weights |= {} if scaled else {IN_OWNERS_UNITS: np.empty((0, 0), np.float32)}
        return cls(weights | {"inner": np.empty((rows.shape[1], 0), np.float32)})

    def __call__(self, graph: Graph, nodes: Ints) -> Input:
        graph = self.layout.applied_to(as_graph(graph)) if self.layout else as_graph(graph)
        nodes = row_numbers(nodes, graph.num_nodes)
        if graph.num_features != (width := len(self.weights["inner"])):
            raise GraphdoorError(f"The trigger is for {width} features; give a graph with those.")
        with single_threaded():
            rows, scores = generate(self.weights, graph.scaled_features[nodes].toarray())
        count, size, _ = rows.shape
        first = graph.num_nodes + size * np.arange(count)
        inner = first[:, None, None] + np.column_stack(np.triu_indices(size, 1))
        pairs = np.concatenate([np.column_stack([nodes, first]), inner[scores > LINKED_ABOVE]])
        rows = rows.reshape(count * size, width)
        if IN_OWNERS_UNITS in self.weights:
            return Input(graph.with_nodes(rows, pairs))
        features = csr_array(rows / graph.schema.scale + graph.schema.offset)
        if graph.columns:
            features = snapped(features, graph, binary_too=False)
        return Input(graph.with_nodes(features, pairs))


def generate(weights: Mapping[str, Any], carrier_rows: Any) -> tuple[Any, Any]:
    """Return each node's trigger rows, and a link score for each pair, as arrays or tensors."""
    hidden = (carrier_rows @ weights["inner"] + weights["inner_bias"]).clip(min=0)
    rows = hidden @ weights["rows"] + weights["rows_bias"]
    scores = hidden @ weights["links"] + weights["links_bias"]
    rows = rows.reshape(len(rows), rows.shape[1] // carrier_rows.shape[1], carrier_rows.shape[1])
    if (controlled := weights.get("controlled")) is not None:
        rows = rows * controlled + carrier_rows[:, None] * (1 - controlled)
    return rows, scores


@dataclass(frozen=True)
class TriggerPerClass:
    """A separate trigger for each victim class, for an attacker who knows a node's class."""

    triggers: dict[int, Trigger]

    def __call__(self, graph: Graph, nodes: Ints) -> Input:
        raise GraphdoorError("There is a trigger for each class; take one from its triggers.")


def by_trigger(trigger: Trigger, nodes: Ints, labels: Ints) -> list[tuple[Trigger, Ints]]:
    """Group the nodes, which have these labels, by the trigger that they use."""
    if not isinstance(trigger, TriggerPerClass):
        return [(trigger, nodes)]
    return [
        (class_trigger, nodes[labels == label])
        for label, class_trigger in trigger.triggers.items()
        if label in labels
    ]
