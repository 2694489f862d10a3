"""Where a defence can act."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import PrivateAttr
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from graphdoor.base.arrays import Floats, Ints, Mask, Named
from graphdoor.base.settings import Method
from graphdoor.graph.graph import Graph, Sparse
from graphdoor.graph.prompted import EgoBatch
from graphdoor.kernels.edges import Edges, offsets


@dataclass(frozen=True)
class Subgraphs:
    """Prompted ego networks, each with its own tokens: the rows `starts[i]:starts[i + 1]`.

    Each one's rows are shuffled, so nothing marks a token, let alone a trigger.
    """

    features: Floats
    edges: Edges
    starts: Ints
    centres: Ints | None = None
    """The row of the node that each one is about."""
    prompt: Floats | None = None
    """The pipeline's own tokens."""
    pooled: Mask | None = None
    """The rows that count in an embedding, if not all. Edges must join only these."""

    @classmethod
    def of(
        cls, batch: EgoBatch, features: Floats, prompt: Floats, rng: np.random.Generator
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
        centres = place[members.sources[members.starts[:-1] + tokens]]
        rows = batch.stack(batch.tokens, features)[copied]
        return cls(rows, pattern, members.starts, centres, prompt), copied

    @property
    def members(self) -> Edges:
        """One row per subgraph, which hears from its pooled rows."""
        count = len(self.features)
        members = Edges(self.starts, np.arange(count, dtype=np.uint32), count)
        return members if self.pooled is None else members.only(self.pooled)

    def belongs(self, longest: float = np.inf) -> Mask:
        """The pipeline's own tokens, and the rows that two-way edges join to their centre.

        A row that is longer than `longest` joins nothing.
        """
        assert self.centres is not None
        assert self.prompt is not None
        rows, edges = self.features, self.edges
        is_own = np.isin(rows[:, 0], self.prompt[:, 0])
        is_own[is_own] = (rows[is_own, None] == self.prompt).all(axis=2).any(axis=1)
        could_be_node = ~is_own & (np.vecdot(rows, rows) <= longest**2)
        could_be_node[self.centres] = True
        among = edges.only(could_be_node[edges.sources] & could_be_node[edges.targets]).as_matrix()
        _, parts = connected_components(among.multiply(among.T), directed=False)
        belongs: Mask = is_own | np.isin(parts, parts[self.centres])
        return belongs

    @property
    def strangers(self) -> Ints:
        """How many rows of each are neither its ego network's nor the prompt's."""
        return np.add.reduceat(~self.belongs(), self.starts[:-1], dtype=int)

    def two_way(self, rows: Mask) -> "Subgraphs":
        """With an edge back to each of these `rows` from every row that hears from it."""
        matrix, edges = self.edges.as_matrix(), self.edges
        back = edges.only(rows[edges.sources]).as_matrix().T
        return replace(self, edges=Edges.of(csr_array(matrix + back)))

    def as_batch(self, *, self_loops: bool) -> EgoBatch:
        """A batch in which every row counts as a token, so that every row gets a gradient."""
        edges = self.edges.with_self_loops() if self_loops else self.edges
        return EgoBatch(self.features, edges.sources[:0], edges, self.members)


class Hooks(Method):
    """They run after any tampering, and unless they say otherwise, in training and prediction.

    Gradients pass through unchanged: a hook may rewire edges and add to values, not scale them.
    """

    _memory: Named = PrivateAttr(default_factory=dict)

    @property
    def memory(self) -> Named:
        """What `learn` gave for the model's training graph."""
        return self._memory

    @property
    def votes_needed(self) -> int:
        """How many predictions to take a majority of."""
        return 1

    def remembering(self, memory: Named) -> Self:
        copy = self.model_copy()
        copy._memory = memory
        return copy

    def uses(self, hook: str) -> bool:
        return getattr(type(self), hook) is not getattr(Hooks, hook)

    def learn(self, graph: Graph, rng: np.random.Generator) -> Named:
        """Before training. The arrays stay with the model, as the defence's `memory`."""
        return {}

    def on_training_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        """In training only, before `on_graph`."""
        return graph

    def on_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        return graph

    def edge_factors(self, edges: Edges, x: "Floats | Sparse") -> Floats:
        """In each built-in layer, from its input: a factor for each edge's weight."""
        return np.ones(len(edges.sources), np.float32)

    def on_edges(self, edges: Edges, rng: np.random.Generator) -> Edges:
        """Semi-supervised training: the edges for one epoch, or for one vote."""
        return edges

    def distrusts(self, graph: Graph, rng: np.random.Generator) -> Ints:
        """Semi-supervised training: nodes whose labels the model is to make improbable."""
        return np.empty(0, int)

    def hidden_noise(self, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
        """Semi-supervised training: what each epoch adds to the hidden layer."""
        return np.zeros(shape, np.float32)

    def refuses(self, subgraphs: Subgraphs) -> Mask:
        """Prompt tuning: the training inputs to leave out, each seen once and as it arrives."""
        return np.zeros(len(subgraphs.starts) - 1, bool)

    def on_subgraphs(self, subgraphs: Subgraphs, rng: np.random.Generator) -> Subgraphs:
        """Prompt tuning: each batch of prompted ego networks."""
        return subgraphs

    def on_embeddings(self, embeddings: Floats, rng: np.random.Generator) -> Floats:
        """Prompt tuning: their embeddings."""
        return embeddings
