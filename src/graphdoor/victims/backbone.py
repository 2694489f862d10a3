"""The settings that the victims with a choice of backbone share."""

from functools import reduce
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field, field_serializer

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.base.plugins import from_file, identify, is_path
from graphdoor.graph.graph import Sparse
from graphdoor.kernels.edges import Edges
from graphdoor.models.names import MODELS
from graphdoor.victims.base import Victim
from graphdoor.victims.capabilities import Capability
from graphdoor.victims.returns import returned_array

if TYPE_CHECKING:
    from graphdoor.models.architecture import Architecture

Width = Annotated[int, Field(ge=1, le=1024)]


def one_of(names: tuple[str, ...]) -> AfterValidator:
    """Return a validator that allows these backbones, and the user's own module."""

    def check(model: Any) -> Any:
        if isinstance(model, str) and is_path(model):
            from_file(model)
        elif isinstance(model, str) and model not in names:
            raise unknown_name("model", model, [*names, "FILE.py:CLASS"])
        elif not (isinstance(model, str) or callable(model) or hasattr(model, "pyg_layer")):
            raise GraphdoorError(
                f"Cannot use {type(model).__name__} as the model; give a name or a module."
            )
        return model

    return AfterValidator(check)


class WithBackbone(Victim):
    """A victim whose `model` is a backbone's name or the user's own module."""

    tuned: bool = True
    """Use the compiled CPU kernels. Otherwise, and on any other device, use PyG's layers."""
    model: Any
    class_weights: bool = False
    """Give each class the same total weight in the loss, however rare it is."""

    @property
    def offers(self) -> frozenset[Capability]:
        always = {Capability.EMBEDDINGS, Capability.GRADIENTS, Capability.WARM_START}
        return frozenset(always | ({Capability.COMPILED_LAYERS} if self.is_compiled else set()))

    @property
    def has_built_in_model(self) -> bool:
        return isinstance(self.model, str) and self.model in MODELS

    @property
    def is_compiled(self) -> bool:
        return self.tuned and self.device == "cpu" and self.has_built_in_model

    @property
    def is_cacheable(self) -> bool:
        return self.has_built_in_model and all(
            method.is_built_in for method in (self, *self.defenses)
        )

    @property
    def architecture(self) -> "Architecture":
        from graphdoor.models.architecture import architecture
        from graphdoor.models.layer import unguarded

        guards = [defense for defense in self.defenses if defense.uses("edge_factors")]

        def guard(edges: Edges, x: "Floats | Sparse") -> Floats:
            shape = edges.sources.shape
            factors = (
                returned_array(defense.name, defense.edge_factors(edges, x), shape)
                for defense in guards
            )
            return reduce(np.multiply, factors)

        return architecture(
            self.model, device=self.device, tuned=self.tuned, guard=guard if guards else unguarded
        )

    def example_weights(self, labels: Ints) -> Floats:
        """Return each example's weight in a loss. Their mean is 1."""
        if not self.class_weights:
            return np.ones(len(labels), np.float32)
        counts = np.bincount(labels)
        return np.asarray(len(labels) / (np.count_nonzero(counts) * counts[labels]), np.float32)

    @field_serializer("model")
    def _model_name(self, model: Any) -> str:
        if isinstance(model, str):
            return model if self.has_built_in_model else identify(from_file(model))
        return identify(model)
