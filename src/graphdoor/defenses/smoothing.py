"""Randomized smoothing (Zhang et al. 2021)."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from graphdoor.base.settings import Share
from graphdoor.defenses.base import Defense
from graphdoor.kernels.edges import Edges
from graphdoor.victims.subgraphs import Subgraphs


class Smoothing(Defense):
    """Drops edges at random in every pass, and predicts the majority class of several passes."""

    name: ClassVar[str] = "smoothing"

    drop: Share = 0.5
    votes: PositiveInt = 50

    @property
    def votes_needed(self) -> int:
        return self.votes

    def on_edges(self, edges: Edges, rng: np.random.Generator) -> Edges:
        # Each node draws an odd number. The product gives both directions of an edge the same draw.
        ends = rng.bit_generator.random_raw(edges.rows) | np.uint64(1)
        return edges.only(ends[edges.targets] * ends[edges.sources] / 2.0**64 >= self.drop)

    def on_subgraphs(self, subgraphs: Subgraphs, rng: np.random.Generator) -> Subgraphs:
        return replace(subgraphs, edges=self.on_edges(subgraphs.edges, rng))
