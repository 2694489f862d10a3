"""Both paths agree with plain PyG, in output and in gradient."""

import numpy as np
import plain
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from plain import assert_close, awkward_graphs
from scipy.sparse import csr_array, diags_array, random_array

from graphdoor.graph.egos import ego_networks
from graphdoor.graph.prompted import Tokens, attach
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.pointwise import Adam, Dropout, cross_entropy_gradient
from graphdoor.models.architecture import architecture
from graphdoor.models.names import CLASSIFIERS

both_paths = pytest.mark.parametrize("tuned", [True, False], ids=["tuned", "general"])
WIDTH = 23  # 16 + 4 + 2 + 1, so that rows are held in pieces of several sizes.


def network_on(model, tuned, adjacency, density, rng):
    """The network on random features, with those features."""
    adjacency = csr_array(adjacency - diags_array(adjacency.diagonal()))
    adjacency.eliminate_zeros()
    features = csr_array(
        random_array((adjacency.shape[0], 12), density=density, dtype="f4", rng=rng)
    )
    network = architecture(model, device="cpu", tuned=tuned).classifier(
        features, Edges.of(adjacency)
    )
    return network, features, plain.edge_index(adjacency)


@both_paths
@pytest.mark.parametrize("model", CLASSIFIERS)
@given(awkward_graphs(), st.sampled_from([0.1, 0.9]), st.sampled_from([0, 0.5]), st.integers(1, 2))
def test_classifier(model, tuned, drawn, density, rate, hidden_layers):
    adjacency, rng = drawn
    network, features, edge_index = network_on(model, tuned, adjacency, density, rng)
    weights = plain.random_weights(model, (12, *[WIDTH] * hidden_layers, 3), rng)
    dropout = Dropout.draw(features.shape[0] * WIDTH * hidden_layers, rate, rng)
    logits, hidden, pullback = network.forward(weights, dropout)

    oracle, x = plain.Layers(model, weights), torch.tensor(features.toarray()).double()
    masks = torch.tensor(
        (dropout.draws >= 256 * rate).reshape(hidden_layers, -1, WIDTH) / (1 - rate)
    )
    expected = oracle(x, edge_index, masks=masks), oracle.hidden(x, edge_index, masks=masks)
    directions = [rng.normal(size=output.shape).astype("f4") for output in (logits, hidden)]
    torch.autograd.backward(expected, [torch.tensor(d).double() for d in directions])
    assert_close(logits, expected[0])
    assert_close(hidden, expected[1])
    gradients = pullback(*directions)
    for name, gradient in oracle.gradients().items():
        assert_close(gradients[name], gradient)


@both_paths
@pytest.mark.parametrize("model", CLASSIFIERS)
@given(awkward_graphs(), st.booleans(), st.integers(1, 2))
def test_gradients_for_perturbed_features(model, tuned, drawn, logits, hidden_layers):
    adjacency, rng = drawn
    network, features, edge_index = network_on(model, tuned, adjacency, 0.2, rng)
    weights = plain.random_weights(model, (12, *[WIDTH] * hidden_layers, 3), rng)
    added = csr_array(random_array(features.shape, density=0.3, dtype="f4", rng=rng))
    change = torch.tensor(added.data, requires_grad=True)
    output = network.perturbed(weights, Edges.of(added), logits=logits)(change)

    x, oracle = torch.tensor((features + added).toarray()).double(), plain.Layers(model, weights)
    expected = (oracle if logits else oracle.hidden)(x.requires_grad_(), edge_index)
    direction = torch.tensor(rng.normal(size=output.shape))
    expected.backward(direction)
    output.backward(direction.float())
    assert_close(output.detach(), expected)
    assert_close(change.grad, x.grad[added.nonzero()])


