"""NoisyGNN (Ennadir et al. 2024), and its two variants in Krait's Table III."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat

from graphdoor.base.arrays import Floats
from graphdoor.defenses.base import Defense
from graphdoor.victims.subgraphs import Subgraphs


class _Noisy(Defense):
    noise: NonNegativeFloat = 0.1
    """The Gaussian noise's standard deviation."""

    def _with_noise(self, values: Floats, rng: np.random.Generator) -> Floats:
        return values + self.noise * rng.standard_normal(values.shape, np.float32)


class NoisyGNN(_Noisy):
    """Adds noise to the hidden layer, before its activation, in training only."""

    name: ClassVar[str] = "noisy-gnn"

    def hidden_noise(self, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
        return self._with_noise(np.zeros(shape, np.float32), rng)


class NoisyFeatures(_Noisy):
    """Adds noise to every row of a prompted subgraph, once its edges are set (Noisy-Fea)."""

    name: ClassVar[str] = "noisy-fea"

    def on_subgraphs(self, subgraphs: Subgraphs, rng: np.random.Generator) -> Subgraphs:
        return replace(subgraphs, features=self._with_noise(subgraphs.features, rng))


class NoisyEmbeddings(_Noisy):
    """Adds noise to each subgraph's pooled embedding (Noisy-Emb)."""

    name: ClassVar[str] = "noisy-emb"

    def on_embeddings(self, embeddings: Floats, rng: np.random.Generator) -> Floats:
        return self._with_noise(embeddings, rng)
