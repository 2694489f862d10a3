"""What every defence is."""

from typing import TypeVar

from graphdoor.base.errors import GraphdoorError
from graphdoor.victims.base import Pipeline, WithBackbone
from graphdoor.victims.hooks import Hooks
from graphdoor.victims.prompt_tuning import PromptTuning
from graphdoor.victims.semi_supervised import SemiSupervised

Victim = TypeVar("Victim", bound=Pipeline)
ON_GRAPHS = {"on_training_graph", "on_graph"}
IN_LAYERS = {"edge_factors", "hidden_noise"}
ON_PROMPTS = {"refuses", "on_subgraphs", "on_embeddings"}
IN_EPOCHS = {"on_edges", "distrusts", "hidden_noise"}


class Defense(Hooks):
    """Takes a pipeline and returns a pipeline, so defences compose.

    >>> import graphdoor as gd
    >>> victim = gd.NoisyEmbeddings(noise=0.2)(gd.GNNSVD()(gd.PromptTuning()))
    >>> [defense.name for defense in victim.defenses]
    ['gnn-svd', 'noisy-emb']
    """

    def __call__(self, pipeline: Victim) -> Victim:
        if reason := self.objection(pipeline):
            raise GraphdoorError(f"{self.name} {reason}")
        return pipeline.replace(defenses=(*pipeline.defenses, self))

    def objection(self, pipeline: Pipeline) -> str | None:
        """Why it cannot defend this pipeline, if it cannot."""
        used = set(filter(self.uses, ON_GRAPHS | IN_LAYERS | ON_PROMPTS | IN_EPOCHS))
        offered = ON_GRAPHS | {"edge_factors"} if isinstance(pipeline, WithBackbone) else ON_GRAPHS
        offered = offered | (ON_PROMPTS if isinstance(pipeline, PromptTuning) else set())
        offered |= IN_EPOCHS if isinstance(pipeline, SemiSupervised) else set()
        if used & IN_LAYERS and not (isinstance(pipeline, WithBackbone) and pipeline.is_tuned):
            return "acts inside the compiled layers; use a built-in model, tuned, on the CPU."
        if not used:
            return "defines no hook; define on_graph, or another of graphdoor.Defense's."
        if used & offered:
            return None
        if used <= ON_PROMPTS:
            return (
                f"acts on prompted ego networks, which {pipeline.name} training does not have; "
                "use it with prompt tuning."
            )
        return (
            f"changes the epochs of a classifier on the whole graph, which {pipeline.name} "
            "training does not offer; use it with semi-supervised training."
        )
