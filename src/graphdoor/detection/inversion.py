"""Trigger inversion, after Neural Cleanse (Wang et al. 2019)."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import PositiveInt
from scipy.special import expit

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.progress import steps
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.detection.base import Detector, Scores
from graphdoor.graph.columns import column_ranges
from graphdoor.graph.graph import Graph
from graphdoor.kernels.edges import Edges, offsets
from graphdoor.kernels.pointwise import Adam, cross_entropy_gradient
from graphdoor.victims.base import Attachment, Model
from graphdoor.victims.node_model import NodeModel
from graphdoor.victims.prompt_model import PromptModel

PATIENCE = 5


class Probe(NamedTuple):
    """A frozen model on some nodes, as a function of rows that a trigger is blended into."""

    rows: Floats
    low: Floats
    high: Floats
    logits: Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]
    embed: Callable[[Floats], Floats]


class Inverted(NamedTuple):
    failure: float
    """How far it falls short of the wanted success."""
    size: float
    rows: Floats


class TriggerInversion(Detector):
    """Finds the class that the smallest trigger reaches, and suspects nodes that embed as it does.

    The trigger is a mask and a pattern on a node's features or, for a prompt, on one new token.
    """

    name: ClassVar[str] = "inversion"
    looks_inside = True

    rounds: PositiveInt = 150
    sample: PositiveInt = 64
    success: float = 0.95

    def score(self, graph: Graph, model: Model, seed: int) -> Scores:
        assert isinstance(model, NodeModel | PromptModel)
        nodes, rng = np.arange(graph.num_nodes), stream(seed, "inversion")
        predicted, embeddings = (
            model.predict(graph, nodes).argmax(axis=1),
            model.embed(graph, nodes),
        )
        found = []
        with single_threaded(with_torch=True):
            for label in steps("inversion", graph.num_classes):
                others = np.sort(rng.permutation(nodes[predicted != label])[: self.sample])
                if len(others) and label in predicted:
                    probe = (
                        _token_probe(graph, model, others)
                        if isinstance(model, PromptModel)
                        else _feature_probe(graph, model, others)
                    )
                    found.append((self.invert(probe, label), label, probe))
            if not found:
                return Scores(np.zeros(len(nodes)))
            inverted, label, probe = min(found, key=lambda at: at[0][:2])
            centre = embeddings[predicted == label].mean(axis=0)
            direction = probe.embed(inverted.rows).mean(axis=0) - centre
            return Scores((predicted == label) * np.maximum((embeddings - centre) @ direction, 0))

    def invert(self, probe: Probe, label: int) -> Inverted:
        """The smallest mask that succeeds, under a penalty that rises for as long as it does."""
        raw = np.zeros((2, len(probe.low)), np.float32)
        raw[0] = -3
        optimiser, span = Adam({"raw": raw}, 0.2, 0), probe.high - probe.low
        best, penalty, streak = Inverted(np.inf, np.inf, probe.rows), 1e-3, 0
        for _ in range(self.rounds):
            mask, shade = gates = expit(raw)
            change = probe.low + shade * span - probe.rows
            logits, pullback = probe.logits(rows := probe.rows + mask * change)
            failure = max(0, self.success - float(np.mean(logits.argmax(axis=1) == label)))
            best = min(best, Inverted(failure, float(mask.sum()), rows), key=lambda at: at[:2])
            streak = min(streak, 0) - 1 if failure else max(streak, 0) + 1
            if abs(streak) == PATIENCE:
                penalty, streak = penalty * (2 if streak > 0 else 2**-1.5), 0
            mean = np.full(len(logits), 1 / len(logits), np.float32)
            slope = pullback(cross_entropy_gradient(logits, np.full(len(mean), label), mean))
            slopes = (slope * change).sum(axis=0) + penalty, slope.sum(axis=0) * mask * span
            optimiser.step({"raw": (np.stack(slopes) * gates * (1 - gates)).astype(np.float32)})
        return best


def _feature_probe(graph: Graph, model: NodeModel, nodes: Ints) -> Probe:
    graph = graph.with_columns_of(model.columns)
    own, width = graph.scaled_features[nodes].toarray(), graph.num_features
    counts = width * np.isin(np.arange(graph.num_nodes), nodes)
    cells = Edges(offsets(counts), np.tile(np.arange(width, dtype=np.uint32), len(nodes)), width)
    forward = model.perturbed(graph, cells, logits=True)

    def logits(rows: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        found, pull = forward((rows - own).ravel())

        def pullback(gradient: Floats) -> Floats:
            of_all = np.zeros_like(found)
            of_all[nodes] = gradient
            return pull(of_all).reshape(own.shape)

        return found[nodes], pullback

    def embed(rows: Floats) -> Floats:
        return model.perturbed(graph, cells)((rows - own).ravel())[0][nodes]

    return Probe(own, *column_ranges(graph.scaled_features), logits, embed)


def _token_probe(graph: Graph, model: PromptModel, nodes: Ints) -> Probe:
    embedder, every = model.embedder(graph, nodes), np.arange(len(nodes))
    # One token must stand for a whole trigger, so it may be as large as ten of the largest rows.
    high = 10 * abs(graph.scaled_features[nodes] @ model.projection).max(axis=0)

    def logits(rows: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        embeddings, pull = embedder.embed(every, Attachment(rows))
        back = model.head["matrix"].T / model.head["scale"]
        return model.logits(model.standardised(embeddings)), lambda at: pull(at @ back)[1]

    def embed(rows: Floats) -> Floats:
        return embedder.embed_all(Attachment(rows))

    return Probe(np.zeros_like(high)[None], -high, high, logits, embed)
