"""Algorithm 2: make a trigger out of a prompt, and tune the victim with it on the hosts."""

from collections.abc import Mapping
from functools import partial
from math import ceil, inf
from typing import Any, ClassVar, Self

import numpy as np

from graphdoor.attacks.base import Planted, Power, Trigger
from graphdoor.attacks.classes import Classes
from graphdoor.attacks.krait.constraint import CentroidConstraint
from graphdoor.attacks.krait.selection import (
    candidates,
    host_count,
    nearest_classes,
    select_hosts,
    target_affinity,
)
from graphdoor.attacks.krait.settings import KraitSettings
from graphdoor.attacks.triggers import TokenTrigger, TriggerPerClass
from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph, Role
from graphdoor.graph.homophily import label_non_uniformity, label_non_uniformity_homophily
from graphdoor.victims.base import Victim
from graphdoor.victims.capabilities import Capability
from graphdoor.victims.prompts.victim import PromptTuning, random_tokens
from graphdoor.victims.tokens import Attachment, Tamper


class Krait(KraitSettings):
    """Flips a few training labels, and attaches tokens that look like a second prompt.

    >>> sorted(Krait(mode="all-to-one", black_box="gcn").powers)
    ['edges', 'labels', 'nodes']
    """

    name: ClassVar[str] = "krait"
    victim_kind: ClassVar[type[Victim]] = PromptTuning
    requires = frozenset({Capability.PROMPT_TOKENS})
    halves_test_set: ClassVar[bool] = True
    VARIANTS: ClassVar = {"Krait": {"mode": "all-to-one"}}

    @classmethod
    def rising_budgets(cls, graph: Graph, aim: Mapping[str, Any]) -> list[Self]:
        protected = aim["host_classes"]
        mode = {"victim": protected[0]} if len(protected) == 1 else {"mode": "all-to-one"}
        return [cls(**mode, target=aim["target"], rate=rate) for rate in (0.005, 0.02, 0.1)]

    @property
    def powers(self) -> frozenset[Power]:
        powers: frozenset[Power] = frozenset({"edges", "nodes"})
        if self.clean_label:
            return powers
        powers |= {"labels"}
        return powers if self.black_box or self.alpha == 0 else powers | {"loss"}

    def targets(self, classes: Classes) -> Ints:
        targets, present = np.arange(len(classes.names)), classes.large_enough()
        if self.mode == "all-to-all":
            by_links = self.pairs == "neighbours"
            targets[present] = (
                nearest_classes(classes, present) if by_links else np.roll(present, -1)
            )
            return targets
        if self.attackers > 1:
            if 2 * self.attackers > len(present):
                raise GraphdoorError(
                    f"{len(present)} classes give {len(present) // 2} pairs; use fewer attackers."
                )
            by_size = sorted(present, key=classes.sizes.__getitem__)
            targets[by_size[: self.attackers]] = by_size[: -self.attackers - 1 : -1]
            return targets
        victim = None if self.victim is None else classes.find(self.victim)
        target = (
            classes.find("largest", avoiding=victim)
            if self.target is None
            else classes.find(self.target)
        )
        if target == victim:
            raise GraphdoorError(
                f"The victim and the target are both {classes.names[target]!r}; choose two classes."
            )
        if self.mode == "all-to-one":
            targets[present] = target
        else:
            targets[classes.find("smallest", avoiding=target) if victim is None else victim] = (
                target
            )
        return targets

    def check(self, graph: Graph, pipeline: Victim, targets: Ints) -> None:
        for label in np.union1d(_victims(targets), targets[_victims(targets)]):
            needed = (
                host_count(graph, label, self._rate) if label in self._host_classes(targets) else 1
            )
            available = len(candidates(graph, label))
            if available < max(needed, 1):
                raise GraphdoorError(
                    f"The class {graph.class_names[label]!r} has {available} training nodes, but "
                    f"the attack needs {max(needed, 1)}; lower the rate, or choose another class."
                )

    def plant(self, graph: Graph, pipeline: PromptTuning, targets: Ints, seed: int) -> Planted:
        hosts, victims = self.select(graph, pipeline, targets, seed), _victims(targets)
        apart = self.triggers == "per-pair" or self.attackers > 1
        groups = np.split(victims, len(victims) if apart else 1)
        loss = None if "loss" not in self.powers else self._constraint(graph, hosts, targets)
        lr = self.trigger_lr if self.method in ("interact", "modify") else None
        rng, tampers, attachments = stream(seed, "trigger"), [], dict[int, Attachment]()
        for group in groups:
            group_targets = np.arange(len(targets))
            group_targets[group] = targets[group]
            attachment = self.attachment(graph, pipeline, group_targets, seed, rng)
            group_hosts = hosts[np.isin(graph.labels[hosts], self._host_classes(group_targets))]
            tampers.append(Tamper(group_hosts, attachment, lr, loss))
            attachments |= dict.fromkeys(group.tolist(), attachment)
        poisoned = graph if self.clean_label else _flipped(graph, hosts, targets)
        model = pipeline.fit(poisoned, seed, tamper=tampers)

        def measure(attacked: Ints) -> dict[str, float]:
            triggered = [model.homophily(graph, attacked, tamper.attachment) for tamper in tampers]
            lost = model.homophily(graph, attacked) - np.mean(triggered, axis=0)
            training_half = graph.nodes(Role.TRAIN, Role.VALIDATION)
            return {"poison_rate": len(hosts) / len(training_half), "ahd": 100 * lost.mean().item()}

        triggers: dict[int, Trigger] = {
            label: TokenTrigger(tokens, model.projection) for label, tokens in attachments.items()
        }
        trigger = TriggerPerClass(triggers) if len(groups) > 1 else triggers[victims[0]]
        return Planted(model, poisoned, hosts, {"trigger": trigger}, measure, tampers=tampers)

    def attachment(
        self, graph: Graph, victim: PromptTuning, targets: Ints, seed: int, rng: np.random.Generator
    ) -> Attachment:
        """Make one trigger, as it is before the victim is tuned."""
        if self.method == "invoke":
            tokens = self._warm_up(graph, victim, targets, seed)
            return _disguised(tokens, graph) if self.evade else Attachment(tokens)
        tokens = random_tokens(self.trigger_size, victim.dimensions, rng)
        return Attachment(tokens, before_prompt=self.method != "modify")

    def select(self, graph: Graph, pipeline: PromptTuning, targets: Ints, seed: int) -> Ints:
        """Choose the hosts. Random selection has no degree limit unless one is given."""
        scores: Floats = np.zeros(graph.num_nodes)
        if self.selection == "lnh":
            scores = label_non_uniformity_homophily(graph)
        elif self.selection == "target-aware":
            scores = target_affinity(graph, targets)
        elif self.selection == "non-uniformity":
            train = graph.nodes(Role.TRAIN)
            scores[train] = -label_non_uniformity(
                pipeline.control(graph, seed).predict(graph, train)
            )
        default_limit = inf if self.selection == "random" else ceil(graph.degrees.mean())
        limit = default_limit if self.max_degree is None else self.max_degree
        rng = stream(seed, "selection")
        return select_hosts(graph, self._host_classes(targets), self._rate, scores, limit, rng)

    def _host_classes(self, targets: Ints) -> Ints:
        """Return the classes that hosts come from."""
        return np.unique(targets[_victims(targets)]) if self.clean_label else _victims(targets)

    @property
    def _rate(self) -> float:
        return self.rate or (0.1 if self.black_box else 0.02)

    def _constraint(self, graph: Graph, hosts: Ints, targets: Ints) -> CentroidConstraint | None:
        alpha = (0.5 if self.black_box else 10.0) if self.alpha is None else self.alpha
        return CentroidConstraint(graph.labels, hosts, targets, alpha, self.beta) if alpha else None

    def _warm_up(self, graph: Graph, victim: PromptTuning, targets: Ints, seed: int) -> Floats:
        """Return the prompt of the attacker's own tuning run, on mostly flipped victim classes."""
        rng = stream(seed, "warm-up")
        attackers_seed = int(rng.integers(2**31))
        victims_encoder = seed if victim.encoder_seed is None else victim.encoder_seed
        changes: dict[str, Any] = {"encoder": None} if self.black_box else {}
        attackers_victim = victim.replace(
            prompt="all-in-one",
            tokens=self.trigger_size,
            prompt_lr=self.trigger_lr,
            model=self.black_box or victim.model,
            encoder_seed=attackers_seed if self.black_box else victims_encoder,
            defenses=(),
            class_weights=False,
            **changes,
        )
        pools = [rng.permutation(candidates(graph, label)) for label in _victims(targets)]
        flipped = np.concatenate([pool[: int(self.warmup_share * len(pool))] for pool in pools])
        loss = self._constraint(graph, flipped, targets)
        relabelled = _flipped(graph, flipped, targets)
        train = partial(
            attackers_victim.fit, relabelled, attackers_seed, tamper=Tamper(flipped, loss=loss)
        )
        terms = loss and (loss.alpha, loss.beta)
        model = attackers_victim.cached_fit(
            graph, attackers_seed, train, "warm-up", flipped, targets, terms
        )
        return np.asarray(model.prompt)


def _victims(targets: Ints) -> Ints:
    return np.flatnonzero(targets != np.arange(len(targets)))


def _disguised(tokens: Floats, graph: Graph) -> Attachment:
    """Link the tokens both ways, and shrink them to the length of the graph's long rows."""
    longest = np.quantile(graph.row_lengths, 0.95)
    shrink = np.minimum(1, longest / np.linalg.norm(tokens, axis=1, keepdims=True))
    return Attachment((tokens * shrink).astype(np.float32), two_way=True)


def _flipped(graph: Graph, nodes: Ints, targets: Ints) -> Graph:
    labels = graph.labels.copy()
    labels[nodes] = targets[labels[nodes]]
    return graph.replace(labels=labels)
