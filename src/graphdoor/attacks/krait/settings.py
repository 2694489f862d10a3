"""Krait's settings."""

from typing import Any, ClassVar, Literal, Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from graphdoor.attacks.base import Attack
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.settings import ClassName, Share


class KraitSettings(Attack):
    method: Literal["invoke", "interact", "modify", "handcrafted"] = "invoke"
    """How the trigger is made: in a warm-up, with the prompt (before or after it), or untrained."""
    mode: Literal["one-to-one", "all-to-one", "all-to-all"] = "one-to-one"
    """Which classes are turned into which."""
    victim: ClassName | None = None
    """The class to misclassify in one-to-one: a name, a number, smallest (default) or largest."""
    target: ClassName | None = None
    """The class to turn victims into: a name, a number, smallest or largest (default)."""
    rate: Share | None = None
    """Share of each victim class's training nodes to poison: 0.02, or 0.1 with a black box."""
    pairs: Literal["next", "neighbours"] = "next"
    """In all-to-all, send each class to the next one, or to the one that it has most edges with."""
    triggers: Literal["shared", "per-pair"] = "shared"
    """One trigger for all victim classes, or one for each."""
    attackers: PositiveInt = 1
    """In one-to-one: attackers at once, each with its own victim, target and trigger."""
    clean_label: bool = False
    """Poison nodes of the target class, and leave every label as it is."""
    selection: Literal["lnh", "target-aware", "random", "non-uniformity"] = "lnh"
    """Choose hosts by LNH (Eq. 10), by neighbours in the target class, at random, or by Eq. 9."""
    max_degree: NonNegativeInt | None = None
    """Prefer hosts of at most this degree. By default the mean degree, rounded up."""
    trigger_size: PositiveInt = 10
    """Tokens in the trigger."""
    trigger_lr: PositiveFloat = 0.01
    """The trigger's learning rate, unless it is handcrafted."""
    alpha: NonNegativeFloat | None = None
    """Weight of the centroid constraint (Eq. 15): 10, or 0.5 with a black box. 0 turns it off."""
    beta: float = 1.0
    """Margin of the centroid constraint."""
    warmup_share: Share = 0.9
    """Share of the victim classes that Invoke relabels in its warm-up."""
    black_box: Literal["gt", "gcn", "gat"] | None = None
    """Make the trigger on a surrogate with this backbone, and leave the victim's loss alone."""
    evade: bool = False
    """Evade the shield: link the tokens both ways, and keep them as short as the graph's rows."""

    PAPER: ClassVar[dict[str, Any]] = {"trigger_lr": 0.001}

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        is_invoke = self.method == "invoke"
        self._refuse_unused("warmup_share", when=not is_invoke, because=f"in {self.method}")
        self._refuse_unused(
            "alpha beta", when=self.clean_label and not is_invoke, because="with clean labels"
        )
        self._refuse_unused("triggers", when=self.mode == "one-to-one", because="in one-to-one")
        is_untrained = self.method == "handcrafted"
        self._refuse_unused("trigger_lr", when=is_untrained, because="with an untrained trigger")
        self._refuse_unused("beta", when=self.alpha == 0, because="without the constraint")
        if self.victim is not None and self.mode != "one-to-one":
            raise GraphdoorError(
                f"{self.mode} has no single victim class; drop it or use one-to-one."
            )
        if self.target is not None and self.mode == "all-to-all":
            raise GraphdoorError("all-to-all sends each class to another; drop the target.")
        if self.pairs != "next" and self.mode != "all-to-all":
            raise GraphdoorError("Only all-to-all chooses pairs; use that mode, or drop the pairs.")
        if self.clean_label and self.mode == "all-to-one" and self.triggers == "per-pair":
            raise GraphdoorError(
                "Clean-label pairs of one target share their hosts; use one trigger."
            )
        is_named = self.victim is not None or self.target is not None
        if self.attackers > 1 and (self.mode != "one-to-one" or is_named):
            raise GraphdoorError(
                "Several attackers send the smallest classes to the largest; use one-to-one, and "
                "name no victim or target."
            )
        if (self.black_box or self.evade) and self.method != "invoke":
            raise GraphdoorError(
                f"A black-box or evading attack cannot use {self.method}; use the method invoke."
            )
        return self
