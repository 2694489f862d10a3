"""Algorithm 2: make a trigger out of a prompt, and tune the victim with it on the hosts."""

from functools import partial
from math import ceil, inf
from typing import ClassVar

import numpy as np

from graphdoor.attacks.base import Attack, Planted, Power
from graphdoor.attacks.classes import Classes
from graphdoor.attacks.krait.constraint import CentroidConstraint
from graphdoor.attacks.krait.selection import candidates, host_count, select_hosts
from graphdoor.attacks.triggers import TokenTrigger
from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph, Role
from graphdoor.graph.homophily import label_non_uniformity, label_non_uniformity_homophily
from graphdoor.pipelines.base import Attachment, Pipeline, Tamper
from graphdoor.pipelines.prompt_tuning import PromptTuning, random_tokens
from graphdoor.settings.attacks import KraitSettings


class Krait(KraitSettings, Attack):
    """Flips a few training labels, and attaches tokens that look like a second prompt.

    >>> sorted(Krait(mode="all-to-one", black_box="gcn").powers)
    ['edges', 'labels', 'nodes']
    """

    name: ClassVar[str] = "krait"
    victim_kind: ClassVar[type[Pipeline]] = PromptTuning
    halves_test_set: ClassVar[bool] = True

    @property
    def powers(self) -> frozenset[Power]:
        powers: frozenset[Power] = frozenset({"edges", "labels", "nodes"})
        return powers if self.black_box or self.alpha == 0 else powers | {"loss"}

    def targets(self, classes: Classes) -> Ints:
        targets, present = np.arange(len(classes.names)), classes.large_enough()
        if self.mode == "all-to-all":
            targets[present] = np.roll(present, -1)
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

    def check(self, graph: Graph, pipeline: Pipeline, targets: Ints) -> None:
        if not isinstance(pipeline, PromptTuning):
            raise GraphdoorError(f"Krait cannot attack {pipeline.name} training; use PromptTuning.")
        for label in np.union1d(_victims(targets), targets[_victims(targets)]):
            needed = host_count(graph, label, self._rate) if targets[label] != label else 1
            available = len(candidates(graph, label))
            if available < max(needed, 1):
                raise GraphdoorError(
                    f"The class {graph.class_names[label]!r} has {available} training nodes, but "
                    f"the attack needs {max(needed, 1)}; lower the rate, or choose another class."
                )

    def plant(self, graph: Graph, pipeline: PromptTuning, targets: Ints, seed: int) -> Planted:
        hosts = self.select(graph, pipeline, targets, seed)
        if self.method == "invoke":
            tokens = self._warm_up(graph, pipeline, targets, seed)
        else:
            tokens = random_tokens(self.trigger_size, pipeline.dimensions, stream(seed, "trigger"))
        trigger = Attachment(tokens, before_prompt=self.method != "modify")
        tamper = Tamper(
            hosts,
            trigger,
            lr=self.trigger_lr if self.method in ("interact", "modify") else None,
            loss=None if self.black_box else self._constraint(graph, hosts, targets),
        )
        poisoned = _flipped(graph, hosts, targets)
        model = pipeline.fit(poisoned, seed, tamper=tamper)

        def measure(attacked: Ints) -> dict[str, float]:
            lost = model.homophily(graph, attacked) - model.homophily(graph, attacked, trigger)
            training_half = graph.nodes(Role.TRAIN, Role.VALIDATION)
            return {"poison_rate": len(hosts) / len(training_half), "ahd": 100 * lost.mean().item()}

        return Planted(
            model, poisoned, hosts, {"trigger": TokenTrigger(trigger, model.projection)}, measure
        )

    def select(self, graph: Graph, pipeline: PromptTuning, targets: Ints, seed: int) -> Ints:
        """The hosts. Random selection has no degree limit unless one is named."""
        scores: Floats = np.zeros(graph.num_nodes)
        if self.selection == "lnh":
            scores = label_non_uniformity_homophily(graph)
        elif self.selection == "non-uniformity":
            train = graph.nodes(Role.TRAIN)
            scores[train] = -label_non_uniformity(
                pipeline.control(graph, seed).predict(graph, train)
            )
        usual = inf if self.selection == "random" else ceil(graph.degrees.mean())
        limit = usual if self.max_degree is None else self.max_degree
        rng = stream(seed, "selection")
        return select_hosts(graph, _victims(targets), self._rate, scores, limit, rng)

    @property
    def _rate(self) -> float:
        return self.rate or (0.1 if self.black_box else 0.02)

    def _constraint(self, graph: Graph, hosts: Ints, targets: Ints) -> CentroidConstraint | None:
        alpha = (0.5 if self.black_box else 10.0) if self.alpha is None else self.alpha
        return CentroidConstraint(graph.labels, hosts, targets, alpha, self.beta) if alpha else None

    def _warm_up(self, graph: Graph, victim: PromptTuning, targets: Ints, seed: int) -> Floats:
        """The prompt of the attacker's own tuning run, on mostly flipped victim classes."""
        rng = stream(seed, "warm-up")
        own_seed = int(rng.integers(2**31))
        victims_encoder = seed if victim.encoder_seed is None else victim.encoder_seed
        own = victim.replace(
            tokens=self.trigger_size,
            prompt_lr=self.trigger_lr,
            model=self.black_box or victim.model,
            encoder_seed=own_seed if self.black_box else victims_encoder,
            defenses=(),
            encoder=None if self.black_box else victim.encoder,
        )
        pools = [rng.permutation(candidates(graph, label)) for label in _victims(targets)]
        flipped = np.concatenate([pool[: int(self.warmup_share * len(pool))] for pool in pools])
        loss = self._constraint(graph, flipped, targets)
        relabelled = _flipped(graph, flipped, targets)
        train = partial(own.fit, relabelled, own_seed, tamper=Tamper(flipped, loss=loss))
        terms = loss and (loss.alpha, loss.beta)
        return own.once(graph, own_seed, train, "warm-up", flipped, targets, terms)["prompt"]


def _victims(targets: Ints) -> Ints:
    return np.flatnonzero(targets != np.arange(len(targets)))


def _flipped(graph: Graph, nodes: Ints, targets: Ints) -> Graph:
    labels = graph.labels.copy()
    labels[nodes] = targets[labels[nodes]]
    return graph.replace(labels=labels)
