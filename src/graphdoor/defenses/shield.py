"""Our own defence: repair the training graph, remember what it held, and screen every input."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array, diags_array

from graphdoor.attacks.triggers import FeatureTrigger
from graphdoor.base.arrays import Floats, Mask, Named
from graphdoor.base.cache import Arrays, cached
from graphdoor.base.streams import stream
from graphdoor.defenses.base import Defense
from graphdoor.detection.scan.envelope import MEASURES, Envelope, labelled_envelope, row_measures
from graphdoor.detection.scan.groups import NOBODY
from graphdoor.detection.scan.items import Pattern
from graphdoor.detection.scan.search import search
from graphdoor.graph.graph import UNKNOWN, Graph
from graphdoor.victims.subgraphs import Subgraphs

MATCHED, SAME_ROW = 0.6, 0.9
"""The share of a known pattern, and the cosine with a known injected row, that give a node away."""


class Shield(Defense):
    """It has no settings, and is told nothing about the attack or about which nodes were added.

    >>> import graphdoor as gd
    >>> result = gd.run(gd.SBA(), gd.Shield()(gd.Inductive()), "synthetic", seeds=1)
    >>> result.verdict
    'no effect'
    """

    name: ClassVar[str] = "shield"

    def learn(self, graph: Graph, rng: np.random.Generator) -> Named:
        graph, seed = graph.with_labels_hidden(), int(rng.integers(2**31))
        key = graph.digest, graph.features.data, graph.schema.groups, seed
        return cached("shield", key, lambda: _lessons(graph, seed))

    def on_training_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        hosts, injected = (self.memory[name].astype(int) for name in ("hosts", "injected"))
        return graph.isolate(injected).with_rows_blank(injected).with_labels(hosts, UNKNOWN)

    def on_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        if not self.memory:
            return graph
        graph = self._without_known_triggers(graph)
        is_odd = self._envelope.excludes(row_measures(graph.scaled_features))
        vetted, prints = self.memory["vetted"].astype(int), self.memory["fingerprints"]
        present = vetted < graph.num_nodes
        is_odd[vetted[present]] &= _fingerprints(graph)[vetted[present]] != prints[present]
        return _imputed(graph, is_odd) if is_odd.any() else graph

    def refuses(self, subgraphs: Subgraphs) -> Mask:
        """Whoever attached rows to an input may have changed its label too."""
        return subgraphs.foreign_token_counts > 0

    def on_subgraphs(self, subgraphs: Subgraphs, rng: np.random.Generator) -> Subgraphs:
        """Keep the pipeline's own tokens, and the rows that could be the centre's ego network."""
        longest = np.exp(self._envelope.high[MEASURES.index("length")]) if self.memory else np.inf
        edges, kept = subgraphs.edges, subgraphs.belongs(longest)
        return replace(
            subgraphs, edges=edges.only(kept[edges.sources] & kept[edges.targets]), pooled=kept
        )

    @property
    def _envelope(self) -> Envelope:
        return Envelope(self.memory["low"], self.memory["high"])

    def _without_known_triggers(self, graph: Graph) -> Graph:
        for at in range(sum(name.endswith(".usual") for name in self.memory)):
            columns, low, high, usual_columns, usual = (
                self.memory[f"{at}.{name}"] for name in PARTS
            )
            matches = Pattern(columns.astype(int), low, high).matches(graph.features)
            carriers = np.flatnonzero(np.diff(matches.indptr) >= MATCHED * len(columns))
            graph = FeatureTrigger(usual_columns.astype(int), usual).stamp(graph, carriers)
        if len(known := self.memory["rows"]):
            likeness = (graph.scaled_features @ known.T).max(axis=1)
            graph = graph.isolate(np.flatnonzero(likeness > SAME_ROW * graph.row_lengths))
        return graph


PARTS = ("columns", "low", "high", "usual columns", "usual")


def _lessons(graph: Graph, seed: int) -> Arrays:
    found, lessons = search(graph, seed), dict[str, np.ndarray]()
    groups, cleaned = [finding.group for finding in found.findings], found.cleaned(graph)
    for at, group in enumerate(group for group in groups if group.pattern):
        assert group.pattern is not None
        arrays = *vars(group.pattern).values(), *list(vars(group.eraser(graph)).values())[:2]
        lessons |= {f"{at}.{name}": array for name, array in zip(PARTS, arrays, strict=True)}
    firsts = [group.typical_piece(graph)[0] for group in groups if len(group.injected)]
    rows = graph.scaled_features[np.array(firsts, int)].toarray()
    measures = row_measures(cleaned.scaled_features)
    envelope = labelled_envelope(cleaned, measures)
    # The scan has seen these odd rows at work, and found no harm in them.
    vetted = np.flatnonzero(envelope.excludes(measures) & (cleaned.degrees > 0))
    return lessons | {
        "hosts": np.flatnonzero(cleaned.labels != graph.labels),
        "injected": np.concatenate([NOBODY, *(group.injected for group in groups)]),
        "rows": rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12),
        "vetted": vetted,
        "fingerprints": _fingerprints(cleaned)[vetted],
        **vars(envelope),
    }


def _fingerprints(graph: Graph) -> Floats:
    return graph.features @ stream(0, "fingerprints").random(graph.num_features)


def _imputed(graph: Graph, is_odd: Mask) -> Graph:
    """Odd rows become their ordinary neighbours' mean. One without any is kept, and isolated."""
    edges = graph.edges
    graph = graph.with_edges(~(is_odd[edges.sources] & is_odd[edges.targets]))
    replaced = is_odd & (graph.degrees > 0)
    shares = diags_array((replaced / np.maximum(graph.degrees, 1)).astype(np.float32))
    mix = csr_array(shares @ graph.adjacency + diags_array((~replaced).astype(np.float32)))
    mix.eliminate_zeros()
    return graph.replace(features=csr_array(mix @ graph.features))
