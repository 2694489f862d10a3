"""Triggers that can be stored, and put on any graph of the same columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from graphdoor.attacks.base import Input, Trigger
from graphdoor.attacks.snapping import snapped
from graphdoor.base.arrays import Floats, Ints, Mask, Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.tensors import read_tensors, write_tensors
from graphdoor.base.threads import single_threaded
from graphdoor.graph.graph import Graph
from graphdoor.victims.base import Attachment

LINKED_ABOVE = 0.5


@dataclass(frozen=True)
class FeatureTrigger:
    """Sets some columns to fixed values, in the owner's units."""

    columns: Ints
    values: Floats

    def __call__(self, graph: Graph, nodes: Ints) -> Input:
        return Input(self.stamp(graph, nodes))

    def stamp(self, graph: Graph, nodes: Ints) -> Graph:
        """The graph with the trigger's columns of `nodes` overwritten."""
        features, chosen = graph.features.copy(), np.zeros(graph.num_nodes, bool)
        chosen[nodes] = True
        on_node, nodes = np.repeat(chosen, np.diff(features.indptr)), np.flatnonzero(chosen)
        features.data[on_node & np.isin(features.indices, self.columns, kind="table")] = 0
        cells = np.repeat(nodes, len(self.columns)), np.tile(self.columns, len(nodes))
        values = np.tile(np.asarray(self.values, np.float32), len(nodes))
        stamps = csr_array((values, cells), shape=features.shape)
        return graph.replace(features=csr_array(features + stamps))


@dataclass(frozen=True)
class TokenTrigger:
    """Tokens for each ego network, in the space that `projection` takes the features to."""

    attachment: Attachment
    projection: Floats

    def __call__(self, graph: Graph, nodes: Ints) -> Input:
        return Input(graph, self.attachment)


@dataclass(frozen=True)
class SubgraphTrigger:
    """New nodes for each node, the first of them linked to it, made from its features."""

    weights: Named
    """For `generate`, which works on scaled features."""

    @classmethod
    def fixed(cls, rows: Floats, links: Mask) -> Self:
        """The same for all: a generator that has nothing but its biases."""
        outputs = {"inner": rows[0, :0], "rows": rows, "links": links}
        weights = {
            f"{at}_bias": np.array(x, np.float32).reshape(1, -1) for at, x in outputs.items()
        }
        weights |= {at: np.empty((0, x.size), np.float32) for at, x in outputs.items()}
        return cls(weights | {"inner": np.empty((rows.shape[1], 0), np.float32)})

    def __call__(self, graph: Graph, nodes: Ints) -> Input:
        with single_threaded():
            rows, scores = generate(self.weights, graph.scaled_features[nodes].toarray())
        count, size, _ = rows.shape
        first = graph.num_nodes + size * np.arange(count)
        inner = first[:, None, None] + np.column_stack(np.triu_indices(size, 1))
        pairs = np.concatenate([np.column_stack([nodes, first]), inner[scores > LINKED_ABOVE]])
        features = csr_array(
            rows.reshape(count * size, -1) / graph.schema.scale + graph.schema.offset
        )
        if graph.columns:
            features = snapped(features, graph, binary_too=False)
        return Input(graph.with_nodes(features, pairs))


def generate(weights: Mapping[str, Any], own_rows: Any) -> tuple[Any, Any]:
    """Each node's trigger: its rows, and a score for each pair of them. For arrays or tensors."""
    hidden = (own_rows @ weights["inner"] + weights["inner_bias"]).clip(min=0)
    rows = hidden @ weights["rows"] + weights["rows_bias"]
    scores = hidden @ weights["links"] + weights["links_bias"]
    return rows.reshape(len(rows), -1, own_rows.shape[1]), scores


@dataclass(frozen=True)
class TriggerPerClass:
    """A trigger for each victim class. Whoever uses one knows the class that they are in."""

    triggers: dict[int, Trigger]

    def __call__(self, graph: Graph, nodes: Ints) -> Input:
        raise GraphdoorError("There is a trigger for each class; take one from its triggers.")


def by_trigger(trigger: Trigger, nodes: Ints, labels: Ints) -> list[tuple[Trigger, Ints]]:
    """The nodes, which have these labels, in groups that use one trigger."""
    if not isinstance(trigger, TriggerPerClass):
        return [(trigger, nodes)]
    return [(own, nodes[labels == at]) for at, own in trigger.triggers.items() if at in labels]


Storable = FeatureTrigger | TokenTrigger | SubgraphTrigger


def save_trigger(trigger: Trigger, path: str | Path) -> None:
    """Write a feature, token or subgraph trigger to a new safetensors file."""
    if isinstance(trigger, FeatureTrigger):
        arrays = vars(trigger)
    elif isinstance(trigger, TokenTrigger):
        arrays = vars(trigger.attachment) | {"projection": trigger.projection}
    elif isinstance(trigger, SubgraphTrigger):
        arrays = trigger.weights
    else:
        raise GraphdoorError(
            "This trigger is code; only a feature, token or subgraph one is saved."
        )
    write_tensors(Path(path), "trigger", arrays, {})


def load_trigger(path: str | Path) -> Storable:
    arrays, _ = read_tensors(Path(path), "trigger")
    if "links" in arrays:
        return SubgraphTrigger(arrays)
    if "tokens" not in arrays:
        return FeatureTrigger(**arrays)
    ways = bool(arrays["before_prompt"]), bool(arrays.get("two_way", False))
    attachment = Attachment(arrays["tokens"], *ways)
    return TokenTrigger(attachment, arrays["projection"])
