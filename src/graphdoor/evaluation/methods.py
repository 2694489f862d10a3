"""Attacks, victims, defences and detectors from the names and options that users write."""

from collections.abc import Iterable, Mapping
from typing import Any

from graphdoor.attacks.base import Attack
from graphdoor.attacks.feature import FeatureAttack
from graphdoor.attacks.injection.dpgba import DPGBA
from graphdoor.attacks.injection.gta import GTA
from graphdoor.attacks.injection.sba import SBA
from graphdoor.attacks.injection.ugba import UGBA
from graphdoor.attacks.krait.attack import Krait
from graphdoor.attacks.percba.attack import PerCBA
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.plugins import configured, find
from graphdoor.defenses.registry import defended
from graphdoor.detection.base import Detector
from graphdoor.detection.registry import DETECTORS
from graphdoor.victims.base import Pipeline
from graphdoor.victims.own import OwnPipeline

ATTACKS: dict[str, type[Attack]] = {
    kind.name: kind for kind in (Krait, PerCBA, FeatureAttack, SBA, GTA, UGBA, DPGBA)
}


def attack_named(name: str) -> type[Attack]:
    kind: type[Attack] = find(name, "attacks", ATTACKS, Attack)
    return kind


def detectors_named(names: Iterable[str]) -> tuple[Detector, ...]:
    return tuple(
        configured(name, "detectors", DETECTORS, Detector) for name in names if name != "none"
    )


def victim_for(
    attack: type[Attack], options: Mapping[str, Any], defenses: Iterable[str]
) -> Pipeline:
    """The attack's usual victim, or the user's function if the option "pipeline" names one."""
    if options.get("preset") == "paper" and not attack.PAPER | attack.victim_kind.PAPER:
        raise GraphdoorError(f"The paper preset changes nothing for {attack.name}; drop it.")
    if not options.get("pipeline"):
        return defended(attack.victim_kind.pick(options), defenses)
    unused = (
        options.keys() & attack.victim_kind.model_fields.keys() - OwnPipeline.model_fields.keys()
    )
    if unused:
        raise GraphdoorError(f"Your own pipeline has no setting {min(unused)}; drop it.")
    return defended(OwnPipeline.pick({**options, "function": options["pipeline"]}), defenses)
