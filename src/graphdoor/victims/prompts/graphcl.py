"""GraphCL pre-training (You et al. 2020) on ego networks: Eq. 2 of Krait's paper."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from graphdoor.base.arrays import Floats, Named
from graphdoor.base.cache import cached
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.progress import steps
from graphdoor.base.streams import stream
from graphdoor.base.tensors import read_tensors
from graphdoor.graph.egos import Egos, ego_networks
from graphdoor.graph.graph import Graph
from graphdoor.graph.projection import fit_projection
from graphdoor.graph.prompted import Tokens, attach
from graphdoor.kernels.pointwise import Adam
from graphdoor.models.autograd import OUTPUT, WIDTHS, Tensors, differentiate, trainable
from graphdoor.models.backbones import linear_weights
from graphdoor.victims.prompts.settings import PromptSettings

if TYPE_CHECKING:
    from torch import Tensor

TEMPERATURE = 0.1
WEIGHT_DECAY = 1e-4
DROPPED = 0.2
"""The share of nodes that one view loses, and of edges that the other does."""
DEPENDS_ON = (
    *("model", "dimensions", "ego_size", "orthogonal", "device", "tuned"),
    *("pretrain_steps", "pretrain_batch_size", "pretrain_hops", "pretrain_lr"),
)


def pretrained_encoder(source: Graph, settings: PromptSettings, seed: int) -> Named:
    """Return an encoder's weights after pre-training on `source`, whose labels play no part."""
    relevant = {name: getattr(settings, name) for name in DEPENDS_ON}
    key = source.structure_digest, source.feature_digest, relevant, seed
    # Training sees only the settings in the key, so none can be forgotten there.
    train = partial(_pretrain, source, settings.model_construct(**relevant), seed)
    return cached("encoder", key, train) if settings.has_built_in_model else train()


def supplied_encoder(settings: PromptSettings) -> Named:
    """Read the encoder's weights from the user's safetensors file."""
    assert settings.encoder is not None
    architecture, size = settings.architecture, settings.dimensions
    supplied = architecture.from_state(read_tensors(settings.encoder)[0])
    weights = architecture.initial_weights((size,) * 3, stream(0, "encoder"))
    for name in weights.keys() - {WIDTHS, OUTPUT}:
        if name not in supplied or supplied[name].shape != weights[name].shape:
            raise GraphdoorError(
                f"{settings.encoder} has no {name} of shape {weights[name].shape}; set the model "
                "and the dimensions to match it."
            )
        weights[name][...] = supplied[name]
    return weights


def contrastive_loss(view: "Tensor", other_view: "Tensor") -> "Tensor":
    """Return the mean of Eq. 2: each row should resemble only its own row in the other view."""
    from torch.nn.functional import normalize

    similarity = normalize(view) @ normalize(other_view).T / TEMPERATURE
    matching = similarity.diagonal().clone()
    negatives = similarity.fill_diagonal_(-np.inf).logsumexp(dim=1)
    return (negatives - matching).mean()


def _pretrain(source: Graph, settings: PromptSettings, seed: int) -> Named:
    size, architecture = settings.dimensions, settings.architecture
    init_rng, rng = stream(seed, "encoder"), stream(seed, "views")
    weights = architecture.initial_weights((size,) * 3, init_rng, orthogonal=settings.orthogonal)
    network = architecture.encoder()
    head = linear_weights(["inner", "inner_bias", "outer", "outer_bias"], size, size, init_rng)
    optimiser = Adam(trainable(weights) | head, settings.pretrain_lr, WEIGHT_DECAY)
    features: Floats = source.scaled_features @ fit_projection(source, size)
    no_tokens = Tokens([features[:0]])
    batch_size = min(settings.pretrain_batch_size, source.num_nodes)
    for _ in steps("pre-training", settings.pretrain_steps):
        centres = np.tile(rng.choice(source.num_nodes, batch_size, replace=False), 2)
        twins = ego_networks(source.edges, centres, settings.pretrain_hops, settings.ego_size)
        views, all_egos = _augment(twins, rng), np.arange(len(twins))
        batch = attach(views, all_egos, features, no_tokens, self_loops=network.self_loops)
        embeddings, pull_encoder = network.trainable(weights, features, batch)
        loss, pull_loss = differentiate(_loss, head | {"embeddings": embeddings}, settings.device)
        gradients = pull_loss(np.ones_like(loss))
        optimiser.step(gradients | pull_encoder(gradients["embeddings"]))
    return weights


def _augment(twins: Egos, rng: np.random.Generator) -> Egos:
    """Drop nodes other than centres in the first half of `twins`, and edges in the second."""
    rows = rng.random(len(twins.nodes)) >= DROPPED
    edges = rng.random(len(twins.edges.sources)) >= DROPPED
    rows[twins.starts[:-1]] = rows[len(rows) // 2 :] = edges[: len(edges) // 2] = True
    return twins.thinned(rows, edges)


def _loss(tensors: Tensors) -> "Tensor":
    inner = (tensors["embeddings"] @ tensors["inner"] + tensors["inner_bias"]).relu()
    return contrastive_loss(*(inner @ tensors["outer"] + tensors["outer_bias"]).chunk(2))
