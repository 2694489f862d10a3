"""What the report of an audit says."""

from graphdoor import registry
from graphdoor.auditing.audit_result import AuditResult, Exposure, Rates
from graphdoor.base.errors import listed
from graphdoor.detection.scan.groups import FEWEST
from graphdoor.evaluation.document import (
    Document,
    Section,
    Table,
    counted,
)
from graphdoor.report.scans import VERDICTS, finding_summary, rate_text, scan_document


def audit_document(result: AuditResult) -> Document:
    scan, about_graph = result.scan, ["There was no time to scan it."]
    if scan:
        about_graph = [*map(finding_summary, scan.findings)] or [
            VERDICTS[scan.verdict].partition(" ")[2]
        ]
    conclusions = [VERDICTS[result.verdict], *(f"The graph: {line}" for line in about_graph)]
    conclusions += [line for exposure in result.attacks for line in _exposure_lines(exposure)]
    headings = ["Attack", "Hosts", "Defence", "Nodes", "ASR", "Control ASR", "Accuracy", "Balanced"]
    rows = [
        [registry.title(one.attack), str(hosts), defense, *_cells(rates)]
        for one in result.attacks
        for hosts, defense, rates in (
            *((hosts, "none", rates) for hosts, rates in one.budgets.items()),
            *((one.smallest_budget, name, rates) for name, rates in one.defenses.items()),
        )
    ]
    note = "Each row is one seed, with 95% intervals. Accuracies are the control's."
    trials = Section(
        "trials",
        "Attacks on a copy",
        [note],
        tables=[Table("Each trial, %", [*headings, "Effect"], rows)],
    )
    return Document(
        f"Audit of {result.config['data']['name']}",
        conclusions,
        [trials, *(scan_document(scan).sections if scan else ())],
    )


def _exposure_lines(exposure: Exposure) -> list[str]:
    name, lines = registry.title(exposure.attack), []
    if hosts := exposure.smallest_budget:
        plain = exposure.budgets[hosts]
        kind = "a backdoor and evasion" if plain.verdict == "both" else "a backdoor"
        how = f"with {counted(hosts, 'host')}, as {kind}"
        if plain.verdict == "evasion":
            how = f"as evasion, which needs no poison (tried with {counted(hosts, 'host')})"
        missed = f", since it looks for {FEWEST} or more" * (hosts < FEWEST)
        caught = {True: " The scan catches it.", False: f" The scan misses it{missed}.", None: ""}
        lines.append(
            f"{name} works {how}: ASR {plain.asr:.0%}, control {plain.control_asr:.0%}."
            + caught[exposure.caught]
            + _best_defence(exposure, plain)
        )
    elif any(rates.verdict == "evasion" for rates in exposure.budgets.values()):
        lines.append(f"{name} works as a weak evasion; see the report's table.")
    elif shifted := [n for n, rates in exposure.budgets.items() if rates.verdict == "poisoning"]:
        lines.append(
            f"{name} plants no backdoor, but with {counted(shifted[0], 'host')} its poison sends "
            "nodes to the target whatever their input."
        )
    elif cleared := [n for n, rates in exposure.budgets.items() if rates.verdict == "no effect"]:
        lines.append(f"{name} does not work with up to {counted(max(cleared), 'host')}.")
    return lines + [f"{name}, left out: {what.removesuffix('.')}." for what in exposure.left_out]


def _best_defence(exposure: Exposure, plain: Rates) -> str:
    usable = {name: at for name, at in exposure.defenses.items() if at.verdict != "collapsed"}
    if not usable:
        return ""
    name = min(usable, key=lambda at: usable[at].asr - usable[at].accuracy)
    best = usable[name]
    if best.asr > plain.asr - 0.1:
        return f" No defence helps; tried: {listed(list(usable))}."
    return (
        f" Best defence: {name}, ASR {best.asr:.0%}, control {best.control_asr:.0%}, accuracy "
        f"{100 * (best.accuracy - plain.accuracy):+z.1f} points."
    )


def _cells(rates: Rates) -> list[str]:
    asrs = (rate_text(at, rates.attacked) for at in (rates.asr, rates.control_asr))
    accuracies = (f"{100 * at:.1f}" for at in (rates.accuracy, rates.balanced_accuracy))
    return [f"{rates.attacked:,}", *asrs, *accuracies, rates.verdict]
