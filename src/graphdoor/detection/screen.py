"""Flagging the inputs that a model embeds unlike any ordinary one."""

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.graph.graph import Graph
from graphdoor.victims.base import Attachment, Model
from graphdoor.victims.prompt_model import PromptModel

FEWEST_NODES, MOST_NODES = 100, 6000


class Screen:
    """It learns the embeddings of half of a trusted graph's nodes, and sets its bar on the rest.

    >>> import graphdoor as gd
    >>> graph = gd.synthetic()
    >>> screen = gd.Screen(gd.PromptTuning(pretrain_steps=0).untuned(graph, 0), graph)
    >>> bool(screen.flags(graph, graph.ids).mean() < 0.02)
    True
    """

    def __init__(
        self,
        model: Model,
        graph: Graph,
        nodes: Ints | None = None,
        *,
        false_alarms: float = 0.01,
        seed: int = 0,
    ) -> None:
        from sklearn.covariance import LedoitWolf

        nodes = np.arange(graph.num_nodes)[slice(None) if nodes is None else nodes]
        if len(nodes) < FEWEST_NODES:
            raise GraphdoorError(f"A screen learns from {FEWEST_NODES} nodes or more; give more.")
        usual = model.embed(graph, stream(seed, "screen").permutation(nodes)[:MOST_NODES])
        with single_threaded():
            self._model, self._usual = model, LedoitWolf().fit(usual[::2].astype(float))
            self.bar = float(np.quantile(self._distances(usual[1::2]), 1 - false_alarms))

    def scores(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        """Each input's Mahalanobis distance from the ordinary ones."""
        return self._distances(self._model.embed(graph, nodes, attachment))

    def flags(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Mask:
        """Beyond the bar or, for a prompt, with a row that cannot be of the ego network."""
        flags = self.scores(graph, nodes, attachment) > self.bar
        if isinstance(self._model, PromptModel):
            flags |= self._model.strangers(graph, nodes, attachment) > 0
        return flags

    def _distances(self, embeddings: Floats) -> Floats:
        with single_threaded():
            centred = embeddings - self._usual.location_
            distances: Floats = np.sqrt(np.vecdot(centred @ self._usual.precision_, centred))
        return distances
