"""Defences by name."""

from collections.abc import Iterable

from graphdoor.base.plugins import configured
from graphdoor.defenses.base import Defense, Victim
from graphdoor.defenses.gnn_svd import GNNSVD
from graphdoor.defenses.gnnguard import GNNGuard
from graphdoor.defenses.noisy_gnn import NoisyEmbeddings, NoisyFeatures, NoisyGNN
from graphdoor.defenses.od import OD
from graphdoor.defenses.prune import Jaccard, Prune, PruneLD
from graphdoor.defenses.rigbd import RIGBD
from graphdoor.defenses.shield import Shield
from graphdoor.defenses.smoothing import Smoothing
from graphdoor.defenses.svd import SVD

DEFENSES: dict[str, type[Defense]] = {
    kind.name: kind
    for kind in (
        *(Shield, Prune, PruneLD, OD, Jaccard, SVD, GNNGuard, NoisyGNN, Smoothing, RIGBD),
        *(GNNSVD, NoisyFeatures, NoisyEmbeddings),
    )
}


def defended(pipeline: Victim, names: Iterable[str]) -> Victim:
    """The pipeline under each defence in turn, written as "prune" or "prune:threshold=0.2"."""
    for name in names:
        if name != "none":
            pipeline = configured(name, "defenses", DEFENSES, Defense)(pipeline)
    return pipeline
