"""Showing a method the graph as a real owner would have it.

An attack appends its nodes, so row order and ids would give them away. In a trial, defences and
detectors get the rows in a random order, with the ids 0, 1, 2 and so on.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from pydantic import InstanceOf, PrivateAttr

from graphdoor.base.arrays import Floats, Ints, Mask, Named
from graphdoor.base.streams import stream
from graphdoor.graph.checks import row_numbers
from graphdoor.graph.graph import Graph, Sparse
from graphdoor.kernels.edges import Edges
from graphdoor.victims.base import Victim
from graphdoor.victims.hooks import Hooks, TrainingStep
from graphdoor.victims.returns import returned_array, returned_edges, returned_graph
from graphdoor.victims.subgraphs import Subgraphs

if TYPE_CHECKING:
    from torch import Tensor


class Shuffle(NamedTuple):
    """A random order of a graph's rows, with its inverse."""

    order: Ints
    """Row `i` of the shuffled graph is the row `order[i]`."""
    inverse: Ints

    def hide(self, graph: Graph) -> Graph:
        """Return the graph with its rows shuffled, and without its ids, name or notes."""
        anonymous = {"ids": np.arange(graph.num_nodes), "name": "graph", "notes": ()}
        return graph.permuted(self.order).replace(**anonymous)

    def restore(self, shuffled: Graph, original: Graph) -> Graph:
        """Undo `hide`, taking the ids, name and notes from `original`."""
        named = {"ids": original.ids, "name": original.name, "notes": original.notes}
        return shuffled.permuted(self.inverse).replace(**named)


@lru_cache(4)
def shuffle(size: int, seed: int) -> Shuffle:
    """Return the seeded row order in which methods see a graph of this size."""
    order = stream(seed, "blindfold").permutation(size)
    return Shuffle(order, np.argsort(order))


def blindfolded(victim: Victim, owners_nodes: int, seed: int) -> Victim:
    """Return a victim whose defences, and own code, cannot tell which nodes were added."""
    if victim.defenses:
        hidden = tuple(Blindfolded(defense=defense, seed=seed) for defense in victim.defenses)
        victim = victim.replace(defenses=hidden)
    return victim.for_trial(owners_nodes)


class Blindfolded(Hooks):
    """Shuffles what goes into each hook of a defence, and restores the order of what comes out.

    The training itself keeps its order, so a defence that changes nothing changes no result.
    """

    defense: InstanceOf[Hooks]
    seed: int
    _last: dict[str, tuple[Any, Any]] = PrivateAttr(default_factory=dict)

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.defense.name

    @property
    def memory(self) -> Named:
        return self.defense.memory

    @property
    def votes_needed(self) -> int:
        return self.defense.votes_needed

    @property
    def is_built_in(self) -> bool:
        return self.defense.is_built_in

    def describe(self) -> dict[str, Any]:
        return self.defense.describe()

    def uses(self, hook: str) -> bool:
        return self.defense.uses(hook)

    def with_memory(self, memory: Named) -> Self:
        return self.replace(defense=self.defense.with_memory(memory))

    def learn(self, graph: Graph, rng: np.random.Generator) -> Named:
        return self.defense.learn(self._hidden(graph), rng)

    def on_training_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        return self._restored(self.defense.on_training_graph(self._hidden(graph), rng), graph)

    def on_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        return self._restored(self.defense.on_graph(self._hidden(graph), rng), graph)

    def on_predictions(
        self, probabilities: Floats, graph: Graph, nodes: Ints, predict: Callable[[Graph], Floats]
    ) -> Floats:
        rows = shuffle(graph.num_nodes, self.seed).inverse[nodes]
        order = np.argsort(rows)

        def predict_hidden(version: Graph) -> Floats:
            return predict(self._restored(version, graph))[order]

        changed = self.defense.on_predictions(
            probabilities[order], self._hidden(graph), rows[order], predict_hidden
        )
        return returned_array(self.name, changed, probabilities.shape)[np.argsort(order)]

    def extra_loss(self, step: TrainingStep) -> "Tensor | None":
        order, graph = shuffle(step.graph.num_nodes, self.seed).order, self._hidden(step.graph)
        hidden = step._replace(logits=step.logits[order], hidden=step.hidden[order], graph=graph)
        return self.defense.extra_loss(hidden)

    def distrusts(self, graph: Graph, rng: np.random.Generator) -> Ints:
        rows = row_numbers(self.defense.distrusts(self._hidden(graph), rng), graph.num_nodes)
        return shuffle(graph.num_nodes, self.seed).order[rows]

    def on_edges(self, edges: Edges, rng: np.random.Generator) -> Edges:
        chosen = self.defense.on_edges(self._hidden_edges(edges)[0], rng)
        inverse = shuffle(edges.rows, self.seed).inverse
        return returned_edges(self.name, chosen, edges).permuted(inverse)[0]

    def hidden_noise(self, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
        noise = returned_array(self.name, self.defense.hidden_noise(shape, rng), shape)
        return noise[shuffle(shape[0], self.seed).inverse]

    def edge_factors(self, edges: Edges, x: "Floats | Sparse") -> Floats:
        hidden, positions = self._hidden_edges(edges)
        returned = self.defense.edge_factors(hidden, x[shuffle(edges.rows, self.seed).order])
        factors = np.empty(len(positions), np.float32)
        factors[positions] = returned_array(self.name, returned, positions.shape)
        return factors

    # Prompted ego networks are shuffled where they are made.

    def refuses(self, subgraphs: Subgraphs) -> Mask:
        return self.defense.refuses(subgraphs)

    def on_subgraphs(self, subgraphs: Subgraphs, rng: np.random.Generator) -> Subgraphs:
        return self.defense.on_subgraphs(subgraphs, rng)

    def on_embeddings(self, embeddings: Floats, rng: np.random.Generator) -> Floats:
        return self.defense.on_embeddings(embeddings, rng)

    def _hidden(self, graph: Graph) -> Graph:
        hidden: Graph = self._reusing("graph", graph, shuffle(graph.num_nodes, self.seed).hide)
        return hidden

    def _hidden_edges(self, edges: Edges) -> Any:
        order = shuffle(edges.rows, self.seed).order
        return self._reusing("edges", edges, lambda given: given.permuted(order))

    def _restored(self, returned: Any, original: Graph) -> Graph:
        if returned is self._hidden(original):
            return original
        checked = returned_graph(self.name, returned, original)
        return shuffle(original.num_nodes, self.seed).restore(checked, original)

    def _reusing(self, kind: str, given: Any, compute: Callable[[Any], Any]) -> Any:
        """Return `compute(given)`, cached by identity, since every epoch passes the same object."""
        last = self._last.get(kind)
        if last is None or last[0] is not given:
            last = self._last[kind] = given, compute(given)
        return last[1]
