"""Our own defence: train without what the scan finds, and keep it from swaying predictions."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask, Named
from graphdoor.base.cache import cached
from graphdoor.defenses.base import Defense
from graphdoor.defenses.screening import Screening
from graphdoor.defenses.shield_memory import Memory
from graphdoor.detection.scan.envelope import MEASURES
from graphdoor.detection.scan.search import search
from graphdoor.graph.graph import UNKNOWN, Graph
from graphdoor.victims.subgraphs import Subgraphs


class Shield(Defense):
    """Scans the training graph, and neutralises the findings there and in every later input.

    A row that is merely unusual is never rewritten. It is flagged, and sways no other node.

    >>> import graphdoor as gd
    >>> result = gd.run(gd.SBA(), gd.Shield()(gd.Inductive()), "synthetic", seeds=1)
    >>> result.verdict
    'no effect'
    """

    name: ClassVar[str] = "shield"
    protect: str | int | tuple[str | int, ...] | None = None
    """Classes that must not be missed, or "none". By default the rare one of two classes."""

    def describe(self) -> dict[str, Any]:
        return {name: value for name, value in super().describe().items() if value is not None}

    def learn(self, graph: Graph, rng: np.random.Generator) -> Named:
        graph, seed = graph.with_labels_hidden(), int(rng.integers(2**31))
        key = graph.digest, graph.features.data, graph.schema.groups, graph.class_names
        return cached(
            "shield",
            (*key, self.describe(), seed),
            lambda: Memory.of(search(graph, seed, protect=self.protect)).as_arrays(),
        )

    def on_training_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        memory = Memory.from_arrays(self.memory, graph.schema)
        graph = graph.with_edges_removed(memory.cut).with_rows_blank(memory.injected)
        return graph.with_labels(memory.hosts, UNKNOWN)

    def on_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        if not self.memory:
            return graph
        screening = self._screening(graph)
        flagged = np.flatnonzero(screening.is_flagged)
        return screening.erased.isolate(flagged) if len(flagged) else screening.erased

    def on_predictions(
        self, probabilities: Floats, graph: Graph, nodes: Ints, predict: Callable[[Graph], Floats]
    ) -> Floats:
        """A flagged node still hears its ordinary neighbours, and a protected answer stands."""
        if not self.memory or (screening := self._screening(graph)).is_idle:
            return probabilities
        erased, unscreened = screening.erased, cache(lambda: predict(graph))

        def heard() -> Floats:
            is_cut = np.logical_and(*screening.is_flagged[erased.edges.as_pairs()])
            if erased is graph and not is_cut.any():
                return unscreened()
            return predict(erased.with_edges(~is_cut))

        return screening.combined(probabilities, nodes, heard, unscreened)

    def flags(self, graph: Graph) -> Mask:
        """Mark the nodes that are unusual, or like the nodes that were a trigger in training."""
        return self._screening(graph).is_flagged if self.memory else np.zeros(graph.num_nodes, bool)

    def _screening(self, graph: Graph) -> Screening:
        return Screening.of(Memory.from_arrays(self.memory, graph.schema), graph)

    def refuses(self, subgraphs: Subgraphs) -> Mask:
        """Whoever attached rows to an input may have changed its label too."""
        return subgraphs.foreign_token_counts > 0

    def on_subgraphs(self, subgraphs: Subgraphs, rng: np.random.Generator) -> Subgraphs:
        """Keep the pipeline's own tokens, and the rows that could be the centre's ego network."""
        longest = np.exp(self.memory["high"][MEASURES.index("length")]) if self.memory else np.inf
        edges, kept = subgraphs.edges, subgraphs.belongs(longest)
        return replace(
            subgraphs, edges=edges.only(kept[edges.sources] & kept[edges.targets]), pooled=kept
        )
