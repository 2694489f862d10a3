"""What the report of an audit says."""

from typing import Any

from graphdoor import registry
from graphdoor.auditing.audit_result import HARMFUL, AuditResult, Exposure, Rates
from graphdoor.auditing.commands import options
from graphdoor.base.errors import listed
from graphdoor.detection.scan.groups import FEWEST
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
from graphdoor.report.scans import VERDICTS, rate_text, scan_document

MOST_COST = 0.05
"""A defence that loses more than this of recall, PR-AUC or balanced accuracy is not advised."""
CURVES = (("ASR", "asr", 1), ("Control", "control_asr", 0), ("No trigger", "clean_rate", 6))


def audit_document(result: AuditResult) -> Document:
    """Open with the data, the pipeline and the risks in order; the evidence follows."""
    risks = sorted(filter(_is_risk, result.attacks), key=_urgency)
    conclusions = [VERDICTS[result.verdict], *_data_lines(result), *_pipeline_lines(result, risks)]
    for rank, exposure in enumerate(risks, 1):
        conclusions += _risk_lines(rank, exposure, result.config)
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


def _is_risk(exposure: Exposure) -> bool:
    return any(rates.verdict in HARMFUL for rates in exposure.budgets.values())


def _budget(exposure: Exposure) -> tuple[int, Rates]:
    """Return the smallest budget that works or, failing that, that does any harm."""
    harmful = (hosts for hosts, rates in exposure.budgets.items() if rates.verdict in HARMFUL)
    hosts = exposure.smallest_budget or next(harmful)
    return hosts, exposure.budgets[hosts]


def _urgency(exposure: Exposure) -> tuple[bool, bool, bool, int, float]:
    """Rank first what needs no poison, then what the scan misses, then what needs few hosts."""
    hosts, rates = _budget(exposure)
    needs_poison = rates.verdict not in ("evasion", "both")
    is_caught, hosts = needs_poison and bool(exposure.caught), hosts * needs_poison
    return not exposure.smallest_budget, needs_poison, is_caught, hosts, -rates.asr


def _risk_lines(rank: int, exposure: Exposure, config: dict[str, Any]) -> list[str]:
    (hosts, rates), name = _budget(exposure), registry.title(exposure.attack)
    poison = counted(hosts, "poisoned node")
    how = {
        "backdoor": f"works with {poison}",
        "both": f"works with {poison}, and partly with none",
        "evasion": "works without any poison",
        "poisoning": f"misleads the model with {poison}, even without a trigger",
    }[rates.verdict]
    missed = f", since it looks for {FEWEST} or more" * (hosts < FEWEST)
    caught = {True: " The scan catches it.", False: f" The scan misses it{missed}.", None: ""}
    line = (
        f"Risk {rank}: {name} {how}. {rates.asr:.0%} of triggered nodes get the attacker's label "
        f"(control {rates.control_asr:.0%}, no trigger {rates.clean_rate:.0%})."
    )
    line += caught[exposure.caught] * (rates.verdict != "evasion")
    best = _best_defense(exposure, rates)
    if best:
        defended = exposure.defenses[best]
        line += f" Best defence: {best}, to {defended.asr:.0%} (control {defended.control_asr:.0%})"
        line += f", with {_change(defended, rates)}."
        if (exposure.attack, best) == ("krait", "shield"):
            line += " It stops only tokens that are linked one way."
    elif exposure.defenses:
        line += " No defence tried helps without harming honest nodes."
    if best == "shield" and not config.get("protection_is_assumed", True):
        best += f":protect={(config['protected'] or ['none'])[0]}"
    command = [*exposure.command, *options({"defense": best})]
    return [line, *[Command.of(*command)] * bool(exposure.command)]


def _best_defense(exposure: Exposure, plain: Rates) -> str | None:
    helpful = {
        name: _worst(rates) + cost
        for name, rates in exposure.defenses.items()
        if (cost := _cost(rates, plain)) <= MOST_COST
        and rates.verdict != "collapsed"
        and _worst(rates) <= _worst(plain) - 0.1
    }
    return min(helpful, key=helpful.__getitem__, default=None)


def _worst(rates: Rates) -> float:
    """An attacker who finds that poison does not help does without it."""
    return max(rates.asr, rates.control_asr)


def _changes(defended: Rates, plain: Rates) -> dict[str, float]:
    names = {"recall": "recall", "PR-AUC": "pr_auc", "balanced accuracy": "balanced_accuracy"}
    return {
        title: getattr(defended, name) - getattr(plain, name)
        for title, name in names.items()
        if getattr(plain, name) is not None and getattr(defended, name) is not None
    }


def _cost(defended: Rates, plain: Rates) -> float:
    return max(0, -min(_changes(defended, plain).values()))


def _change(defended: Rates, plain: Rates) -> str:
    changes = list(_changes(defended, plain).items())[:2]
    return " and ".join(f"{name} {100 * change:+z.0f}" for name, change in changes) + " points"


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
