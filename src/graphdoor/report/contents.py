"""What the reports of a run and of a sweep say."""

from collections import Counter
from statistics import fmean

from pydantic import RootModel

from graphdoor.auditing.audit_result import AuditResult
from graphdoor.auditing.model_repair_result import ModelRepairResult
from graphdoor.auditing.repair_result import RepairResult
from graphdoor.auditing.results import ScanResult
from graphdoor.base.errors import expect
from graphdoor.evaluation.document import (
    Document,
    Figure,
    Panel,
    Section,
    Series,
    Table,
    counted,
    percent,
)
from graphdoor.evaluation.result import Result, StoredResult
from graphdoor.evaluation.sweeps.store import Store
from graphdoor.papers.catalogue import OTHER_INPUTS
from graphdoor.papers.judging import outcomes
from graphdoor.report import wording
from graphdoor.report.audits import audit_document
from graphdoor.report.model_repairs import model_repair_document
from graphdoor.report.scans import repair_document, scan_document
from graphdoor.report.sweeps import attacks_by_defences

DETECTION = {"AUROC": "auroc", "Average precision": "precision", "Recall at 1%": "recall"}
INTERVALS = "Brackets and error bars are 95% intervals."


def main_table(result: Result) -> Table:
    """Tabulate each model's ASR and quality. An indented row belongs to the one above it."""
    attacked = fmean(trial.attacked for trial in result.trials)
    tested = fmean(trial.tested for trial in result.trials)
    metrics = [
        (f"ASR, {counted(attacked, 'node')}", "asr", "lift"),
        *(
            (f"  {label}", f"asr_{suffix}", f"lift_{suffix}")
            for suffix, label in OTHER_INPUTS.items()
        ),
        ("  no trigger", "clean_rate", ""),
        (f"Accuracy, {tested:,.0f}", "accuracy", "accuracy_change"),
        ("  balanced", "balanced_accuracy", "balanced_accuracy_change"),
        ("  macro F1", "f1", ""),
        ("  AUC", "auc", ""),
        ("  PR-AUC", "pr_auc", ""),
    ]
    rows = [
        [
            label,
            *(percent(result.summary[name]) for name in (metric, f"control_{metric}", difference)),
        ]
        for label, metric, difference in metrics
        if result.summary[metric]
    ]
    return Table("Both models", ["% [95% interval]", "Poisoned", "Control", "Difference"], rows)


def recall_table(result: Result) -> Table:
    def recall(key: str, label: int) -> str:
        seeds = [getattr(trial, key)[label] for trial in result.trials]
        seen = [value for value in seeds if value is not None]
        return f"{100 * fmean(seen):.0f}" if seen else "-"

    names = enumerate(result.config["data"]["classes"])
    rows = [
        [name, recall("recall", label), recall("control_recall", label)] for label, name in names
    ]
    return Table("Recall by class, %", ["Class", "Poisoned", "Control"], rows)


def detector_tables(result: Result) -> list[Table]:
    """Return the table of detection scores in a list, which is empty without detectors."""
    rows = [
        [
            name,
            *(
                percent(result.summary[f"detector_{name}_{metric}"])
                for metric in DETECTION.values()
            ),
        ]
        for name in (detector["name"] for detector in result.config.get("detectors", ()))
    ]
    return [Table("Finding the hosts, %", ["Detector", *DETECTION], rows)] if rows else []


AnyResult = RootModel[Result | ScanResult | RepairResult | ModelRepairResult | AuditResult]


def document_of(result: StoredResult) -> Document:
    """Build the report of any kind of stored result."""
    if isinstance(result, ScanResult):
        return scan_document(result)
    if isinstance(result, RepairResult):
        return repair_document(result)
    if isinstance(result, ModelRepairResult):
        return model_repair_document(result)
    if isinstance(result, AuditResult):
        return audit_document(result)
    return run_document(
        expect(result, Result, "result", "give what run, scan, repair or audit returned")
    )


def run_document(result: Result) -> Document:
    summary, trials = result.summary, result.trials
    conclusions = [
        f"Verdict: {result.verdict}. {wording.meaning(result)}",
        f"The ASR is {percent(summary.asr)}%, and {percent(summary.control_asr)}% on the control.",
        f"Accuracy is {percent(summary.accuracy)}%, and {percent(summary.control_accuracy)}% for "
        "the control.",
    ]
    shown = {"trigger": "asr", **{label: f"asr_{suffix}" for suffix, label in OTHER_INPUTS.items()}}
    shown = {
        label: metric
        for label, metric in (shown | {"no trigger": "clean_rate"}).items()
        if summary[metric]
    }
    series = [
        Series(
            name,
            list(shown),
            [summary[prefix + metric] for metric in shown.values()],
            0,
            bool(prefix),
        )
        for name, prefix in (("Poisoned", ""), ("Control", "control_"))
    ]
    panel = Panel("bars", "", "Test input", "Sent to the target class, %", series, (0, 100))
    rates = ("asr", "control_asr", "accuracy", "control_accuracy")
    by_seed = Table(
        "Each seed, %",
        ["Seed", "Nodes", "ASR", "Control ASR", "Accuracy", "Control accuracy"],
        [
            [
                str(trial.seed),
                str(trial.attacked),
                *(f"{100 * getattr(trial, rate):.1f}" for rate in rates),
            ]
            for trial in trials
        ],
    )
    settings = [
        [part, name, str(value)]
        for part in ("data", "attack", "pipeline", "versions")
        for name, value in result.config[part].items()
        if name != "notes"
    ]
    notes = [
        f"{wording.scope(result)}. {INTERVALS}",
        ", ".join(wording.paper_metrics(result)) + ".",
    ]
    notes += [
        *(f"{line}." for line in wording.remarks(result)),
        *result.config["data"].get("notes", ()),
    ]
    sections = [
        Section(
            "attack", "The attack", notes, figures=[Figure("Both models on each input", [panel])]
        ),
        Section(
            "results",
            "Results",
            tables=[main_table(result), by_seed, recall_table(result), *detector_tables(result)],
        ),
        Section("settings", "Settings", tables=[Table("All", ["Part", "Name", "Value"], settings)]),
    ]
    return Document(wording.title(result), conclusions, sections)


def sweep_document(store: Store) -> Document:
    entries = [entry for group in store.entries().values() for entry in group]
    effects = Counter(entry.verdict for entry in entries)
    tally = ", ".join(f"{name}: {count}" for name, count in effects.most_common())
    errors = Counter(record.error for entry in entries for record in entry.records if record.error)
    conclusions = [f"{counted(len(entries), 'cell')}. {tally.capitalize()}."]
    conclusions += [
        f"No result for {counted(count, 'trial')}. {error}" for error, count in errors.items()
    ]
    notes = [f"Nodes are the ASR's denominator in one seed. {INTERVALS}"]
    names = {
        detector["name"] for entry in entries for detector in entry.config.get("detectors", ())
    }
    detection = [(f"AUROC of {name}", f"detector_{name}_auroc") for name in sorted(names)]
    table = outcomes(
        "Each cell, %", entries, ("Balanced accuracy", "balanced_accuracy"), *detection
    )
    overview = attacks_by_defences(entries)
    return Document(
        "Sweep", conclusions, [overview, Section("cells", "Cells", notes, tables=[table])]
    )
