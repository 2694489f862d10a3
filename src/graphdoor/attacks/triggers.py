"""Triggers that can be stored, and put on any graph of the same columns."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from graphdoor.attacks.base import Input, Trigger
from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.tensors import read_tensors, write_tensors
from graphdoor.graph.graph import Graph
from graphdoor.pipelines.base import Attachment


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


def save_trigger(trigger: Trigger, path: str | Path) -> None:
    """Write a feature or token trigger to a new safetensors file."""
    if isinstance(trigger, FeatureTrigger):
        arrays = vars(trigger)
    elif isinstance(trigger, TokenTrigger):
        arrays = vars(trigger.attachment) | {"projection": trigger.projection}
    else:
        raise GraphdoorError(
            "This trigger is code; only a FeatureTrigger or TokenTrigger is saved."
        )
    write_tensors(Path(path), "trigger", arrays, {})


def load_trigger(path: str | Path) -> FeatureTrigger | TokenTrigger:
    arrays, _ = read_tensors(Path(path), "trigger")
    if "tokens" not in arrays:
        return FeatureTrigger(**arrays)
    attachment = Attachment(arrays["tokens"], bool(arrays["before_prompt"]))
    return TokenTrigger(attachment, arrays["projection"])
