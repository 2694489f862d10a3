"""What every defence is."""

from graphdoor.base.errors import GraphdoorError
from graphdoor.pipelines.base import Pipeline
from graphdoor.pipelines.hooks import Hooks
from graphdoor.pipelines.prompt_tuning import PromptTuning


class Defense(Hooks):
    """Takes a pipeline and returns a pipeline, so defences compose.

    >>> import graphdoor as gd
    >>> victim = gd.NoisyEmbeddings(noise=0.2)(gd.GNNSVD()(gd.PromptTuning()))
    >>> [defense.name for defense in victim.defenses]
    ['gnn-svd', 'noisy-emb']
    """

    def __call__(self, pipeline: Pipeline) -> Pipeline:
        needs_prompt = self.uses("on_subgraphs") or self.uses("on_embeddings")
        if needs_prompt and not isinstance(pipeline, PromptTuning):
            raise GraphdoorError(
                f"{self.name} acts on prompted ego networks, which {pipeline.name} training does "
                "not have; use it with prompt tuning."
            )
        return pipeline.replace(defenses=(*pipeline.defenses, self))
