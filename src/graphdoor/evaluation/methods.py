"""Victims and detectors from the options that users write on the command line or in a grid."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from graphdoor import registry
from graphdoor.attacks.base import Attack
from graphdoor.base.errors import GraphdoorError
from graphdoor.victims.base import Victim
from graphdoor.victims.own.victim import OwnPipeline

Defended = TypeVar("Defended", bound=Victim)


def defended(victim: Defended, defenses: Iterable[Any]) -> Defended:
    """Put the victim under each defence in turn. One may be written as "prune:threshold=0.2"."""
    for defense in defenses:
        if defense not in ("none", None):
            victim = registry.method("defense", defense)(victim)
    return victim


def victim_for(attack: type[Attack], options: Mapping[str, Any], defenses: Iterable[Any]) -> Victim:
    """The attack's usual victim, unless the option "pipeline" gives a function or a victim."""
    usual, given = attack.victim_kind, options.get("pipeline")
    if options.get("preset") == "paper" and not attack.PAPER | usual.PAPER:
        raise GraphdoorError(f"The paper preset changes nothing for {attack.name}; drop it.")
    if not given:
        return defended(usual.pick(options), defenses)
    if isinstance(given, str) and given in registry.VICTIMS:
        given = registry.method("victim", given)
    victim = given if isinstance(given, Victim) else OwnPipeline(function=given)
    settings = {name: value for name, value in options.items() if name in usual.model_fields}
    if unused := settings.keys() - type(victim).model_fields.keys():
        raise GraphdoorError(f"Your own pipeline has no setting {min(unused)}; drop it.")
    return defended(victim.replace(**settings), defenses)
