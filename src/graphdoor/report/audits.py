"""What the report of an audit says."""

from typing import Any

from graphdoor import registry
from graphdoor.auditing.audit_result import AuditResult, Exposure, Rates
from graphdoor.auditing.commands import options
from graphdoor.base.errors import listed
from graphdoor.evaluation.document import (
    Command,
    Document,
    Figure,
    Panel,
    Section,
    Series,
    Table,
    counted,
)
from graphdoor.evaluation.intervals import of_rate
from graphdoor.report.risks import ranked_risks, risk_lines
from graphdoor.report.scans import VERDICTS, rate_text, scan_document

CURVES = (("ASR", "asr", 1), ("Control", "control_asr", 0), ("No trigger", "clean_rate", 6))


def audit_document(result: AuditResult) -> Document:
    """Open with the data, the pipeline and the risks in order; the evidence follows."""
    risks = ranked_risks(result.attacks)
    conclusions = [VERDICTS[result.verdict], *_data_lines(result), *_pipeline_lines(result, risks)]
    for rank, exposure in enumerate(risks, 1):
        conclusions += risk_lines(rank, exposure, result.config)
    sections = [_budgets(result)] * any(exposure.budgets for exposure in result.attacks)
    sections.append(Section("setup", "What was attacked", _setup_lines(result)))
    sections += scan_document(result.scan).sections if result.scan else ()
    if any(exposure.budgets for exposure in result.attacks):
        sections.append(_trials(result))
    return Document(f"Audit of {result.config['data']['name']}", conclusions, sections)


def _data_lines(result: AuditResult) -> list[str]:
    scan, config, question = result.scan, result.config, "Is the data poisoned?"
    protect = None if config.get("protection_is_assumed", True) else config["protected"] or "none"
    words = [*config.get("data_words", ["DATA"]), *options({"protect": protect})]
    if scan is None:
        return [
            f"{question} There was no time to scan it.",
            Command.of("graphdoor", "scan", *words),
        ]
    if scan.findings:
        kinds = [
            f"{finding.kind} on {counted(len(finding.hosts), 'node')}, towards {finding.target}"
            for finding in scan.findings
        ]
        answer = f"{question} Yes: {'; '.join(kinds)}. This writes a repaired copy:"
        return [answer, Command.of("graphdoor", "repair", *words)]
    if scan.verdict == "none-found":
        return [f"{question} The scan found no sign of it."]
    doubt = f"A person must review {counted(len(scan.review), 'group')} of nodes"
    doubt = doubt if scan.review else f"The labels could not be tested, since {scan.untested}"
    return [f"{question} Not sure. {doubt}:", Command.of("graphdoor", "scan", *words)]


def _pipeline_lines(result: AuditResult, risks: list[Exposure]) -> list[str]:
    question, baseline = "How exposed is the pipeline?", result.baseline
    if baseline and not baseline.has_learnt:
        advice = (
            "Audit your own training with --pipeline, or give more labels or more telling columns."
            if result.config["stands_in"]
            else "Train with class weights, scaled columns or more epochs, and audit again."
        )
        return [
            f"{question} Unknown: it has not learnt enough to attack. {_skill(result)} {advice}"
        ]
    tried = [exposure for exposure in result.attacks if exposure.budgets]
    answer = f"Of {counted(len(tried), 'attack')} tried, {len(risks)} had an effect"
    lines = [f"{question} {answer if tried else 'Unknown'}. {_skill(result)}".strip()]
    if any(exposure.command for exposure in risks):
        lines[0] += " The command under a risk confirms it, and its defence, with more seeds."
    left_out: dict[str, list[str]] = {}
    for exposure in result.attacks:
        for what in exposure.left_out:
            left_out.setdefault(what.removesuffix("."), []).append(registry.title(exposure.attack))
    return lines + [f"Left out for {listed(names)}: {what}." for what, names in left_out.items()]


