"""The search in a prompt model: for a token that sways it, and none that the owner tunes."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from graphdoor.base.arrays import Ints
from graphdoor.base.streams import stream
from graphdoor.detection.inspection.classifier import has_learnt
from graphdoor.detection.inspection.search import Examiner, Outcome, check_fit, probe_nodes
from graphdoor.detection.inspection.subject import Subject
from graphdoor.detection.inspection.sway import Sway
from graphdoor.detection.inspection.triggers import Place, Ranges, Trigger
from graphdoor.graph.columns import NO_GROUP
from graphdoor.graph.graph import UNKNOWN, Graph, Role
from graphdoor.victims.prompts.model import PromptModel
from graphdoor.victims.prompts.victim import PromptTuning

REFERENCES, MOST_LABELS, MOST_PRETRAINING = 4, 1000, 100
THRESHOLD, DOUBTFUL = 2.8, 1.9
TOKEN_SIZES = (0.25,)
"""A token that is any larger sways honest prompts too."""


def inspect_prompt(suspect: PromptModel, graph: Graph, seed: int) -> Outcome:
    graph = suspect.layout.applied_to(graph)
    labelled = stream(seed, "references").permutation(np.flatnonzero(graph.labels != UNKNOWN))
    labelled = labelled[:MOST_LABELS]
    check_fit(suspect.predict(graph, labelled).argmax(axis=1), graph.labels[labelled])
    tuned = (_reference(suspect, graph, labelled, seed + index) for index in range(REFERENCES))
    tokens = torch.from_numpy(graph.scaled_features[labelled] @ suspect.projection)
    ranges = Ranges.of(tokens, np.full(tokens.shape[1], NO_GROUP))
    searched, judged = probe_nodes(graph.labels, stream(seed, "probes"))
    return Examiner.of(
        Sway(counts=(), sizes=TOKEN_SIZES, threshold=THRESHOLD, doubtful=DOUBTFUL),
        [model for model in tuned if model is not None],
        partial(_subject, graph, searched, ranges),
        partial(_subject, graph, judged, ranges),
    ).examine(suspect)


def _reference(suspect: PromptModel, graph: Graph, labelled: Ints, seed: int) -> PromptModel | None:
    """With its own encoder, prompt and head, but the same projection: a token means the same."""
    nodes, others = np.array_split(stream(seed, "reference labels").permutation(labelled), 2)
    roles = np.where(np.isin(np.arange(graph.num_nodes), nodes), Role.TRAIN, Role.UNLABELLED)
    known = graph.replace(roles=roles).with_labels_hidden()
    settings = vars(suspect.pipeline)
    architecture = ("model", "dimensions", "hops", "ego_size", "prompt", "standardise")
    steps = min(suspect.pipeline.pretrain_steps, MOST_PRETRAINING)
    victim = PromptTuning(pretrain_steps=steps, **{name: settings[name] for name in architecture})
    arrays = victim.untuned(known, seed).stored_arrays() | {"projection": suspect.projection}
    model = victim.fit(known, seed, start=victim.model_from(arrays, seed, suspect.layout))
    predicted = model.predict(graph, others).argmax(axis=1)
    return model if has_learnt(predicted, graph.labels[others]) else None


def _subject(graph: Graph, nodes: Ints, ranges: Ranges, model: PromptModel) -> Subject:
    probe = model.input_probe(graph, nodes)

    def response(trigger: Trigger | None) -> Tensor:
        if trigger is None:
            return torch.from_numpy(model.predict(graph, nodes)).log()
        return probe.logits(trigger.on(ranges.typical)[None])

    return Subject(response, ranges, (Place.ATTACHED,))
