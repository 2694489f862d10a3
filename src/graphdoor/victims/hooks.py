"""The places where a defence can act, and what it is given there."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import PrivateAttr

from graphdoor.base.arrays import Floats, Ints, Mask, Named
from graphdoor.base.settings import Method
from graphdoor.graph.graph import Graph, Sparse
from graphdoor.kernels.edges import Edges
from graphdoor.victims.capabilities import Capability
from graphdoor.victims.subgraphs import Subgraphs

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module


class TrainingStep(NamedTuple):
    """One full-batch epoch, as an extra loss sees it. Autograd works through all three parts."""

    logits: "Tensor"
    """The logits, with one row for each node."""
    hidden: "Tensor"
    """The last hidden layer. For the user's own module, the logits again."""
    model: "Module"
    """The model, for a loss on its `parameters()` or on its output for other inputs."""
    graph: Graph
    """The training graph, after any defence."""
    epoch: int
    """The epoch's number, which counts from 0 in pre-training and again in fine-tuning."""


Loss = Callable[[TrainingStep], "Tensor"]

HOOKS: dict[str, tuple[Capability, ...]] = {
    "on_training_graph": (),
    "on_graph": (),
    "on_predictions": (),
    "on_edges": (Capability.EXTRA_LOSS,),
    "extra_loss": (Capability.EXTRA_LOSS,),
    "distrusts": (Capability.EXTRA_LOSS,),
    "hidden_noise": (Capability.EXTRA_LOSS, Capability.COMPILED_LAYERS),
    "edge_factors": (Capability.COMPILED_LAYERS,),
    "refuses": (Capability.PROMPT_TOKENS,),
    "on_subgraphs": (Capability.PROMPT_TOKENS,),
    "on_embeddings": (Capability.PROMPT_TOKENS,),
}
"""What each hook requires of the victim."""


class Hooks(Method):
    """The hooks of a defence. Unless one says otherwise, it runs in training and in prediction."""

    method_kind: ClassVar[str] = "defense"
    _memory: Named = PrivateAttr(default_factory=dict)

    @property
    def memory(self) -> Named:
        """The arrays that `learn` returned for the model's training graph."""
        return self._memory

    @property
    def votes_needed(self) -> int:
        """How many predictions to take a majority of."""
        return 1

    def with_memory(self, memory: Named) -> Self:
        """Return a copy that holds these arrays as its `memory`."""
        copy = self.model_copy()
        copy._memory = memory
        return copy

    def uses(self, hook: str) -> bool:
        """Whether this defence overrides the hook with this name."""
        return getattr(type(self), hook) is not getattr(Hooks, hook)

    def learn(self, graph: Graph, rng: np.random.Generator) -> Named:
        """Study the training graph. The arrays that it returns stay with the model, as `memory`."""
        return {}

    def on_training_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        """Change the graph for training only. It runs before `on_graph`."""
        return graph

    def on_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        """Change every graph that the model gets. Keep all of its rows and columns."""
        return graph

    def on_predictions(
        self, probabilities: Floats, graph: Graph, nodes: Ints, predict: Callable[[Graph], Floats]
    ) -> Floats:
        """Change the class probabilities of `nodes`, which are rows of the `graph` as it arrived.

        `predict` gives their probabilities on any version of that graph, without this defence.
        """
        return probabilities

    def extra_loss(self, step: TrainingStep) -> "Tensor | None":
        """Return a PyTorch loss to add to the cross-entropy of a full-batch epoch, if any."""
        return None

    def distrusts(self, graph: Graph, rng: np.random.Generator) -> Ints:
        """Return the training nodes to unlearn: full-batch training makes their labels unlikely."""
        return np.empty(0, int)

    def on_edges(self, edges: Edges, rng: np.random.Generator) -> Edges:
        """Choose the edges for one full-batch epoch, or for one vote."""
        return edges

    def hidden_noise(self, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
        """Return what a full-batch epoch adds to the first hidden layer."""
        return np.zeros(shape, np.float32)

    def edge_factors(self, edges: Edges, x: "Floats | Sparse") -> Floats:
        """Return a factor for each edge's weight in a built-in layer, whose input is `x`."""
        return np.ones(len(edges.sources), np.float32)

    def refuses(self, subgraphs: Subgraphs) -> Mask:
        """Mark the training inputs that prompt tuning is to leave out."""
        return np.zeros(len(subgraphs.starts) - 1, bool)

    def on_subgraphs(self, subgraphs: Subgraphs, rng: np.random.Generator) -> Subgraphs:
        """Change a batch of prompted ego networks.

        Gradients pass through unchanged, so it may rewire edges and add to values, not scale them.
        """
        return subgraphs

    def on_embeddings(self, embeddings: Floats, rng: np.random.Generator) -> Floats:
        """Add to the embeddings of prompted ego networks."""
        return embeddings
