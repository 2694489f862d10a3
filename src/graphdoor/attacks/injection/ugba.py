"""UGBA (Dai et al. 2023)."""

from copy import deepcopy
from math import inf
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from graphdoor.attacks.injection.base import Generated
from graphdoor.base.arrays import Ints, Named
from graphdoor.base.progress import steps
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.graph.centrality import from_zero_to_one
from graphdoor.graph.graph import Graph, Role
from graphdoor.settings.peers import UGBASettings
from graphdoor.victims.semi_supervised import Inductive

if TYPE_CHECKING:
    from torch import Tensor

    from graphdoor.attacks.injection.trainer import Pass, Trainer
    from graphdoor.models.autograd import Tensors


class UGBA(UGBASettings, Generated):
    """Chooses typical nodes as hosts, and makes each trigger resemble its host."""

    name: ClassVar[str] = "ugba"

    def select(self, graph: Graph, count: int, target: int, seed: int) -> Ints:
        """Near their cluster's centre and of low degree; last, those taken for the target."""
        from sklearn.cluster import KMeans

        own_seed = int(stream(seed, "selection").integers(2**31))
        model, pool = Inductive().control(graph, own_seed), graph.nodes(Role.UNLABELLED)
        embeddings = model.embed(graph, graph.nodes(Role.UNLABELLED, Role.TRAIN, Role.VALIDATION))
        with single_threaded():
            clusters = KMeans(graph.num_classes, random_state=own_seed).fit(embeddings)
            distances = clusters.transform(model.embed(graph, pool)).min(axis=1)
        degrees = from_zero_to_one(graph.degrees[pool].astype(float))
        scores = from_zero_to_one(distances) + self.degree_weight * degrees
        is_target = model.predict(graph, pool).argmax(axis=1) == target
        return pool[np.lexsort((scores, is_target))[:count]]

    def train(self, trainer: "Trainer") -> Named:
        def loss(generator: "Tensors") -> "Tensor":
            found = trainer.forward(trainer.carriers(self.others), generator)
            return trainer.poisoned_loss(found) + self.stealth * self._unlikeness(found)

        best, lowest = trainer.generator.weights, inf
        for _ in steps("trigger generator", self.generator_epochs):
            trainer.surrogate_step()
            before = deepcopy(trainer.generator.weights)
            if (value := trainer.generator.descend(loss)) < lowest:
                best, lowest = before, value
        return best

    def _unlikeness(self, found: "Pass") -> "Tensor":
        """The mean shortfall of the cosine from the margin, over the triggers' edges."""
        import torch

        rows = torch.cat([found.own_rows[:, None], found.rows], dim=1)
        products = rows @ rows.mT
        scale = (products.diagonal(dim1=1, dim2=2) + 1e-12).rsqrt()
        shortfall = (self.margin - products * scale[:, None] * scale[:, :, None]).relu()
        inner = shortfall[:, 1:, 1:][:, *np.triu_indices(self.trigger_size, 1)]
        present = found.links.detach()
        return (shortfall[:, 0, 1].sum() + (inner * present).sum()) / (len(rows) + present.sum())
