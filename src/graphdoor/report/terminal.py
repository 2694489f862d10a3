"""A result as a short table that ends in its verdict."""

from statistics import fmean

from rich import box
from rich.columns import Columns
from rich.console import Console
from rich.table import Table
from rich.text import Text

from graphdoor.experiment.result import Result
from graphdoor.report import wording
from graphdoor.report.wording import counted, percent

MOST_SEEDS_LISTED = 10


def show(result: Result) -> None:
    """Print the result on standard output."""
    console, trials = Console(highlight=False), result.trials
    hosts = counted(fmean(len(trial.hosts) for trial in trials), "host")
    console.print(plain(wording.title(result), "bold"))
    console.print(plain(f"{wording.aim(result)}; {hosts}; {counted(len(trials), 'seed')}"))
    console.print(_table(result))
    if 1 < len(trials) <= MOST_SEEDS_LISTED:
        pairs = (f"{100 * trial.asr:.0f}/{100 * trial.control_asr:.0f}" for trial in trials)
        console.print("ASR/control by seed:", *pairs, sep="  ")
    for model, key in (("poisoned", "recall"), ("control", "control_recall")):
        by_class = zip(*(getattr(trial, key) for trial in trials), strict=True)
        seen = [[recall for recall in seeds if recall is not None] for seeds in by_class]
        recalls = " ".join(f"{100 * fmean(seeds):3.0f}" if seeds else "  -" for seeds in seen)
        console.print(f"Recall by class, {model + ':':9} {recalls}")
    console.print(Columns(wording.paper_metrics(result), padding=(0, 3)))
    console.print()
    verdict = Text(f"Verdict: {result.verdict}. ", "bold")
    console.print(Text.assemble(verdict, wording.meaning(result)))


def plain(text: str, style: str = "") -> Text:
    """Text in which neither markup nor a terminal's control codes act."""
    return Text("".join(letter if letter.isprintable() else " " for letter in text), style)


def _table(result: Result) -> Table:
    summary = result.summary
    attacked = fmean(trial.attacked for trial in result.trials)
    tested = fmean(trial.tested for trial in result.trials)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, padding=(0, 0))
    for heading in ("% [95% interval]", "Poisoned", "Control", "Difference"):
        table.add_column(heading, overflow="fold")

    def row(label: str, metric: str, difference: str = "", style: str = "") -> None:
        if summary[metric]:
            cells = summary[metric], summary[f"control_{metric}"], summary[difference]
            table.add_row(label, *map(percent, cells), style=style)

    row(f"ASR, {counted(attacked, 'node')}", "asr", "lift", "bold")
    for name, label in wording.OTHER_INPUTS.items():
        row(f"  {label}", f"asr_{name}", f"lift_{name}")
    row("  no trigger", "clean_rate")
    row(f"Accuracy, {tested:,.0f}", "accuracy", "accuracy_change")
    row("  balanced", "balanced_accuracy", "balanced_accuracy_change")
    for label, metric in (("macro F1", "f1"), ("AUC", "auc"), ("PR-AUC", "pr_auc")):
        row(f"  {label}", metric)
    return table
