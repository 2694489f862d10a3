"""Flagging the inputs that a model embeds unlike any ordinary one."""

from typing import Any

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.base.errors import GraphdoorError, checked_seed, expect
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.graph.checks import row_numbers
from graphdoor.victims.model import Model, as_graph
from graphdoor.victims.tokens import Attachment

FEWEST_NODES, MOST_NODES = 100, 6000


class Screen:
    """Flags inputs whose embeddings are far from those of a trusted graph.

    It fits a Gaussian to half of the trusted nodes, and sets its threshold `bar` on the rest.

    >>> import graphdoor as gd
    >>> graph = gd.synthetic()
    >>> screen = gd.Screen(gd.PromptTuning(pretrain_steps=0).untuned(graph, 0), graph)
    >>> bool(screen.flags(graph).mean() < 0.02)
    True
    """

    def __init__(
        self,
        model: Model,
        graph: Any,
        nodes: Ints | None = None,
        *,
        false_alarms: float = 0.01,
        seed: int = 0,
    ) -> None:
        from sklearn.covariance import LedoitWolf

        expect(model, Model, "model", "give a model that fit or load_model returned")
        if not (isinstance(false_alarms, float) and 0 < false_alarms < 1):
            raise GraphdoorError(f"Invalid false_alarms {false_alarms!r}: give a share, like 0.01.")
        graph, seed = as_graph(graph), checked_seed(seed)
        is_all = nodes is None or nodes is graph.ids
        nodes = np.arange(graph.num_nodes) if is_all else row_numbers(nodes, graph.num_nodes)
        if len(nodes) < FEWEST_NODES:
            raise GraphdoorError(f"A screen learns from {FEWEST_NODES} nodes or more; give more.")
        usual = model.embed(graph, stream(seed, "screen").permutation(nodes)[:MOST_NODES])
        with single_threaded():
            self._model, self._usual = model, LedoitWolf().fit(usual[::2].astype(float))
            self.bar = float(np.quantile(self._distances(usual[1::2]), 1 - false_alarms))

    def scores(self, graph: Any, nodes: Any = None, attachment: Attachment | None = None) -> Floats:
        """Return each input's Mahalanobis distance from the trusted embeddings."""
        return self._distances(self._model.embed(graph, nodes, attachment))

    def flags(self, graph: Any, nodes: Any = None, attachment: Attachment | None = None) -> Mask:
        """Mark the inputs that score above `bar` or, for a prompt, have tokens linked one way."""
        model = self._model if attachment is None else self._model.with_tokens(attachment)
        is_far = self.scores(graph, nodes, attachment) > self.bar
        return np.asarray(is_far | (model.foreign_token_counts(graph, nodes) > 0))

    def _distances(self, embeddings: Floats) -> Floats:
        with single_threaded():
            centred = embeddings - self._usual.location_
            distances: Floats = np.sqrt(np.vecdot(centred @ self._usual.precision_, centred))
        return distances
