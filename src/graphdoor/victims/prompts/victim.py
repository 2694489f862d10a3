"""Prompt tuning of a frozen, pre-trained encoder: All-in-One (Sun et al. 2023), or GPF."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from graphdoor.base.arrays import Floats, Named, shapes
from graphdoor.base.errors import GraphdoorError, checked_seed, expect
from graphdoor.base.hashing import digest
from graphdoor.base.progress import steps
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.graph.graph import Graph
from graphdoor.graph.layout import Layout
from graphdoor.victims.model import Model, as_graph
from graphdoor.victims.prompts.settings import PromptSettings
from graphdoor.victims.tokens import Tamper

if TYPE_CHECKING:
    from graphdoor.victims.prompts.model import PromptModel

GPF_START = 0.1
"""GPF's vectors start at this share of a token's usual size, since they move every row."""
PRETRAINING = "pretrain_batch_size pretrain_hops pretrain_lr"


class PromptTuning(PromptSettings):
    """Pre-train an encoder on a source graph, freeze it, and tune a prompt and a head.

    >>> import graphdoor as gd
    >>> victim = gd.PromptTuning(model="gcn", rounds=2, pretrain_steps=5)
    >>> graph = victim.split(gd.synthetic(nodes=300, classes=3), seed=0)
    >>> victim.fit(graph, seed=0).prompt.shape
    (10, 100)
    """

    name: ClassVar[str] = "prompt-tuning"

    def fit(
        self,
        graph: Any,
        seed: int,
        *,
        start: Model | None = None,
        tamper: Tamper | Sequence[Tamper] | None = None,
        **unsupported: Any,
    ) -> "PromptModel":
        """Tune a new prompt and head, or a copy of those of the model `start`.

        `tamper` is what an attacker does to some training inputs; several need different hosts.
        """
        from graphdoor.victims.prompts.tuning import Tuning

        graph = self._training_graph(graph, seed, unsupported)
        start = self.untuned(graph, seed) if start is None else self._checked_start(start, graph)
        graph = start.layout.applied_to(graph)
        arrays = {name: array.copy() for name, array in start.stored_arrays().items()}
        fitted = self.with_fitted_defenses(graph, seed)
        model = fitted.model_from(arrays, seed, Layout.of(graph))
        tampers = [tamper] if isinstance(tamper, Tamper) else list(tamper or ())
        with single_threaded():
            graph = fitted.defended(graph, seed, training=True)
            tuning = Tuning(model, graph, tampers, stream(seed, "batches"))
            for _ in steps("prompt tuning", self.rounds):
                tuning.round()
        return model

    def untuned(self, graph: Any, seed: int) -> "PromptModel":
        """Return the pre-trained encoder with a random prompt and head."""
        from graphdoor.graph.projection import fit_projection
        from graphdoor.victims.prompts.graphcl import pretrained_encoder, supplied_encoder

        graph, rng = as_graph(graph), stream(checked_seed(seed), "initialisation")
        arrays = self._random_head_and_prompt(graph.num_classes, rng)
        encoder_seed = seed if self.encoder_seed is None else self.encoder_seed
        with single_threaded(with_torch=True):
            encoder = (
                supplied_encoder(self)
                if self.encoder
                else pretrained_encoder(self.source_graph or graph, self, encoder_seed)
            )
        arrays |= {f"encoder.{name}": array for name, array in encoder.items()}
        arrays["projection"] = fit_projection(graph, self.dimensions)
        return self.model_from(arrays, seed, Layout.of(graph))

    @cached_property
    def source_graph(self) -> Graph | None:
        return None if self.source is None else as_graph(self.source)

    def shortened(self) -> Self:
        return self.replace(sample=1500, pretrain_steps=self.pretrain_steps // 8)

    def source_names(self) -> list[str]:
        return [self.source] if isinstance(self.source, str) else []

    def with_sources(self, graphs: Mapping[str, Graph]) -> Self:
        return self.replace(source=graphs[self.source]) if self.source_names() else self

    def check(self, graph: Graph) -> None:
        from graphdoor.victims.prompts.graphcl import supplied_encoder

        super().check(graph)
        is_given, is_random = self.encoder is not None, self.pretrain_steps == 0
        if self.source is not None and (is_given or is_random):
            raise GraphdoorError("This encoder is not pre-trained; drop the source.")
        self._refuse_unused(PRETRAINING, when=is_given or is_random, because="without pre-training")
        self._refuse_unused("orthogonal", when=is_given, because="with a given encoder")
        self._refuse_unused(
            "pretrain_steps", when=is_given and not is_random, because="with a given encoder"
        )
        is_module = not self.has_built_in_model
        self._refuse_unused("orthogonal", when=is_module, because="with your own module")
        _ = supplied_encoder(self) if self.encoder else self.source_graph

    def describe(self) -> dict[str, Any]:
        source = self.source_graph
        hashes = {"encoder_hash": digest(self.encoder.read_bytes())} if self.encoder else {}
        return super().describe() | {"source_hash": source.digest if source else None} | hashes

    def model_from(self, arrays: Named, seed: int, layout: Layout) -> "PromptModel":
        from graphdoor.victims.prompts.model import PromptModel

        return PromptModel(self, arrays, seed, layout)

    def expected_shapes(self, arrays: Named, layout: Layout) -> dict[str, tuple[int, ...]]:
        rng, size = stream(0, "shapes"), self.dimensions
        expected = self._random_head_and_prompt(len(layout.classes) or arrays["bias"].size, rng)
        encoder = self.architecture.initial_weights((size,) * 3, rng)
        expected |= {f"encoder.{name}": array for name, array in encoder.items()}
        inputs = len(layout.columns.names if layout.columns else arrays["projection"])
        # A prompt with undeclared rows must open, so that a scan can report it.
        return shapes(expected) | {
            "projection": (inputs, size),
            "prompt": (len(arrays["prompt"]), size),
        }

    def _random_head_and_prompt(self, classes: int, rng: np.random.Generator) -> Named:
        from graphdoor.models.backbones import linear_weights

        size = self.dimensions
        arrays = linear_weights(["matrix", "bias"], size, classes, rng)
        arrays |= {"mean": np.zeros(size, np.float32), "scale": np.ones(size, np.float32)}
        arrays["prompt"] = random_tokens(self.prompt_rows, size, rng)
        if self.prompt != "all-in-one":
            arrays["prompt"] *= GPF_START
        return arrays

    def _checked_start(self, start: Model, graph: Graph) -> Model:
        expect(start, Model, "start", "give a model that fit returned")
        kinds = [
            victim.model_dump(include={"model", "prompt"}) for victim in (start.pipeline, self)
        ]
        wanted = shapes(self._random_head_and_prompt(graph.num_classes, stream(0, "shapes")))
        if kinds[0] != kinds[1] or not wanted.items() <= shapes(start.stored_arrays()).items():
            raise GraphdoorError(
                "The start has another backbone, prompt size or number of classes; give a model of "
                "this pipeline and this kind of graph."
            )
        return start


def random_tokens(count: int, size: int, rng: np.random.Generator) -> Floats:
    """Draw Kaiming-uniform tokens, as All-in-One starts from."""
    bound = (6 / size) ** 0.5
    return rng.uniform(-bound, bound, (count, size)).astype(np.float32)
