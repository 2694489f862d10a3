"""The base class of victims, each of which splits a graph and trains a model on it."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self

from graphdoor.base.arrays import Named
from graphdoor.base.errors import GraphdoorError, checked_seed, unknown_name
from graphdoor.graph.graph import UNKNOWN, Graph, Role
from graphdoor.graph.layout import Layout
from graphdoor.models.autograd import check_device
from graphdoor.victims.capabilities import Capability
from graphdoor.victims.model import Model, as_graph
from graphdoor.victims.recipe import Recipe

FIT_OPTIONS = {
    "start": Capability.WARM_START,
    "loss": Capability.EXTRA_LOSS,
    "on_epoch": Capability.EXTRA_LOSS,
    "tamper": Capability.PROMPT_TOKENS,
}


class Victim(Recipe):
    """A training procedure with its settings. No test label reaches the weights."""

    SPLIT_SETTINGS: ClassVar[frozenset[str]] = frozenset()
    """The settings that do nothing if the graph has its own split."""

    @abstractmethod
    def fit(self, graph: Any, seed: int, **options: Any) -> Model:
        """Train on a split graph. Which `options` there are depends on what it `offers`."""

    def split(self, graph: Any, seed: int) -> Graph:
        """Give the graph the roles that this kind of training usually has."""
        graph = as_graph(graph)
        graph.check_two_classes()
        return self.split_protocol.split(graph, checked_seed(seed))

    def check(self, graph: Graph) -> None:
        """Refuse, before any training, what `fit` could not do."""
        check_device(self.device)
        labels = graph.labels[graph.nodes(Role.TRAIN)]
        if UNKNOWN in labels:
            raise GraphdoorError("A training node has no label; label it or change its role.")
        if len(set(labels.tolist())) < 2:
            raise GraphdoorError("Training needs labelled nodes of two classes; add labels.")

    def prepared(self, graph: Graph) -> Graph:
        """Return a training graph with the scaling that its model will keep."""
        return graph

    def control(self, graph: Graph, seed: int, start: Model | None = None) -> Model:
        """Train without poison. All trials of one victim and seed share this model."""
        train = partial(self.fit, graph, seed, start=start)
        if not self.is_cacheable:
            return train()
        origin = [array for _, array in sorted(start.stored_arrays().items())] if start else []
        model: Model = self.cached_fit(graph, seed, train, "control", *origin)
        return model

    def cached_fit(self, graph: Graph, seed: int, train: Callable[[], Model], *key: object) -> Any:
        """Return the model from `train`, out of the cache if another trial has trained it.

        `key` must hold all that the training depends on besides these settings, graph and seed.
        """
        from graphdoor.base.cache import cached

        if not self.is_cacheable:
            return train()
        hooks = [type(defense).__name__ for defense in self.defenses]
        key = type(self).__name__, self.describe(), hooks, graph.digest, seed, *key
        arrays = cached("model", key, lambda: train().stored_arrays())
        graph = self.prepared(graph)
        return self.with_fitted_defenses(graph, seed).model_from(arrays, seed, Layout.of(graph))

    @property
    def is_cacheable(self) -> bool:
        """Whether all of its code is built in. A cache key cannot track other code's changes."""
        return False

    def model_from(self, arrays: Named, seed: int, layout: Layout) -> Model:
        """Rebuild a model from its `stored_arrays`."""
        raise GraphdoorError(f"A model of {self.name} training cannot be stored; train it again.")

    def expected_shapes(self, arrays: Named, layout: Layout) -> dict[str, tuple[int, ...]]:
        """Return the shapes that `stored_arrays` must have, given the input width in `arrays`."""
        return {}

    def for_trial(self, owners_nodes: int) -> Self:
        """Return the victim for a trial whose graph had `owners_nodes` nodes before the attack."""
        return self

    def source_names(self) -> list[str]:
        """Return the names of any other graphs that it loads."""
        return []

    def with_sources(self, graphs: Mapping[str, Graph]) -> Self:
        """Return a copy that holds its source graphs, so that a worker needs no data of its own."""
        return self

    def _training_graph(self, graph: Any, seed: int, unsupported: Mapping[str, Any]) -> Graph:
        """Check the arguments of `fit`, and hide the labels that training must not see."""
        for name, value in unsupported.items():
            if name not in FIT_OPTIONS:
                raise unknown_name("option of fit", name, FIT_OPTIONS)
            if value is not None:
                self.require(f"The option {name}", FIT_OPTIONS[name])
        checked_seed(seed)
        visible = as_graph(graph).with_labels_hidden()
        self.check(visible)
        return self.prepared(visible)
