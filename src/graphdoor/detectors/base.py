"""What every detector is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphdoor.base.arrays import Floats
from graphdoor.base.errors import GraphdoorError
from graphdoor.graph.graph import Graph
from graphdoor.pipelines.base import Model
from graphdoor.settings.base import Method


class Scores(NamedTuple):
    values: Floats
    """One for each node; higher is more suspect."""
    reasons: Sequence[str] | None = None


class Detector(Method, ABC):
    """Scores nodes. It is told neither the hosts nor the target, and sets no threshold."""

    @abstractmethod
    def score(self, graph: Graph, model: Model, seed: int) -> Scores:
        """Given the suspect graph, and the model that was trained on it."""

    def checked_scores(self, graph: Graph, model: Model, seed: int) -> Floats:
        values = np.asarray(self.score(graph, model, seed).values, float)
        if values.shape != (graph.num_nodes,) or not np.isfinite(values).all():
            raise GraphdoorError(
                f"{self.name} gives bad scores; return a finite one for each node."
            )
        return values
