"""Defences by name."""

from collections.abc import Iterable

from graphdoor.base.plugins import find
from graphdoor.defenses.base import Defense
from graphdoor.defenses.gnn_svd import GNNSVD
from graphdoor.defenses.noisy_gnn import NoisyEmbeddings, NoisyFeatures
from graphdoor.pipelines.base import Pipeline

DEFENSES: dict[str, type[Defense]] = {
    kind.name: kind for kind in (GNNSVD, NoisyFeatures, NoisyEmbeddings)
}


def defended(pipeline: Pipeline, names: Iterable[str]) -> Pipeline:
    """The pipeline under each named defence in turn, with default settings. "none" is none."""
    for name in names:
        if name != "none":
            pipeline = find(name, "defenses", DEFENSES, Defense)()(pipeline)
    return pipeline
