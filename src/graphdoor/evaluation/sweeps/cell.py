"""One combination of data, attack and victim."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from graphdoor.attacks.base import Attack
from graphdoor.detection.base import Detector
from graphdoor.evaluation.setup import Setup
from graphdoor.evaluation.trial import run_trial
from graphdoor.graph.graph import Graph
from graphdoor.victims.base import Victim


@dataclass(frozen=True)
class Cell:
    """A sweep's unit of work, which measures a trial. A subclass may measure something else."""

    data: str
    attack: Attack | None
    pipeline: Victim
    labels: Mapping[str, Any] = field(default_factory=dict)
    """The cell's labels in a report. Cells that differ only here are run once."""
    evaluate_on: str = "test"
    most_seeds: int | None = None
    detectors: tuple[Detector, ...] = ()

    @property
    def graph_names(self) -> list[str]:
        return [self.data, *self.pipeline.source_names()]

    def with_source_from(self, graphs: Mapping[str, Graph]) -> Self:
        """Return a copy that holds its source graph, so that a worker needs no data of its own."""
        return replace(self, pipeline=self.pipeline.with_sources(graphs))

    def describe(self, graph: Graph) -> dict[str, Any]:
        """Return all that the outcome depends on, besides the seed."""
        return {
            "measures": type(self).__name__,
            "attack": self.attack.describe() if self.attack else None,
            "pipeline": self.pipeline.describe(),
            "data": graph.describe(),
            "detectors": [detector.describe() for detector in self.detectors],
            "evaluate_on": self.evaluate_on,
        }

    def setup(self, graph: Graph, seed: int) -> Setup:
        assert self.attack is not None
        return Setup.make(self.attack, self.pipeline, graph, seed, self.evaluate_on, self.detectors)

    def measure(self, graph: Graph, seed: int) -> dict[str, Any]:
        """Run one seed, and return its metrics as JSON values."""
        return run_trial(self.setup(graph, seed))[0].model_dump()