def check_encoder(model, tuned, adjacency, features, token_sets, centres, size, rng):
    width = features.shape[1]
    weights = plain.random_weights(model, (width,) * 3, rng)
    egos = ego_networks(Edges.of(adjacency), centres, 2, size)
    chosen = rng.permutation(len(centres))[:4]
    network = architecture(model, device="cpu", tuned=tuned).encoder()
    batch = attach(egos, chosen, features, Tokens(token_sets), self_loops=network.self_loops)

    oracle = plain.Layers(model, weights)
    leaves = [torch.tensor(tokens).double().requires_grad_() for tokens in token_sets]
    members = np.split(egos.nodes, egos.starts[1:-1])
    expected = torch.stack(
        [plain.embed(oracle, adjacency, features, members[ego], leaves) for ego in chosen]
    )
    direction = rng.normal(size=expected.shape).astype("f4")
    expected.backward(torch.tensor(direction).double())

    embeddings, pullback = network.frozen(weights, features)(batch)
    assert_close(embeddings, expected)
    if len(batch.tokens):
        assert_close(pullback(direction), torch.cat([leaf.grad for leaf in leaves]))
    embeddings, pullback = network.trainable(weights, features, batch)
    assert_close(embeddings, expected)
    gradients = pullback(direction)
    for name, gradient in oracle.gradients().items():
        assert_close(gradients[name], gradient)


@both_paths
@pytest.mark.parametrize("model", ["gt", "gcn", "gat"])
@given(awkward_graphs(), st.sampled_from([(0,), (1,), (10,), (1, 1), (3, 5)]), st.integers(1, 40))
def test_encoder(model, tuned, drawn, counts, size):
    adjacency, rng = drawn
    # At this scale a good share of the dot products falls on either side of both thresholds.
    features = rng.normal(size=(adjacency.shape[0], WIDTH)).astype("f4")
    token_sets = [rng.normal(0, 0.7, (count, WIDTH)).astype("f4") for count in counts]
    centres = np.unique([0, 1, len(features) // 2, len(features) - 1])
    check_encoder(model, tuned, adjacency, features, token_sets, centres, size, rng)


@pytest.mark.parametrize("model", ["gt", "gcn", "gat"])
def test_encoder_on_cora(model, real):
    cora, rng = real("cora"), np.random.default_rng(0)
    features = cora.features @ rng.normal(0, 0.1, (cora.num_features, 100)).astype("f4")
    token_sets = list(rng.normal(0, 0.3, (2, 10, 100)).astype("f4"))
    centres = np.array([0, 5, 77, cora.degrees.argmax()])
    check_encoder(model, True, cora.adjacency, features, token_sets, centres, 300, rng)


def test_loss_and_optimiser_follow_pytorch():
    rng = np.random.default_rng(0)
    logits, labels = rng.normal(0, 3, (6, 4)).astype("f4"), rng.integers(4, size=6)
    importance = np.array([0, 1, 0.5, 2, 1, 1], "f4")
    theirs = torch.tensor(logits, requires_grad=True)
    ours, reference = (
        Adam({"x": logits}, 0.1, 0.01),
        torch.optim.Adam([theirs], 0.1, weight_decay=0.01),
    )
    for _ in range(20):
        ours.step({"x": cross_entropy_gradient(logits, labels, importance)})
        reference.zero_grad()
        losses = torch.nn.functional.cross_entropy(theirs, torch.tensor(labels), reduction="none")
        (losses @ torch.tensor(importance)).backward()
        reference.step()
    assert_close(logits, theirs)


def test_kernels_refuse_arrays_of_the_wrong_shape():
    edges, ones = Edges.of(csr_array(np.eye(3))), np.ones(3, "f4")
    with pytest.raises(ValueError, match="shape"):
        edges.aggregate(ones, np.ones((2, 4), "f4"))
    with pytest.raises(ValueError, match="shape"):
        edges.dots(np.ones((3, 4), "f4"), np.ones((3, 5), "f4"))
    with pytest.raises(TypeError, match="float32"):
        edges.aggregate(ones, np.ones((3, 4)))
