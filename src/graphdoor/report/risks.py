"""The risks that an audit found, in order, each with its best defence."""

from typing import Any

from graphdoor import registry
from graphdoor.auditing.audit_result import HARMFUL, Exposure, Rates
from graphdoor.auditing.commands import options
from graphdoor.detection.scan.groups import FEWEST
from graphdoor.evaluation.document import (
    Command,
    counted,
)

MOST_COST = 0.05
"""A defence that loses more than this of recall, PR-AUC or balanced accuracy is not advised."""


def ranked_risks(attacks: list[Exposure]) -> list[Exposure]:
    """Return the attacks that had an effect, the most urgent first."""
    return sorted(filter(_is_risk, attacks), key=_urgency)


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


def risk_lines(rank: int, exposure: Exposure, config: dict[str, Any]) -> list[str]:
    """Say what an attack achieves and what helps, and give the command that confirms it."""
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
        line += (
            f" The best defence is {best}, which leaves {defended.asr:.0%} (control "
            f"{defended.control_asr:.0%}) and changes {_change(defended, rates)}."
        )
        if (exposure.attack, best) == ("krait", "shield"):
            line += " It stops only tokens that are linked one way."
    elif exposure.defenses:
        line += " No defence tried lowers that by 10 points without harming honest nodes."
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
    return " and ".join(f"{name} by {100 * change:+z.0f}" for name, change in changes) + " points"
