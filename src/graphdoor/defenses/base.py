"""The base class of all defences."""

from inspect import signature
from typing import ClassVar, TypeVar

from graphdoor import registry
from graphdoor.base.errors import GraphdoorError
from graphdoor.victims.base import Victim
from graphdoor.victims.capabilities import Capability
from graphdoor.victims.hooks import HOOKS, Hooks

Defended = TypeVar("Defended", bound=Victim)


class Defense(Hooks):
    """Takes a victim and returns a victim, so defences compose. A subclass defines some hooks.

    >>> import graphdoor as gd
    >>> victim = gd.NoisyEmbeddings(noise=0.2)(gd.GNNSVD()(gd.PromptTuning()))
    >>> [defense.name for defense in victim.defenses]
    ['gnn-svd', 'noisy-emb']
    """

    requires: ClassVar[frozenset[Capability]] = frozenset()
    """The capabilities that a victim must offer, besides those that the hooks need."""

    def __call__(self, pipeline: Defended) -> Defended:
        victim: Defended = registry.method("victim", pipeline)
        if reason := self.objection(victim):
            raise GraphdoorError(f"{self.name} {reason}")
        return victim.replace(defenses=(*victim.defenses, self))

    def objection(self, pipeline: Victim) -> str | None:
        """Return the reason why this defence cannot apply to the victim, or `None` if it can."""
        needs = [required for hook, required in HOOKS.items() if self.uses(hook)]
        if not needs:
            return "defines no hook; define on_graph, or another of graphdoor.Defense's."
        for hook in filter(self.uses, ("learn", *HOOKS)):
            _, *wanted = signature(getattr(Hooks, hook)).parameters
            try:
                signature(getattr(self, hook)).bind(*wanted)
            except TypeError:
                return f"defines {hook} wrongly; write it as {hook}(self, {', '.join(wanted)})."
        # Hooks for another kind of victim are ignored, but those for this kind must all run.
        in_layers = [
            required
            for required in needs
            if Capability.COMPILED_LAYERS in required and not pipeline.lacks(required[:-1])
        ]
        is_whole = Capability.WHOLE_GRAPH in pipeline.offers
        in_epochs = [
            required for required in needs if is_whole and Capability.EXTRA_LOSS in required
        ]
        reasons = [pipeline.lacks(required) for required in (self.requires, *in_layers, *in_epochs)]
        reasons += [pipeline.lacks(needs[0])] * all(map(pipeline.lacks, needs))
        return next((f"cannot defend {reason}" for reason in reasons if reason), None)
