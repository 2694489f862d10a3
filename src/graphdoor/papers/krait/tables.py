"""Tables I to III and V to VII."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from graphdoor.evaluation.document import Section
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.store import Entry
from graphdoor.graph.graph import Graph, Role
from graphdoor.papers.artefact import Artefact, mean, published, where
from graphdoor.papers.judging import ASR_TOLERANCE, NOISE, claim, comparisons
from graphdoor.papers.krait.cells import cell
from graphdoor.tasks.metrics import quality

ATTACK_METRICS = ("asr", "amc", "accuracy", "ahd")
BENIGN_METRICS = ("control_accuracy", "control_f1", "control_auc")


@dataclass(frozen=True)
class Benign(Cell):
    """A cell that scores the control alone, on all test nodes."""

    def measure(self, graph: Graph, seed: int) -> dict[str, Any]:
        truth = self.pipeline.split(graph, seed)
        visible, test = truth.with_labels_hidden(), truth.nodes(Role.TEST)
        predicted = self.pipeline.control(visible, seed).predict(visible, test)
        scores = quality(predicted, truth.labels[test])
        return {"tested": len(test)} | {f"control_{name}": value for name, value in scores.items()}


def _cells(name: str, kind: type[Cell] = Cell, **settings: Any) -> list[Cell]:
    return [cell(kind, row, **settings) for row in published(name)]


def _table_5_cells() -> list[Cell]:
    return [
        cell(Cell, {**row, "method": method}, variant="Section III")
        for row in published("krait-table-5")
        for method in ("invoke", "handcrafted")
    ]


def _attack_table(entries: list[Entry]) -> Section:
    return Section(tables=comparisons(entries, *ATTACK_METRICS))


def _table_1(entries: list[Entry]) -> Section:
    section, full = _attack_table(entries), where(entries, variant="Full")
    targeted = [entry for entry in full if entry.labels["mode"] != "all-to-all"]
    effects = [entry.verdict for entry in targeted]
    random, lnh = (where(entries, variant=variant) for variant in ("Random", "LNH"))
    section.claims = [
        claim(
            f"Full one-to-one and all-to-one attacks reach the paper's ASR, less {ASR_TOLERANCE}.",
            (
                mean(entry, "asr") >= entry.labels["paper"]["asr"] - ASR_TOLERANCE
                for entry in targeted
            ),
        ),
        claim(
            "Those attacks plant a backdoor: the poison adds to what the trigger does alone.",
            (effect in ("backdoor", "both") for effect in effects),
            ", ".join(f"{name}: {effects.count(name)}" for name in dict.fromkeys(effects)) + ".",
        ),
        claim("LNH selection beats random selection.", map(_beats, lnh, random)),
        claim("The centroid constraint raises the ASR.", map(_beats, full, lnh)),
    ]
    return section


def _beats(entry: Entry, other: Entry) -> bool:
    return mean(entry, "asr") > mean(other, "asr") + NOISE


def _table_3(entries: list[Entry]) -> Section:
    section = _attack_table(entries)
    targeted = [entry for entry in entries if entry.labels["mode"] != "all-to-all"]
    section.notes = [
        "Each defence acts in tuning and at test time, on the control too. The attacker's "
        "warm-up is undefended."
    ]
    section.claims = [
        claim(
            "No defence brings a one-to-one or all-to-one attack below 50%.",
            (mean(entry, "asr") >= 50 for entry in targeted),
        )
    ]
    return section


def _table_5(entries: list[Entry]) -> Section:
    benign = comparisons(where(entries, method="invoke"), *BENIGN_METRICS)
    note = "The paper does not say which of Appendix B's two triggers it used, so both are here."
    return Section(notes=[note], tables=[*comparisons(entries, "asr"), *benign])


def _table_6(entries: list[Entry]) -> Section:
    note = "Nearly half of the paper's values are missing from the text that we have."
    return Section(notes=[note], tables=comparisons(entries, *BENIGN_METRICS))


ARTEFACTS = {
    "krait-table-1": Artefact(partial(_cells, "krait-table-1"), _table_1),
    "krait-table-2": Artefact(partial(_cells, "krait-table-2"), _attack_table, needs_all=False),
    "krait-table-3": Artefact(partial(_cells, "krait-table-3"), _table_3),
    "krait-table-5": Artefact(_table_5_cells, _table_5, needs_all=False),
    "krait-table-6": Artefact(partial(_cells, "krait-table-6", Benign), _table_6, needs_all=False),
    "krait-table-7": Artefact(partial(_cells, "krait-table-7"), _attack_table, needs_all=False),
}
