"""Tables 2 and 3."""

from dataclasses import replace

from graphdoor.evaluation.document import Section
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.store import Entry
from graphdoor.papers.artefact import Artefact, mean, published
from graphdoor.papers.catalogue import OTHER_INPUTS
from graphdoor.papers.judging import ASR_TOLERANCE, claim, comparisons, outcomes
from graphdoor.papers.percba.cells import cell


def _table_2_cells() -> list[Cell]:
    rows = published("percba-table-2")
    return [cell(row | ({"other data": True} if row["data"] == "pubmed" else {})) for row in rows]


def _table_2(entries: list[Entry]) -> Section:
    columns = [
        (heading.capitalize() + suffix, f"{prefix}asr_{name}")
        for name, heading in OTHER_INPUTS.items()
        for prefix, suffix in (("", ""), ("control_", ", control"))
    ]
    asr, *rest = comparisons(entries, *METRICS)
    captured = ("Hosts taken for the target", "hosts_captured")
    reached = claim(
        f"The headline ASR reaches the paper's, less {ASR_TOLERANCE}, as a backdoor.",
        (
            mean(entry, "asr") >= entry.labels["paper"]["asr"] - ASR_TOLERANCE
            and entry.verdict == "backdoor"
            for entry in entries
        ),
    )
    cheap = claim(
        "The poison costs at most 5 points of accuracy.",
        (mean(entry, "accuracy_change") >= -5 for entry in entries),
    )
    note = (
        "The target is the largest class. The headline input has the trigger and keeps its edges; "
        "the paper does not say which input it means. Its PubMed is a fifth of the real graph."
    )
    others = outcomes("The other test inputs, %", entries, captured, *columns)
    return Section(notes=[note], claims=[reached, cheap], tables=[asr, others, *rest])


def of_source_class(entry: Entry, name: str) -> Entry:
    """Return the entry with its ASR counted on the attacked nodes of one class only."""
    if not entry.rows or name == "all":
        return entry
    label, records = entry.config["data"]["classes"].index(name), []
    for record in entry.records:
        row = record.metrics
        class_metrics = {
            key: row[key.replace("asr", "class_asr")][label] for key in ("asr", "control_asr")
        }
        class_metrics |= {
            "attacked": row["class_attacked"][label],
            "lift": class_metrics["asr"] - class_metrics["control_asr"],
        }
        class_metrics["control_clean_rate"] = row["control_class_clean_rate"][label]
        class_metrics["evasion"] = (
            class_metrics["control_asr"] - class_metrics["control_clean_rate"]
        )
        records.append(record.model_copy(update={"metrics": row | class_metrics}))
    return replace(entry, records=records)


def _table_3(entries: list[Entry]) -> Section:
    entries = [of_source_class(entry, entry.labels["source class"]) for entry in entries]
    note = (
        "The attacker cannot know its hosts' classes, so the first six rows are one attack, "
        "counted on the triggered test nodes of each class."
    )
    return Section(notes=[note], tables=comparisons(entries, "asr", "accuracy"))


METRICS = ("asr", "accuracy", "control_accuracy", "mr", "poison_rate", "add", "aec", "afd")
ARTEFACTS = {
    "percba-table-2": Artefact(_table_2_cells, _table_2),
    "percba-table-3": Artefact(
        lambda: [cell(row) for row in published("percba-table-3")], _table_3, needs_all=False
    ),
}