def _skill(result: AuditResult) -> str:
    if not (baseline := result.baseline):
        return ""
    config = result.config
    model = "a stand-in for your model" if config["stands_in"] else "it"
    skill = f"has a balanced accuracy of {baseline.balanced_accuracy:.0%}"
    if baseline.recall is not None:
        skill = f"finds {baseline.recall:.0%} of {_protected(config)}"
    skill += "" if baseline.pr_auc is None else f" (PR-AUC {baseline.pr_auc:.2f})"
    labels = counted(config["split"]["train"], "label")
    return f"Trained on {labels} without poison, {model} {skill}."


def _protected(config: dict[str, Any]) -> str:
    return f"class {listed(config['protected'])}"


def _budgets(result: AuditResult) -> Section:
    panels = []
    for exposure in (exposure for exposure in result.attacks if exposure.budgets):
        hosts, trials = [f"{count:,}" for count in exposure.budgets], exposure.budgets.values()
        series = [
            Series(
                label,
                hosts,
                [of_rate([getattr(rates, name)], rates.attacked) for rates in trials],
                colour,
                is_control=name != "asr",
            )
            for label, name, colour in CURVES
        ]
        title = registry.title(exposure.attack)
        panels.append(Panel("lines", title, "Hosts", "Sent to the target, %", series, (0, 100)))
    caption = (
        "ASR is the poisoned model on triggered nodes. The control is an unpoisoned model on the "
        "same nodes, and the third line is the poisoned model on them without the trigger"
    )
    return Section("budgets", "Attack success by budget", figures=[Figure(caption, panels)])


def _setup_lines(result: AuditResult) -> list[str]:
    config, pipeline = result.config, result.config["pipeline"]
    lines = [f"The pipeline is {pipeline.get('function') or pipeline['name']}"]
    lines[0] += f", with the backbone {pipeline['model']}." if "model" in pipeline else "."
    if "split" not in config:
        return lines
    if config["stands_in"]:
        scaling = "standardised columns" if pipeline["standardise"] else "the columns as loaded"
        lines[0] += (
            f" It has class weights and {scaling}, and did best of the stand-ins on the validation "
            "nodes. Give your own training with --pipeline for figures that are yours."
        )
    sizes = (f"{count:,} {role}" for role, count in config["split"].items())
    lines.append(f"The split of the nodes is {', '.join(sizes)}.")
    if config["protected"]:
        assumed = ", which is rare; name another with --protect" * config["protection_is_assumed"]
        lines.append(f"Attacks aim away from {_protected(config)}{assumed}.")
    reach = listed(list(map(str, config["columns"] or ["every column; name fewer with --columns"])))
    return [*lines, f"The attacker controls {reach}."]


def _trials(result: AuditResult) -> Section:
    headings = ["Attack", "Hosts", "Defence", "Nodes", "ASR", "Control ASR", "No trigger"]
    headings += ["Accuracy", "Balanced", "Recall", "PR-AUC", "Effect"]
    rows = [
        [registry.title(exposure.attack), str(hosts), defense, *_cells(rates)]
        for exposure in result.attacks
        for hosts, defense, rates in (
            *((hosts, "none", rates) for hosts, rates in exposure.budgets.items()),
            *((exposure.smallest_budget, name, rates) for name, rates in exposure.defenses.items()),
        )
    ]
    note = (
        "Each row is one seed, with 95% intervals. The last four measures are the control's, so "
        "they show a defence's own cost. Recall is that of the protected classes."
    )
    return Section("trials", "Each trial", [note], tables=[Table("Each trial, %", headings, rows)])


def _cells(rates: Rates) -> list[str]:
    sent = rates.asr, rates.control_asr, rates.clean_rate
    measures = rates.accuracy, rates.balanced_accuracy, rates.recall, rates.pr_auc
    return [
        f"{rates.attacked:,}",
        *(rate_text(rate, rates.attacked) for rate in sent),
        *("" if measure is None else f"{100 * measure:.1f}" for measure in measures),
        rates.verdict,
    ]
