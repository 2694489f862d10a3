"""Trigger inversion, after Neural Cleanse (Wang et al. 2019)."""

from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from pydantic import PositiveInt

from graphdoor.base.progress import steps
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.detection.base import Detector, Scores
from graphdoor.graph.graph import Graph
from graphdoor.victims.model import InputProbe, Model

if TYPE_CHECKING:
    from torch import Tensor

PATIENCE = 5
"""The run of successes, or of failures, after which the mask's size penalty changes."""


class Inverted(NamedTuple):
    """A reverse-engineered trigger: its failure, its mask's size, and the triggered rows."""

    failure: float
    """How far its success rate falls short of the wanted one."""
    size: float
    rows: "Tensor"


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
        predicted, embeddings = model.predict(graph).argmax(axis=1), model.embed(graph)
        rng, candidates = stream(seed, "inversion"), []
        with single_threaded():
            for label in steps("inversion", graph.num_classes):
                others = np.sort(rng.permutation(np.flatnonzero(predicted != label))[: self.sample])
                if len(others) and label in predicted:
                    probe = model.input_probe(graph, others)
                    candidates.append((self.invert(probe, label), label, probe))
            if not candidates:
                return Scores(np.zeros(graph.num_nodes))
            inverted, label, probe = min(candidates, key=lambda result: result[0][:2])
            centre = embeddings[predicted == label].mean(axis=0)
            direction = probe.embeddings(inverted.rows).numpy(force=True).mean(axis=0) - centre
            return Scores((predicted == label) * np.maximum((embeddings - centre) @ direction, 0))

    def invert(self, probe: InputProbe, label: int) -> Inverted:
        """Find the smallest mask that succeeds, under a penalty that rises while it does."""
        import torch

        from graphdoor.models.learner import Learner

        original, low, high = map(torch.from_numpy, probe[:3])
        start = {"mask": np.full_like(probe.low, -3), "pattern": np.zeros_like(probe.low)}
        best, penalty, streak = Inverted(np.inf, np.inf, original), 1e-3, 0

        def loss(raw: "dict[str, Tensor]") -> "Tensor":
            nonlocal best, penalty, streak
            mask, pattern = raw["mask"].sigmoid(), low + raw["pattern"].sigmoid() * (high - low)
            logits = probe.logits(rows := original.lerp(pattern, mask))
            failure = max(0, self.success - (logits.argmax(dim=1) == label).float().mean().item())
            tried = Inverted(failure, mask.sum().item(), rows.detach())
            best = min(best, tried, key=lambda result: result[:2])
            streak = min(streak, 0) - 1 if failure else max(streak, 0) + 1
            if abs(streak) == PATIENCE:
                penalty, streak = penalty * (2 if streak > 0 else 2**-1.5), 0
            return penalty * mask.sum() - logits.log_softmax(dim=1)[:, label].mean()

        learner = Learner(start, lr=0.2)
        for _ in range(self.rounds):
            learner.step(loss)
        return best
