"""What every detector is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from graphdoor.base.arrays import Floats
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.settings import Method
from graphdoor.graph.graph import Graph
from graphdoor.victims.base import Model


class Scores(NamedTuple):
    values: Floats
    """One for each node; higher is more suspect."""
    reasons: Sequence[str] | None = None

    def top(self, graph: Graph, count: int = 10) -> list[dict[str, Any]]:
        nodes = np.argsort(-self.values, kind="stable")[:count].tolist()
        return [
            {"id": name, "score": float(self.values[at])}
            | ({} if self.reasons is None else {"reason": str(self.reasons[at])})
            for at, name in zip(nodes, graph.ids[nodes].tolist(), strict=True)
        ]


class Detector(Method, ABC):
    """Scores nodes. It is told neither the hosts nor the target, and sets no threshold."""

    looks_inside: ClassVar[bool] = False
    """Whether it needs more of a model than its predictions."""

    @abstractmethod
    def score(self, graph: Graph, model: Model, seed: int) -> Scores:
        """Given the suspect graph, and the model that was trained on it."""

    def checked_scores(self, graph: Graph, model: Model, seed: int) -> Scores:
        scores = self.score(graph, model, seed)
        values = np.asarray(scores.values, float)
        if values.shape != (graph.num_nodes,) or not np.isfinite(values).all():
            raise GraphdoorError(
                f"{self.name} gives bad scores; return a finite one for each node."
            )
        return scores._replace(values=values)
