"""RIGBD (Zhang et al. 2025), which uses that a host's prediction depends on one trigger edge."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt
from scipy.special import rel_entr, softmax

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.cache import cached
from graphdoor.base.settings import Share
from graphdoor.base.threads import single_threaded
from graphdoor.defenses.base import Defense
from graphdoor.graph.graph import Graph, Role
from graphdoor.kernels.edges import Edges
from graphdoor.victims.full_batch.victim import SemiSupervised


class RIGBD(Defense):
    """Unlearns the labels of the nodes whose predictions swing most when edges are dropped.

    It takes the label of the first of them for the target class.
    """

    name: ClassVar[str] = "rigbd"

    epochs: PositiveInt = 1000
    draws: PositiveInt = 20
    drop: Share = 0.5
    self_loops: bool = True
    """Whether the probe GCN has self-loops.

    The authors' has none, and is then blind to a trigger node that is linked only to its host.
    """

    def distrusts(self, graph: Graph, rng: np.random.Generator) -> Ints:
        key = self.describe(), graph.digest, rng.bit_generator.state
        swings = cached("rigbd", key, lambda: self._swings(graph, rng))["swings"]
        ranked = graph.nodes(Role.TRAIN)[np.argsort(-swings, kind="stable")]
        differs = np.append(graph.labels[ranked] != graph.labels[ranked[0]], [True, True])
        return ranked[: np.argmax(differs[:-1] & differs[1:])]

    def _swings(self, graph: Graph, rng: np.random.Generator) -> Named:
        """Return each training node's summed KL divergence under randomly dropped edges."""
        from graphdoor.models.backbones import GCN

        class NeighboursOnly(GCN):
            self_loops = False

        backbone = "gcn" if self.self_loops else NeighboursOnly()
        probe = SemiSupervised(model=backbone, hidden=64, pretrain_epochs=self.epochs, epochs=0)
        weights, train = probe.fit(graph, int(rng.integers(2**31))).weights, graph.nodes(Role.TRAIN)
        network, edges = probe.classifier(graph)

        def predicted(shown: Edges) -> Floats:
            probabilities: Floats = softmax(
                network.forward(weights, edges=shown).logits[train], axis=1
            )
            return probabilities

        with single_threaded():
            undropped, swings = predicted(edges), np.zeros(len(train))
            for _ in range(self.draws):
                kept = rng.random(len(edges.sources)) >= self.drop
                kept |= edges.row_sums(kept.astype(np.float32)) == 0
                swings += rel_entr(undropped, predicted(edges.only(kept)) + 1e-8).sum(axis=1)
        return {"swings": swings}
