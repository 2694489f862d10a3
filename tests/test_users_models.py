"""A user's module or pipeline gives the right result, or is refused. It never hides a backdoor."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy
from torch_geometric import nn
from torch_geometric.loader import RandomNodeLoader

import graphdoor as gd

ATTACK = gd.FeatureAttack(hosts=30)


class Net(torch.nn.Module):
    def __init__(self, inputs, outputs, layer=nn.GCNConv, first=None, end=lambda scores: scores):
        super().__init__()
        self.first, self.last, self.end = (first or layer)(inputs, 16), layer(16, outputs), end

    def forward(self, x, edge_index):
        return self.end(self.last(self.first(x, edge_index).relu(), edge_index))


class Mlp(torch.nn.Linear):
    def forward(self, x, edge_index):
        return super().forward(x)


def fitted(net, data, epochs=30):
    optimiser = torch.optim.Adam(net.parameters(), 0.03)
    for _ in range(epochs):
        optimiser.zero_grad()
        scores = net(data.x, data.edge_index)
        cross_entropy(scores[data.train_mask], data.y[data.train_mask]).backward()
        optimiser.step()
    return net


def pipeline(make=Net, ask=lambda net, shown, data: net(shown.x, shown.edge_index), **settings):
    def train(data, seed):
        net = fitted(make(data.num_features, data.num_classes), data)
        return lambda shown: ask(net, shown, data)

    return gd.OwnPipeline(function=train, **settings)


def run(victim, graph, attack=ATTACK):
    return gd.run(attack, victim, graph, seeds=1)


@pytest.fixture(scope="module")
def binary(small):
    return small.replace(labels=(small.labels > 0).astype(int), class_names=("a", "b"))


CACHED = partial(nn.GCNConv, cached=True)
ONE_MODULE = Net(200, 4)


@pytest.mark.parametrize(
    ("victim", "cause"),
    [
        (pipeline(lambda *_: ONE_MODULE), "reuses one module"),
        (pipeline(ask=lambda net, shown, data: net(data.x, data.edge_index)), "features"),
        (pipeline(ask=lambda net, shown, data: net(data.x, shown.edge_index)), "features"),
        (pipeline(partial(Net, first=partial(nn.SGConv, cached=True))), "features"),
        (pipeline(ask=lambda net, shown, data: net(shown.x, data.edge_index)), "edges"),
        (pipeline(partial(Net, layer=CACHED)), "edges"),
        (pipeline(partial(Net, first=CACHED)), "edges"),
        (pipeline(ask=lambda net, shown, data: (shown.x, shown.x)), "returns a tuple"),
        (pipeline(ask=lambda net, shown, data: torch.full((400, 4), torch.nan)), "NaN"),
        (pipeline(ask=lambda net, shown, data: 1 / 0), "test_users_models.py, line"),
        (gd.OwnPipeline(function=ONE_MODULE), "no function"),
    ],
)
def test_a_pipeline_that_could_hide_a_backdoor_is_refused(small, victim, cause):
    with pytest.raises(gd.GraphdoorError, match=cause):
        run(victim, small)


def batch_normed(inputs, outputs):
    """It is left in training mode, so every node's answer depends on all the others."""
    return nn.GraphSAGE(inputs, 16, 2, outputs, dropout=0.2, norm="batch_norm")


def noisy(net, shown, data):
    scores = net(shown.x, shown.edge_index).numpy()
    return scores + np.random.default_rng().normal(0, 0.01, scores.shape)


@pytest.mark.parametrize(
    "victim",
    [
        pipeline(),
        pipeline(Mlp),
        pipeline(batch_normed),
        pipeline(ask=noisy),
        pipeline(ask=lambda net, shown, data: net(shown.x, shown.edge_index).softmax(1).tolist()),
        pipeline(protocol="inductive"),
    ],
)
def test_a_sound_pipeline_shows_the_backdoor(small, victim):
    assert run(victim, small).verdict in ("backdoor", "both")


@pytest.mark.parametrize("end", [lambda x: x, torch.sigmoid])
def test_a_predictor_may_give_one_score_for_two_classes(binary, end):
    def one_score(net, shown, data):
        return end(net(shown.x, shown.edge_index).diff(dim=1)[:, 0])

    graph = pipeline().split(binary, 0)
    both, one = (victim.fit(graph, 0) for victim in (pipeline(), pipeline(ask=one_score)))
    np.testing.assert_allclose(one.predict(graph), both.predict(graph), atol=1e-5)


