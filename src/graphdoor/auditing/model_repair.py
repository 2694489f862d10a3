"""Cleaning a model that someone else trained."""

import numpy as np
import torch

from graphdoor.auditing.model_findings import notes_on
from graphdoor.auditing.model_repair_result import ModelRepairResult, Quality
from graphdoor.auditing.scan import configuration
from graphdoor.auditing.supplied_model import Supplied
from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError, checked_seed
from graphdoor.base.streams import seeded_globals
from graphdoor.base.threads import single_threaded
from graphdoor.detection.inspection.classifier import Classifier, copy_of
from graphdoor.detection.inspection.cleaning import MOST_CELLS, cleaned
from graphdoor.detection.inspection.sample import Sample
from graphdoor.detection.inspection.search import CannotJudge, check_fit
from graphdoor.detection.scan.protection import Protect, Protection
from graphdoor.graph.graph import Graph
from graphdoor.victims.model import Model


def repaired_model(
    supplied: Supplied, graph: Graph, protect: Protect, seed: int
) -> ModelRepairResult:
    if supplied.prompt is not None or (module := supplied.module) is None:
        raise GraphdoorError(
            "A prompt model cannot be cleaned; tune a new one with PromptTuning, on an encoder "
            "that it pre-trains."
        )
    graph.check_two_classes()
    graph, seed = supplied.with_its_classes(graph), checked_seed(seed)
    graph = module.layout.applied_to(graph) if isinstance(module, Model) else graph
    protected = [graph.class_names[index] for index in Protection.of(graph, protect).classes]
    with single_threaded(), seeded_globals(seed), torch.enable_grad():
        sample = Sample.of(graph, MOST_CELLS, seed)
        teacher = Classifier.of(module, sample)
        before = teacher.predict(sample)
        try:
            check_fit(before[sample.labelled], sample.labels[sample.labelled])
        except CannotJudge as reason:
            raise GraphdoorError(f"The model cannot be cleaned, since {reason}.") from None
        student, held_out = cleaned(teacher, sample, seed)
        after = student.predict(sample)
    model = copy_of(module).eval()
    model.load_state_dict(student.module.state_dict())
    model.zero_grad()
    labels = sample.labels[held_out]
    return ModelRepairResult(
        config=configuration(graph, seed),
        held_out=dict(zip(graph.class_names, _counts(labels, graph), strict=True)),
        before=_quality(before[held_out], labels, graph),
        after=_quality(after[held_out], labels, graph),
        agreement=float(np.mean(before == after)),
        protected=protected,
        notes=notes_on(teacher, sample, graph),
        model=model,
    )


def _quality(predicted: Ints, labels: Ints, graph: Graph) -> Quality:
    right, sizes = _counts(labels[predicted == labels], graph), _counts(labels, graph)
    recalls = zip(graph.class_names, right, sizes, strict=True)
    return Quality(
        accuracy=sum(right) / len(labels) if len(labels) else None,
        recall={name: found / size for name, found, size in recalls if size},
    )


def _counts(labels: Ints, graph: Graph) -> list[int]:
    return list(map(int, np.bincount(labels, minlength=graph.num_classes)))
