"""Algorithm 1: poison unlabelled nodes between pre-training and fine-tuning."""

from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from graphdoor.attacks.base import Input, Planted, Power, Trigger
from graphdoor.attacks.classes import Classes
from graphdoor.attacks.dirty_label import check_hosts
from graphdoor.attacks.patterns import controlled_columns, design_trigger, whole_columns
from graphdoor.attacks.percba.generator import Generator
from graphdoor.attacks.percba.selection import select_hosts
from graphdoor.attacks.percba.settings import PerCBASettings
from graphdoor.attacks.percba.stealth import stealth
from graphdoor.attacks.snapping import snapped
from graphdoor.attacks.triggers import FeatureTrigger
from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph, Role
from graphdoor.victims.base import Victim
from graphdoor.victims.capabilities import Capability
from graphdoor.victims.full_batch.victim import SemiSupervised

if TYPE_CHECKING:
    from graphdoor.victims.full_batch.model import NodeModel

PAPER_HOSTS = 100
PAPER_TRIGGER_SIZE = 60


class PerCBA(PerCBASettings):
    """Gives unlabelled nodes a trigger, and perturbs them until the victim takes them for targets.

    >>> round(PerCBA(ccdf_x=0.5).k1, 4)
    0.3085
    """

    name: ClassVar[str] = "percba"
    requires = frozenset({Capability.WHOLE_GRAPH})

    @property
    def powers(self) -> frozenset[Power]:
        return frozenset({"features"} if self.evade else {"features", "edges"})

    @property
    def k1(self) -> float:
        """The share of its perturbation that Eq. 9 gives a bystander, and Eq. 10 denies a host."""
        return NormalDist().cdf(-self.ccdf_x) if self.regulate and not self.evade else 0.0

    def targets(self, classes: Classes) -> Ints:
        return np.full(len(classes.names), classes.find(self.target))

    def check(self, graph: Graph, pipeline: Victim, targets: Ints) -> None:
        check_hosts(graph, self.unlabelled_hosts(graph), int(targets[0]))
        columns = len(whole_columns(graph, controlled_columns(graph, self.columns)))
        if self._trigger_size(graph) > columns:
            raise GraphdoorError(
                f"The trigger has {self.trigger_size} columns but the attacker controls "
                f"{columns}; lower the trigger size."
            )

    def plant(self, graph: Graph, pipeline: Any, targets: Ints, seed: int) -> Planted:
        # A black box has no gradients to offer, so the attacker trains a GCN in its place.
        is_white_box = {Capability.GRADIENTS, Capability.WARM_START} <= pipeline.offers
        surrogate = pipeline if is_white_box else SemiSupervised()
        pretrained = surrogate.cached_fit(
            graph, seed, partial(surrogate.pretrain, graph, seed), "first"
        )
        start = pretrained if is_white_box else None
        poisoned, hosts, triggers = self.poison(graph, pretrained, int(targets[0]), seed)
        model = pipeline.fit(poisoned, seed, start=start)
        captured = model.predict(poisoned, hosts).argmax(axis=1) == targets[0]
        metrics = stealth(graph, poisoned, hosts) | {"hosts_captured": float(captured.mean())}
        return Planted(model, poisoned, hosts, triggers, lambda _: metrics, start)

    def poison(
        self, graph: Graph, pretrained: "NodeModel", target: int, seed: int
    ) -> tuple[Graph, Ints, dict[str, Trigger]]:
        """Return the poisoned graph, its hosts, and the four ways to trigger a node later."""
        hosts = select_hosts(graph, self.unlabelled_hosts(graph), stream(seed, "selection"))
        size, controlled = self._trigger_size(graph), controlled_columns(graph, self.columns)
        trigger = design_trigger(graph, controlled, self.trigger, size, stream(seed, "trigger"))
        generator = Generator(self, pretrained, graph, target, trigger.columns, controlled)

        def perturbed(stamped: Graph, carriers: Ints, moving: Ints) -> Graph:
            cells = generator.budget(np.sort(moving), stream(seed, "budget"))
            added = generator.perturbation(stamped, cells, carriers)
            shares = np.full(graph.num_nodes, self.k1, np.float32)
            shares[carriers] = 1 - self.k1
            added.data *= np.repeat(shares, np.diff(added.indptr))
            features = csr_array(stamped.features + added)
            return stamped.replace(
                features=snapped(features, graph, binary_too=bool(self.columns) or self.evade)
            )

        def apply(shown: Graph, nodes: Ints, *, perturb: bool, cut: bool) -> Input:
            stamped = trigger.stamp(shown.isolate(nodes) if cut else shown, nodes)
            return Input(perturbed(stamped, nodes, nodes) if perturb else stamped)

        triggers: dict[str, Trigger] = {
            "trigger": trigger,
            "cut": partial(apply, perturb=False, cut=True),
            "perturbed": partial(apply, perturb=True, cut=False),
            "perturbed_cut": partial(apply, perturb=True, cut=True),
        }
        if self.evade:
            halves = _with_halves(graph, hosts, trigger, stream(seed, "halves"))
            return perturbed(halves, hosts, hosts), hosts, triggers
        moving = graph.nodes(Role.UNLABELLED) if self.regulate else hosts
        return perturbed(trigger.stamp(graph.isolate(hosts), hosts), hosts, moving), hosts, triggers

    def _trigger_size(self, graph: Graph) -> int:
        columns = len(whole_columns(graph, controlled_columns(graph, self.columns)))
        return self.trigger_size or max(1, min(PAPER_TRIGGER_SIZE, columns // 5))

    def unlabelled_hosts(self, graph: Graph) -> int:
        return self.hosts or max(1, min(PAPER_HOSTS, graph.num_nodes // 25))

    def shortened(self) -> Self:
        return self.replace(steps=8)


def _with_halves(
    graph: Graph, hosts: Ints, trigger: FeatureTrigger, rng: np.random.Generator
) -> Graph:
    """Put a random half of the trigger on each host, so that no two share a pattern."""
    change = csr_array(trigger.stamp(graph, hosts).features - graph.features)
    change.data *= rng.random(change.nnz) < 0.5
    return graph.replace(features=csr_array(graph.features + change))
