"""Both paths agree with plain PyG, in output and in gradient."""

import numpy as np
import plain
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from plain import assert_close, awkward_graphs
from scipy.sparse import csr_array, random_array

import graphdoor as gd
from graphdoor.graph.egos import ego_networks
from graphdoor.graph.prompted import Tokens, attach
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.pointwise import Adam, Dropout, cross_entropy_gradient
from graphdoor.models.architecture import architecture

both_paths = pytest.mark.parametrize("tuned", [True, False], ids=["tuned", "general"])
WIDTH = 23  # 16 + 4 + 2 + 1, so that rows are held in pieces of several sizes.


def graph_of(adjacency, density, rng):
    """Built directly, which keeps the self-loops that `from_edges` would drop."""
    size = adjacency.shape[0]
    features = csr_array(random_array((size, 12), density=density, dtype="f4", rng=rng))
    return gd.Graph(adjacency, features, np.zeros(size, int), ("a",), np.arange(size))


@both_paths
@pytest.mark.parametrize("model", ["gcn", "gat", "sage"])
@given(awkward_graphs(), st.sampled_from([0.1, 0.9]), st.sampled_from([0, 0.5]))
def test_classifier(model, tuned, drawn, density, rate):
    adjacency, rng = drawn
    graph = graph_of(adjacency, density, rng)
    weights = plain.random_weights(model, (12, WIDTH, 3), rng)
    dropout = Dropout.draw(graph.num_nodes * WIDTH, rate, rng)
    network = architecture(model, device="cpu", tuned=tuned).classifier(graph)
    logits, pullback = network.logits(weights, dropout)

    oracle, x = plain.TwoLayers(model, weights), torch.tensor(graph.features.toarray()).double()
    mask = torch.tensor((dropout.draws >= 256 * rate).reshape(-1, WIDTH) / (1 - rate))
    expected = oracle(x, plain.edge_index(adjacency), mask)
    direction = rng.normal(size=logits.shape).astype("f4")
    expected.backward(torch.tensor(direction).double())
    assert_close(logits, expected)
    gradients = pullback(direction)
    for name, gradient in oracle.gradients().items():
        assert_close(gradients[name], gradient)


@both_paths
@pytest.mark.parametrize("model", ["gcn", "gat", "sage"])
@given(awkward_graphs())
def test_perturbed_hidden_layer(model, tuned, drawn):
    adjacency, rng = drawn
    graph = graph_of(adjacency, 0.2, rng)
    weights = plain.random_weights(model, (12, WIDTH, 3), rng)
    added = csr_array(random_array(graph.features.shape, density=0.3, dtype="f4", rng=rng))
    network = architecture(model, device="cpu", tuned=tuned).classifier(graph)
    hidden, pullback = network.perturbed(weights, Edges.of(added))(added.data)

    x = torch.tensor((graph.features + added).toarray()).double().requires_grad_()
    expected = plain.TwoLayers(model, weights).hidden(x, plain.edge_index(adjacency))
    direction = rng.normal(size=hidden.shape).astype("f4")
    expected.backward(torch.tensor(direction).double())
    assert_close(hidden, expected)
    assert_close(pullback(direction), x.grad[added.nonzero()])


def check_encoder(model, tuned, adjacency, features, token_sets, centres, size, rng):
    width = features.shape[1]
    weights = plain.random_weights(model, (width,) * 3, rng)
    egos = ego_networks(Edges.of(adjacency), centres, 2, size)
    chosen = rng.permutation(len(centres))[:4]
    network = architecture(model, device="cpu", tuned=tuned).encoder()
    batch = attach(egos, chosen, features, Tokens(token_sets), self_loops=network.self_loops)

    oracle = plain.TwoLayers(model, weights)
    leaves = [torch.tensor(tokens).double().requires_grad_() for tokens in token_sets]
    members = np.split(egos.nodes, egos.starts[1:-1])
    expected = torch.stack(
        [plain.embed(oracle, adjacency, features, members[at], leaves) for at in chosen]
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
