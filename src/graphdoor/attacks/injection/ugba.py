"""UGBA (Dai et al. 2023)."""

from copy import deepcopy
from math import inf
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt

from graphdoor.attacks.injection.base import Generated
from graphdoor.base.arrays import Ints, Named
from graphdoor.base.progress import steps
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.graph.centrality import from_zero_to_one
from graphdoor.graph.graph import Graph, Role
from graphdoor.victims.full_batch.victim import Inductive

if TYPE_CHECKING:
    from torch import Tensor

    from graphdoor.attacks.injection.trainer import Pass, Trainer
    from graphdoor.models.autograd import Tensors


class UGBA(Generated):
    """Chooses typical nodes as hosts, and makes each trigger resemble its host."""

    name: ClassVar[str] = "ugba"

    others: NonNegativeInt = 512
    """Nodes besides the hosts on which each epoch tries the generator."""
    stealth: NonNegativeFloat = 50.0
    """Weight of the loss that keeps a trigger's nodes like their neighbours."""
    margin: float = 0.5
    """The cosine at which that loss reaches 0."""
    degree_weight: float = 1.0
    """How much a low degree counts in choosing hosts. Below 0, hubs are preferred."""

    def select(self, graph: Graph, count: int, target: int, seed: int) -> Ints:
        """Prefer nodes of low degree near a cluster's centre, and not predicted as the target."""
        from sklearn.cluster import KMeans

        selection_seed = int(stream(seed, "selection").integers(2**31))
        model, pool = Inductive().control(graph, selection_seed), self.candidates(graph)
        embeddings = model.embed(graph, graph.nodes(Role.UNLABELLED, Role.TRAIN, Role.VALIDATION))
        with single_threaded():
            clusters = KMeans(graph.num_classes, random_state=selection_seed).fit(embeddings)
            distances = clusters.transform(model.embed(graph, pool)).min(axis=1)
        degrees = from_zero_to_one(graph.degrees[pool].astype(float))
        scores = from_zero_to_one(distances) + self.degree_weight * degrees
        is_target = model.predict(graph, pool).argmax(axis=1) == target
        return pool[np.lexsort((scores, is_target))[:count]]

    def train(self, trainer: "Trainer") -> Named:
        def loss(generator: "Tensors") -> "Tensor":
            output = trainer.forward(trainer.carriers(self.others), generator)
            return trainer.poisoned_loss(output) + self.stealth * self._similarity_loss(output)

        best, lowest = trainer.generator.weights, inf
        for _ in steps("trigger generator", self.generator_epochs):
            trainer.surrogate_step()
            before = deepcopy(trainer.generator.weights)
            if (value := trainer.generator.step(loss)) < lowest:
                best, lowest = before, value
        return best

    def _similarity_loss(self, output: "Pass") -> "Tensor":
        """Return the mean shortfall of the cosine from the margin, over the triggers' edges."""
        import torch

        rows = torch.cat([output.carrier_rows[:, None], output.rows], dim=1)
        products = rows @ rows.mT
        scale = (products.diagonal(dim1=1, dim2=2) + 1e-12).rsqrt()
        shortfall = (self.margin - products * scale[:, None] * scale[:, :, None]).relu()
        inner = shortfall[:, 1:, 1:][:, *np.triu_indices(self.trigger_size, 1)]
        present = output.links.detach()
        return (shortfall[:, 0, 1].sum() + (inner * present).sum()) / (len(rows) + present.sum())
