"""A victim that calls the user's training function."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

from pydantic import PrivateAttr

from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.plugins import from_file, identify
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph
from graphdoor.victims.capabilities import Capability
from graphdoor.victims.model import Model
from graphdoor.victims.protocols import WithProtocol


class OwnPipeline(WithProtocol):
    """A victim made of any `function(data, seed)` that trains and returns a predictor.

    `data` is a PyG `Data` with `num_classes`, `train_mask`, `val_mask`, and -1 for every other
    label. The predictor takes a `Data` without labels, and returns each node's probabilities or
    logits. Both get the edges as the owner gave them, and run with the global generators seeded.
    """

    name: ClassVar[str] = "own"

    function: str | Callable[..., Any]
    """The function, or FILE.py:NAME."""
    _owners_nodes: int | None = PrivateAttr(default=None)

    @property
    def offers(self) -> frozenset[Capability]:
        return frozenset({Capability.WHOLE_GRAPH})

    def fit(self, graph: Any, seed: int, **unsupported: Any) -> Model:
        """Train, and refuse a predictor that could hide a backdoor from us."""
        from graphdoor.victims.own.model import OwnModel

        graph = self._training_graph(graph, seed, unsupported)
        fitted = self.with_fitted_defenses(graph, seed)
        return OwnModel(fitted, graph, seed, self._function(), partial(self._row_order, seed))

    def check(self, graph: Graph) -> None:
        super().check(graph)
        function = self._function()
        if not callable(function) or hasattr(function, "state_dict"):
            raise GraphdoorError(
                "The pipeline is no function of (data, seed); give one, or give a module as the "
                "model of a built-in victim."
            )

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"function": identify(self._function())}

    def for_trial(self, owners_nodes: int) -> Self:
        copy = self.model_copy()
        copy._owners_nodes = owners_nodes
        return copy

    def _function(self) -> Any:
        return from_file(self.function) if isinstance(self.function, str) else self.function

    def _row_order(self, seed: int, size: int) -> Ints | None:
        """Return a shuffle if an attack has added nodes, or else `None`: code may rely on rows."""
        has_grown = self._owners_nodes is not None and size > self._owners_nodes
        return stream(seed, "shuffle").permutation(size) if has_grown else None
