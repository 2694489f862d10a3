"""A batch of prompted ego networks, as a defence sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats, Ints, Mask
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
    """The row of each ego network's centre."""
    prompt: Floats | None = None
    """The pipeline's own tokens."""
    pooled: Mask | None = None
    """The rows that count in an embedding, if not all. Edges must join only these."""

    @classmethod
    def of(
        cls, batch: EgoBatch, features: Floats, prompt: Floats, rng: np.random.Generator
    ) -> tuple["Subgraphs", Ints]:
        """Return the batch's subgraphs, and the row of the batch that each of their rows copies."""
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
        sources = edges.sources[shift + np.arange(len(shift))]
        pattern = Edges(starts, place[slot(sources, np.repeat(ego, degrees))], len(copied))
        centres = place[members.sources[members.starts[:-1] + tokens]]
        rows = batch.stack(batch.tokens, features)[copied]
        return cls(rows, pattern, members.starts, centres, prompt), copied

    @classmethod
    def joined(cls, parts: "Sequence[Subgraphs]", order: Ints) -> "tuple[Subgraphs, Ints]":
        """Concatenate the parts' subgraphs in this `order`, and return each row's old position.

        Each row's edges are sorted, so that their order marks no token either.
        """
        shifts = offsets(np.array([len(part.features) for part in parts]))
        shifted = list(zip(parts, shifts, strict=False))
        starts = np.concatenate([part.starts[:-1] + shift for part, shift in shifted])
        sizes = np.diff(starts, append=shifts[-1]).astype(np.intp)[order]
        new_starts = offsets(sizes)
        moves = starts[order].astype(np.intp) - new_starts[:-1]
        rows = np.repeat(moves, sizes) + np.arange(shifts[-1])
        edges = Edges(
            offsets(np.concatenate([part.edges.degrees for part in parts])),
            np.concatenate([part.edges.sources + shift for part, shift in shifted]),
            len(rows),
        )
        centres = np.concatenate([part.centres + shift for part, shift in shifted])[order] - moves
        features = np.concatenate([part.features for part in parts])[rows]
        return cls(features, edges.permuted(rows)[0], new_starts, centres, parts[0].prompt), rows

    @property
    def members(self) -> Edges:
        """The membership pattern: one row per subgraph, whose sources are its pooled rows."""
        count = len(self.features)
        members = Edges(self.starts, np.arange(count, dtype=np.uint32), count)
        return members if self.pooled is None else members.only(self.pooled)

    def belongs(self, longest: float = np.inf) -> Mask:
        """Mark the pipeline's own tokens, and the rows that two-way edges join to their centre.

        A row that is longer than `longest` joins nothing.
        """
        from scipy.sparse.csgraph import connected_components

        assert self.centres is not None
        assert self.prompt is not None
        rows, edges = self.features, self.edges
        is_prompt = np.isin(rows[:, 0], self.prompt[:, 0])
        is_prompt[is_prompt] = (rows[is_prompt, None] == self.prompt).all(axis=2).any(axis=1)
        could_be_node = ~is_prompt & (np.vecdot(rows, rows) <= longest**2)
        could_be_node[self.centres] = True
        among = edges.only(could_be_node[edges.sources] & could_be_node[edges.targets]).as_matrix()
        _, parts = connected_components(among.multiply(among.T), directed=False)
        belongs: Mask = is_prompt | np.isin(parts, parts[self.centres])
        return belongs

    @property
    def foreign_token_counts(self) -> Ints:
        """The number of rows in each subgraph that are neither its nodes nor the prompt's."""
        return np.add.reduceat(~self.belongs(), self.starts[:-1], dtype=int)

    def two_way(self, rows: Mask) -> "Subgraphs":
        """Add an edge back to each of these `rows` from every row that it points to."""
        matrix, edges = self.edges.as_matrix(), self.edges
        back = edges.only(rows[edges.sources]).as_matrix().T
        return replace(self, edges=Edges.of(csr_array(matrix + back)))

    def as_batch(self, *, self_loops: bool) -> EgoBatch:
        """Return a batch in which every row counts as a token, and so gets a gradient."""
        edges = self.edges.with_self_loops() if self_loops else self.edges
        return EgoBatch(self.features, edges.sources[:0], edges, self.members)