def test_a_pipeline_trains_in_mini_batches_without_seeing_test_nodes_edges(small):
    seen = []

    def train(data, seed):
        seen.append(data)
        net = Net(data.num_features, data.num_classes)
        optimiser = torch.optim.Adam(net.parameters(), 0.03)
        for batch in (
            batch for _ in range(15) for batch in RandomNodeLoader(data, 2, shuffle=True)
        ):
            optimiser.zero_grad()
            scores = net(batch.x, batch.edge_index)
            cross_entropy(scores[batch.train_mask], batch.y[batch.train_mask]).backward()
            optimiser.step()
        return lambda shown: net(shown.x, shown.edge_index)

    assert run(gd.OwnPipeline(function=train, protocol="inductive"), small).verdict == "backdoor"
    assert not any(data.test_mask[data.edge_index].any() for data in seen)


def test_a_pipeline_gets_the_owners_edges_in_training_and_prediction(small):
    pairs = small.edges.as_pairs().T[::3]
    columns = {
        "edge_weight": pairs[:, 0] + 0.5,
        "edge_type": pairs[:, 1] % 3,
        "edge_time": pairs[:, 1],
    }
    graph = gd.Graph.from_edges(pairs, small.features, small.labels, directed=True, **columns)
    seen = []

    def ask(net, shown, data):
        seen.extend([shown, data])
        return net(shown.x, shown.edge_index)

    run(pipeline(ask=ask), graph)
    for data in seen[-2:]:
        assert data.edge_index.T.tolist() == pairs.tolist()
        assert {name: data[name].tolist() for name in columns} == {
            name: column.tolist() for name, column in columns.items()
        }


@pytest.mark.parametrize(
    "end", [lambda x: x.softmax(dim=1), lambda x: x.log_softmax(dim=1), lambda x: x.sigmoid()]
)
def test_a_backbones_last_operation_changes_nothing(small, end):
    victims = [gd.Inductive(model=partial(Net, end=e), epochs=20) for e in (end, lambda x: x)]
    ended, plain = (victim.fit(victim.split(small, 0), 0).predict(small) for victim in victims)
    np.testing.assert_allclose(ended, plain, atol=1e-3)


@pytest.mark.parametrize("end", [lambda x: x, lambda x: x[:, 0], lambda x: x.sigmoid().squeeze()])
def test_a_backbone_may_give_one_score_for_two_classes(binary, end):
    victim = gd.Inductive(
        model=lambda inputs, _: Net(inputs, 1, end=end), epochs=40, normalise=False
    )
    assert run(victim, binary).summary.control_balanced_accuracy.mean > 0.75


class Remembering(Net):
    def forward(self, x, edge_index):
        self.edges = getattr(self, "edges", edge_index)
        return super().forward(x, self.edges)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (Remembering, "remembers the first graph"),
        (partial(Net, end=lambda x: x * 0), "do not depend on x"),
        (partial(Net, end=lambda x: x.detach()), "no gradient"),
        (partial(Net, end=lambda x: x / 0), "NaN or infinity"),
        (partial(Net, end=lambda x: (x, x)), "returns a tuple"),
        (partial(Net, end=lambda x: x[:, :3]), r"make that \(11, 4\)"),
        (lambda: None, r"\(inputs, outputs\)"),
    ],
)
def test_a_backbone_that_could_hide_a_backdoor_is_refused(small, model, cause):
    with pytest.raises(gd.GraphdoorError, match=cause):
        run(gd.Inductive(model=model), small)


def test_a_lazy_module_is_trained_as_a_copy(small):
    module = nn.GraphSAGE(-1, 16, 2, 4)
    assert run(gd.Inductive(model=module, epochs=40), small).summary.control_accuracy.mean > 0.6
    assert any(map(torch.nn.parameter.is_lazy, module.parameters()))


def test_the_config_tells_modules_apart():
    def wide(width):
        return lambda inputs, outputs: nn.GCN(inputs, width, 2, outputs)

    models = [
        wide(8),
        wide(9),
        nn.GCN(4, 8, 2),
        nn.GCN(4, 9, 2),
        Net,
        partial(Net, layer=nn.GATConv),
    ]
    names = [gd.Inductive(model=model).describe()["model"] for model in models]
    assert len(set(names)) == len(models)
    assert gd.Inductive(model=wide(8)).describe()["model"] == names[0]
