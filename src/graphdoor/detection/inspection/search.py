"""The search for a trigger that is only in a model's weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from graphdoor.base.arrays import Ints
from graphdoor.base.streams import stream
from graphdoor.detection.inspection.calibration import FEWEST_REFERENCES, Calibration, Lead, Measure
from graphdoor.detection.inspection.classifier import Classifier, has_learnt
from graphdoor.detection.inspection.plants import planted_models
from graphdoor.detection.inspection.probes import Probes, evenhanded
from graphdoor.detection.inspection.references import reference_models
from graphdoor.detection.inspection.sample import Sample
from graphdoor.detection.inspection.subject import Subject
from graphdoor.detection.inspection.support import Unsupported
from graphdoor.detection.inspection.sway import Sway
from graphdoor.detection.inspection.triggers import Ranges
from graphdoor.detection.scan.reference import Effect
from graphdoor.detection.scan.search import ScanVerdict
from graphdoor.graph.splits import shuffled_classes

Examined = TypeVar("Examined")
MOST_CELLS = 3e7
MANY_COLUMNS = 200
"""From here on, the measure is `Unsupported`; below, it is `Sway`."""
FEWEST_NOTICED = 2
"""Of the three planted backdoors. With fewer, finding nothing does not clear a model."""
PROBES, JUDGING_PROBES = 96, 200


class CannotJudge(Exception):  # noqa: N818
    """The search would have no power. The message says why, and what to do."""


class Outcome(NamedTuple):
    lead: Lead
    effect: Effect | None
    """On nodes that the search did not use. The control is the references' mean."""
    calibration: Calibration
    plants: dict[str, bool] | None = None
    """For each kind of trigger that was planted to test the search, whether it was noticed."""

    @property
    def stands_out(self) -> bool:
        return self.lead.score >= self.calibration.measure.doubtful

    @property
    def verdict(self) -> ScanVerdict:
        is_sure = self.lead.score >= self.calibration.measure.threshold
        if is_sure and self.effect and self.effect.is_taught:
            return "findings"
        is_blind = self.plants is not None and sum(self.plants.values()) < FEWEST_NOTICED
        return "inconclusive" if self.stands_out or is_blind else "none-found"


@dataclass(frozen=True, eq=False)
class Examiner(Generic[Examined]):
    """Reference models and their calibration, which serve any model of one architecture."""

    calibration: Calibration
    references: Sequence[Examined]
    for_search: Callable[[Examined], Subject]
    for_judging: Callable[[Examined], Subject]

    @classmethod
    def of(
        cls,
        measure: Measure,
        references: Sequence[Examined],
        for_search: Callable[[Examined], Subject],
        for_judging: Callable[[Examined], Subject],
    ) -> Self:
        if len(references) < FEWEST_REFERENCES:
            raise CannotJudge(
                "models of its kind learn too little from this graph to serve as references; give "
                "a graph with more labels"
            )
        calibration = Calibration(measure, list(map(for_search, references)))
        if calibration.is_saturated:
            raise CannotJudge(
                "small triggers sway honest models of its kind too, so that no backdoor would "
                "stand out; train a new model, or clean this one with repair --saved-model"
            )
        return cls(calibration, references, for_search, for_judging)

    def examine(self, suspect: Examined) -> Outcome:
        lead = self.calibration.lead(self.for_search(suspect))
        judged, *controls = map(self.for_judging, (suspect, *self.references))
        votes = np.array([(model.predicted == lead.target).numpy() for model in controls])
        among = judged.predicted.new_tensor(votes.mean(axis=0) < 0.5).bool()
        if not among.any():
            return Outcome(lead, None, self.calibration)
        rates = [model.rate(lead.trigger, lead.target, among) for model in (judged, *controls)]
        effect = Effect(
            attacked=int(among.sum()),
            asr=rates[0],
            control_asr=float(np.mean(rates[1:])),
            clean_rate=judged.rate(None, lead.target, among),
        )
        return Outcome(lead, effect, self.calibration)


def examiner_for(
    references: list[Classifier], sample: Sample, groups: Ints, seed: int
) -> Examiner[Classifier]:
    ranges, rng = Ranges.of(sample.x, groups), stream(seed, "probes")
    searched, judged = probe_nodes(sample.labels, rng)
    trees = Probes.as_trees(sample, searched, ranges.typical, rng)
    whole = Probes.in_place(sample, judged, ranges.typical)
    is_wide = sample.x.shape[1] >= MANY_COLUMNS
    return Examiner.of(
        Unsupported(sample, ranges) if is_wide else Sway(),
        references,
        lambda model: Subject(
            evenhanded(trees.response(model)), ranges, answers=model.predict(sample)
        ),
        lambda model: Subject(whole.response(model), ranges),
    )


def inspect_classifier(suspect: Classifier, sample: Sample, groups: Ints, seed: int) -> Outcome:
    check_fit(suspect.predict(sample)[sample.labelled], sample.labels[sample.labelled])
    references = reference_models(suspect, sample, seed)
    examiner = examiner_for(references, sample, groups, seed)
    if (outcome := examiner.examine(suspect)).stands_out:
        return outcome
    return outcome._replace(plants=noticed_plants(examiner, sample, seed))


def noticed_plants(examiner: Examiner[Classifier], sample: Sample, seed: int) -> dict[str, bool]:
    calibration, noticed = examiner.calibration, {}
    ranges = calibration.references[0].ranges
    for name, target, model in planted_models(examiner.references[0], sample, ranges, seed):
        lead = calibration.lead(examiner.for_search(model))
        noticed[name] = lead.target == target and lead.score >= calibration.measure.doubtful
    return noticed


def check_fit(predicted: Ints, labels: Ints) -> None:
    if not has_learnt(predicted, labels):
        raise CannotJudge(
            "it is no better than a guess on this graph's labels; give it the columns, in the "
            "order and units, that it was trained on"
        )


def probe_nodes(labels: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Nodes for the search, and others for judging. Each class, however rare, has its turn."""
    turn = np.empty(len(labels))
    for members in shuffled_classes(labels + 1, rng):  # The unlabelled are a class too.
        turn[members] = np.arange(len(members))
    order = np.argsort(turn, kind="stable")
    is_searched = turn[order] % 3 == 0
    return order[is_searched][:PROBES], order[~is_searched][:JUDGING_PROBES]
