"""A GCN on a graph with triggers attached, differentiable in the triggers' rows and links."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from graphdoor.base.arrays import Ints
from graphdoor.graph.graph import Graph
from graphdoor.kernels.edges import Edges, offsets
from graphdoor.models.autograd import Tensors
from graphdoor.models.backbones import BACKBONES
from graphdoor.models.classifier import FusedClassifier


class Surrogate:
    """The attacker's GCN, which builds the triggered graph and runs the victims' own layers."""

    def __init__(self, graph: Graph) -> None:
        self._network = FusedClassifier(BACKBONES["gcn"], graph.scaled_features, graph.edges)
        self._edges = graph.edges.with_self_loops()

    def __call__(
        self, weights: Tensors, carriers: Ints, rows: Tensor, links: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the hidden layer and the logits, with one trigger on each carrier.

        `rows` has each trigger's features, and `links` a weight for each pair of its nodes.
        """
        old, (count, size, _) = self._edges, rows.shape
        new_nodes = old.rows + np.arange(count * size).reshape(count, size)
        degrees = old.degrees.copy()
        degrees[carriers] += 1
        # A carrier gains an edge from its trigger's first node. Each new node gets an edge from
        # every node of its trigger and from the carrier, of weight 0 where there is no link.
        sources = np.insert(old.sources, old.starts[carriers + 1].astype(int), new_nodes[:, 0])
        new_sources = np.repeat(np.column_stack([new_nodes, carriers]), size, axis=0)
        starts = offsets(np.append(degrees, np.full(count * size, size + 1)))
        all_sources = np.append(sources, new_sources).astype(np.uint32)
        edges = Edges(starts, all_sources, len(starts) - 1)

        inner = torch.zeros(count, size, size)
        inner[:, *np.triu_indices(size, 1)] = links
        inner = pad(inner + inner.mT + torch.eye(size), (0, 1))
        inner[:, 0, size] = 1
        scale = np.append(degrees**-0.5, np.ones(count * size)).astype(np.float32)
        new_scale = inner.sum(dim=2).rsqrt()
        source_scale = torch.cat([new_scale, torch.from_numpy(scale[carriers, None])], dim=1)
        new_weights = inner * new_scale[:, :, None] * source_scale[:, None]
        old_weights = torch.from_numpy(np.repeat(scale[: old.rows], degrees) * scale[sources])
        bridges = torch.from_numpy(starts[carriers + 1].astype(np.int64) - 1)
        old_weights = old_weights.index_put((bridges,), new_weights[:, 0, size])

        edge_weights = torch.cat([old_weights, new_weights.flatten()])
        logits, hidden = self._network.with_nodes(weights, rows.flatten(0, 1), edges, edge_weights)
        return hidden, logits
