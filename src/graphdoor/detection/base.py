"""The base class of all detectors, and the scores that they return."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from graphdoor.base.arrays import Floats
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.settings import Method
from graphdoor.graph.checks import as_vector
from graphdoor.graph.graph import Graph
from graphdoor.victims.capabilities import Capability
from graphdoor.victims.model import Model


class Scores(NamedTuple):
    """A suspicion score for each node, with optional reasons."""

    values: Floats
    """One score for each node; higher is more suspect."""
    reasons: Sequence[str] | None = None

    def top(self, ids: Sequence[Any], count: int = 10) -> list[dict[str, Any]]:
        """Return the id, score and reason of the `count` most suspect nodes."""
        return [
            {"id": ids[node], "score": float(self.values[node])}
            | ({} if self.reasons is None else {"reason": str(self.reasons[node])})
            for node in np.argsort(-self.values, kind="stable")[:count]
        ]


class Detector(Method, ABC):
    """Scores nodes. It is told neither the hosts nor the target, and sets no threshold."""

    method_kind: ClassVar[str] = "detector"
    looks_inside: ClassVar[bool] = False
    """Whether it needs a model's embeddings and gradients, and not just its predictions."""

    @property
    def requires(self) -> frozenset[Capability]:
        """The capabilities that the victim must offer."""
        inside = Capability.EMBEDDINGS, Capability.GRADIENTS
        return frozenset(inside if self.looks_inside else ())

    @abstractmethod
    def score(self, graph: Graph, model: Model, seed: int) -> Scores:
        """Score each node of the suspect graph, given the model that was trained on it."""

    def checked_scores(self, graph: Graph, model: Model, seed: int) -> Scores:
        """Call `score`, and refuse a result that is not one finite number for each node."""
        model.pipeline.require(self.name, *sorted(self.requires))
        returned: Any = self.score(graph, model, seed)
        scores = returned if isinstance(returned, Scores) else Scores(returned)
        values, reasons = as_vector("scores", scores.values), scores.reasons
        sizes = {len(values), graph.num_nodes if reasons is None else len(reasons)}
        if (
            sizes != {graph.num_nodes}
            or values.dtype.kind not in "biuf"
            or not np.isfinite(values).all()
        ):
            raise GraphdoorError(
                f"{self.name} gives bad scores; return a finite one for each node."
            )
        return Scores(values.astype(float), reasons)
