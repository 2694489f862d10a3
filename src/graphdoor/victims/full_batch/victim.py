"""Full-batch node classification, with or without self-training."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import NonNegativeInt

from graphdoor.base.arrays import Named, shapes
from graphdoor.base.errors import GraphdoorError, expect
from graphdoor.base.progress import steps
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.graph.graph import Graph
from graphdoor.graph.layout import Layout
from graphdoor.victims.backbone import Width
from graphdoor.victims.full_batch.settings import FullBatchSettings, TrainingName
from graphdoor.victims.hooks import Loss
from graphdoor.victims.model import Model
from graphdoor.victims.protocols import ProtocolName

if TYPE_CHECKING:
    from graphdoor.victims.full_batch.model import NodeModel

OnEpoch = Callable[["NodeModel"], None]


class SemiSupervised(FullBatchSettings):
    """A GCN, GAT, GraphSAGE, GIN or your own module: pre-trained on the labels, then fine-tuned.

    >>> import graphdoor as gd
    >>> victim = gd.SemiSupervised(model="sage", neighbours=10)
    >>> graph = victim.split(gd.synthetic(nodes=300, classes=3), seed=0)
    >>> victim.fit(graph, seed=0).predict(graph, graph.nodes(gd.Role.TEST)).shape
    (96, 3)
    """

    name: ClassVar[str] = "semi-supervised"

    def fit(
        self,
        graph: Any,
        seed: int,
        *,
        start: Model | None = None,
        loss: Loss | None = None,
        on_epoch: OnEpoch | None = None,
        **unsupported: Any,
    ) -> "NodeModel":
        """Train from scratch, or fine-tune a copy of the model `start`.

        `loss` maps a `TrainingStep` to a PyTorch loss, which is added in every epoch. `on_epoch`
        gets the model after each epoch; its weights go on changing in place.
        """
        graph = self._training_graph(graph, seed, unsupported)
        if start is None:
            model = self._pretrained(graph, seed, loss, on_epoch)
        else:
            model = self._copy_of(start, graph, seed)
        return self._train(model, graph, loss, on_epoch, fine_tuning=True)

    def pretrain(self, graph: Any, seed: int, on_epoch: OnEpoch | None = None) -> "NodeModel":
        """Run the first phase alone: `fit` is this, followed by `fit(start=...)`."""
        return self._pretrained(self._training_graph(graph, seed, {}), seed, None, on_epoch)

    def shortened(self) -> Self:
        return self.replace(epochs=self.epochs // 4)

    def model_from(self, arrays: Named, seed: int, layout: Layout) -> "NodeModel":
        from graphdoor.victims.full_batch.model import NodeModel

        return NodeModel(self, arrays, seed, layout)

    def expected_shapes(self, arrays: Named, layout: Layout) -> dict[str, tuple[int, ...]]:
        from graphdoor.victims.full_batch.model import input_width

        inputs = len(layout.columns.names) if layout.columns else input_width(arrays)
        classes = len(layout.classes) or arrays["last.values"].shape[-1]
        return shapes(self._initial_weights(inputs, classes, 0))

    def _initial_weights(self, inputs: int, classes: int, seed: int) -> Named:
        widths = inputs, *[self.hidden] * (self.layers - 1), classes
        return self.architecture.initial_weights(widths, stream(seed, "initialisation"))

    def _pretrained(
        self, graph: Graph, seed: int, loss: Loss | None, on_epoch: OnEpoch | None
    ) -> "NodeModel":
        weights = self._initial_weights(graph.num_features, graph.num_classes, seed)
        model = self.with_fitted_defenses(graph, seed).model_from(weights, seed, Layout.of(graph))
        return self._train(model, graph, loss, on_epoch, fine_tuning=False)

    def _copy_of(self, start: Model, graph: Graph, seed: int) -> "NodeModel":
        arrays = expect(start, Model, "start", "give a model that fit returned").stored_arrays()
        graph = start.layout.applied_to(graph)
        fresh = self._initial_weights(graph.num_features, graph.num_classes, seed)
        if shapes(arrays) != shapes(fresh):
            raise GraphdoorError(
                "The start has another backbone, width, or number of features or classes; give a "
                "model of this pipeline and this kind of graph."
            )
        weights = {name: array.copy() for name, array in arrays.items()}
        return self.with_fitted_defenses(graph, seed).model_from(weights, seed, Layout.of(graph))

    def _train(
        self,
        model: "NodeModel",
        graph: Graph,
        loss: Loss | None,
        on_epoch: OnEpoch | None,
        *,
        fine_tuning: bool,
    ) -> "NodeModel":
        from graphdoor.victims.full_batch.training import Training

        phase = "fine-tuning" if fine_tuning else "pre-training"
        epochs = self.epochs if fine_tuning else self.pretrain_epochs
        if epochs == 0:
            return model
        training = Training(model, model.layout.applied_to(graph), phase, loss)
        self_trains = fine_tuning and self.training == "self-training"
        validates = fine_tuning and self.split_protocol.validates
        with single_threaded():
            for epoch in steps(phase, epochs):
                if self_trains and epoch % self.refresh == 0:
                    training.relabel()
                training.step(epoch)
                if validates:
                    training.validate()
                if on_epoch:
                    on_epoch(model)
        for name, array in training.best.items():
            training.weights[name][...] = array
        return model


class Inductive(SemiSupervised):
    """The field's standard victim: `SemiSupervised` on UGBA's split, without self-training."""

    protocol: ProtocolName = "inductive"
    """Few or all labels in one whole graph, or UGBA's split, with test nodes unseen in training."""
    training: TrainingName = "supervised"
    """Whether the victim also learns from its own confident predictions."""
    pretrain_epochs: NonNegativeInt = 0
    """Epochs on the labelled nodes alone."""


class Supervised(Inductive):
    """An owner's usual training: all labels, class weights, and the best epoch on validation."""

    name: ClassVar[str] = "supervised"

    protocol: ProtocolName = "all-labels"
    """Few or all labels in one whole graph, or UGBA's split, with test nodes unseen in training."""
    class_weights: bool = True
    """Give each class the same total weight in the loss, however rare it is."""
    hidden: Width = 64
    """Width of a built-in backbone's hidden layers."""
