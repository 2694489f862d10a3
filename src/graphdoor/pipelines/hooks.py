"""Where a defence can act."""

from dataclasses import dataclass

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.graph.egos import offsets
from graphdoor.graph.graph import Graph
from graphdoor.graph.prompted import EgoBatch
from graphdoor.kernels.edges import Edges
from graphdoor.settings.base import Method


@dataclass(frozen=True)
class Subgraphs:
    """Prompted ego networks, each with its own tokens: the rows `starts[i]:starts[i + 1]`.

    Each one's rows are shuffled, so nothing marks a token, let alone a trigger.
    """

    features: Floats
    edges: Edges
    starts: Ints

    @classmethod
    def of(
        cls, batch: EgoBatch, features: Floats, rng: np.random.Generator
    ) -> tuple["Subgraphs", Ints]:
        """The batch's subgraphs, and the row of the batch that each of their rows copies."""
        members, edges = batch.members, batch.edges
        ego = members.targets.astype(np.intp)
        copied = members.sources[np.argsort(ego + rng.random(len(ego)))].astype(np.intp)
        # A node's row is in one ego network only, but a token has a copy in each.
        tokens = len(batch.tokens)
        place = np.empty(edges.rows + members.rows * tokens, np.uint32)

        def slot(rows: Ints, egos: Ints) -> Ints:
            return np.where(rows < tokens, edges.rows + egos * tokens + rows, rows)

        place[slot(copied, ego)] = np.arange(len(copied))
        degrees = edges.degrees[copied]
        starts = offsets(degrees)
        shift = np.repeat(edges.starts[copied].astype(np.intp) - starts[:-1], degrees)
        heard = edges.sources[shift + np.arange(len(shift))]
        pattern = Edges(starts, place[slot(heard, np.repeat(ego, degrees))], len(copied))
        return cls(batch.stack(batch.tokens, features)[copied], pattern, members.starts), copied

    def as_batch(self, *, self_loops: bool) -> EgoBatch:
        """A batch in which every row counts as a token, so that every row gets a gradient."""
        rows = np.arange(len(self.features), dtype=np.uint32)
        edges = self.edges.with_self_loops() if self_loops else self.edges
        return EgoBatch(self.features, rows[:0], edges, Edges(self.starts, rows, len(rows)))


class Hooks(Method):
    """They run after any tampering, in training and in prediction alike. The last two are for
    prompt tuning only.

    Gradients pass through unchanged: a hook may rewire edges and add to values, not scale them.
    """

    def uses(self, hook: str) -> bool:
        return getattr(type(self), hook) is not getattr(Hooks, hook)

    def on_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        return graph

    def on_subgraphs(self, subgraphs: Subgraphs, rng: np.random.Generator) -> Subgraphs:
        return subgraphs

    def on_embeddings(self, embeddings: Floats, rng: np.random.Generator) -> Floats:
        return embeddings
