"""Our own defence: train without what the scan finds, and keep it from swaying predictions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask, Named
from graphdoor.base.cache import cached
from graphdoor.defenses.base import Defense
from graphdoor.defenses.shield_memory import Memory
from graphdoor.detection.scan.envelope import MEASURES
from graphdoor.detection.scan.rules.known_rows import KnownRows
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
        graph, is_flagged = self._screened(graph)
        return graph.isolate(np.flatnonzero(is_flagged)) if is_flagged.any() else graph

    def on_predictions(
        self, probabilities: Floats, graph: Graph, nodes: Ints, predict: Callable[[Graph], Floats]
    ) -> Floats:
        """A flagged node still hears its ordinary neighbours, and a protected answer stands."""
        erased, is_flagged = self._screened(graph)
        if erased is graph and not is_flagged.any():
            return probabilities
        if is_flagged[nodes].any():
            edges = erased.edges
            heard = erased.with_edges(~(is_flagged[edges.sources] & is_flagged[edges.targets]))
            probabilities = np.where(is_flagged[nodes, None], predict(heard), probabilities)
        if len(protected := Memory.from_arrays(self.memory, graph.schema).protected):
            unscreened = predict(graph)
            stands = np.isin(unscreened.argmax(axis=1), protected)
            probabilities = np.where(stands[:, None], unscreened, probabilities)
        return probabilities

    def flags(self, graph: Graph) -> Mask:
        """The nodes that are unusual, or like the nodes that carried a trigger in training."""
        return self._screened(graph)[1]

    def _screened(self, graph: Graph) -> tuple[Graph, Mask]:
        """The graph without the known feature triggers, and its flagged nodes."""
        is_flagged = np.zeros(graph.num_nodes, bool)
        if not self.memory:
            return graph, is_flagged
        memory = Memory.from_arrays(self.memory, graph.schema)
        for trigger in memory.triggers:
            carriers = trigger.carriers(graph)
            if isinstance(trigger, KnownRows):
                is_flagged[carriers] = True
            elif len(carriers):
                graph = trigger.erased(graph, carriers)
        return graph, is_flagged | memory.unusual(graph)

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
