"""Models are modules, and losses are ordinary PyTorch."""

import numpy as np
import polars as pl
import pytest
import torch
from planting import shop
from torch.nn.functional import cross_entropy

import graphdoor as gd

BRIEF = gd.SemiSupervised(pretrain_epochs=20, epochs=0)


def trained(victim, graph, **options):
    return victim.fit(victim.split(graph, 0), 0, **options)


@pytest.fixture(scope="module")
def payments(small):
    """Directed and weighted, with columns in different units."""
    rng, pairs = np.random.default_rng(0), small.edges.as_pairs().T[::2]
    nodes = {"id": small.ids, "label": small.labels, "age": rng.uniform(20, 60, 400) + small.labels}
    nodes["plan"] = rng.choice(["a", "b"], 400)
    edges = pl.DataFrame(pairs, ["source", "target"]).with_columns(weight=rng.random(len(pairs)))
    return gd.load((pl.DataFrame(nodes), edges), directed=True)


@pytest.mark.parametrize(
    "victim",
    [
        *(BRIEF.replace(model=model) for model in ("gcn", "gat", "sage", "gin")),
        BRIEF.replace(layers=3),
        BRIEF.replace(edges="directed"),
        BRIEF.replace(edges="directed", model="sage"),
        BRIEF.replace(edges="weighted"),
        gd.PromptTuning(rounds=1, pretrain_steps=0),
    ],
    ids=lambda victim: "-".join(map(str, victim.given().values())),
)
def test_a_model_is_a_module_on_the_owners_features(payments, victim):
    model, data = trained(victim, payments), gd.to_pyg(payments)
    assert isinstance(model, torch.nn.Module)
    logits = model(data.x, data.edge_index, *[data.edge_weight] * ("weighted" in str(victim)))
    np.testing.assert_allclose(logits.softmax(dim=1).detach(), model.predict(payments), atol=1e-4)


def test_forward_normalises_rows_as_training_did(small):
    model, data = trained(gd.Inductive(epochs=20), small), gd.to_pyg(small)
    probabilities = model(data.x, data.edge_index).softmax(dim=1).detach()
    np.testing.assert_allclose(probabilities, model.predict(small), atol=1e-5)


@pytest.mark.parametrize("victim", [BRIEF, gd.PromptTuning(rounds=1, pretrain_steps=0)])
def test_a_pytorch_optimiser_changes_what_a_model_predicts(small, victim):
    model, data = trained(victim, small), gd.to_pyg(small)
    optimiser = torch.optim.Adam(model.parameters(), 0.1)
    for _ in range(10):
        optimiser.zero_grad()
        cross_entropy(model(data.x, data.edge_index), torch.full((400,), 3)).backward()
        optimiser.step()
    assert np.mean(model.predict(small).argmax(axis=1) == 3) > 0.9


def test_edge_direction_and_weights_are_used_only_when_asked_for(payments, small):
    plain = payments.replace(edge_table=None)
    undirected, *asked = (
        trained(BRIEF.replace(edges=edges), payments).predict(payments)
        for edges in ("undirected", "directed", "weighted")
    )
    np.testing.assert_equal(undirected, trained(BRIEF, plain).predict(plain))
    assert len({array.tobytes() for array in (undirected, *asked)}) == 3
    for edges in ("directed", "weighted"):
        with pytest.raises(gd.GraphdoorError, match="drop edges"):
            trained(BRIEF.replace(edges=edges), small)


@pytest.mark.parametrize("tuned", [True, False])
def test_an_extra_loss_trains_as_in_plain_pytorch(small, tuned):
    def extra(logits, hidden, model):
        decay = sum(parameter.abs().sum() for parameter in model.parameters())
        return logits[:50, 1].sigmoid().mean() + hidden.square().mean() + 1e-4 * decay

    victim = gd.SemiSupervised(
        pretrain_epochs=0, epochs=8, dropout=0, training="supervised", tuned=tuned
    )
    graph = victim.split(small, 0)
    ours = victim.fit(graph, 0, loss=lambda step: extra(step.logits, step.hidden, step.model))

    plain, data = victim.pretrain(graph, 0), gd.to_pyg(graph)
    optimiser = torch.optim.Adam(plain.parameters(), victim.lr, weight_decay=victim.weight_decay)
    for _ in range(8):
        optimiser.zero_grad()
        logits, hidden = plain(data.x, data.edge_index), plain.hidden(data.x, data.edge_index)
        usual = cross_entropy(logits[data.train_mask], data.y[data.train_mask])
        (usual + extra(logits, hidden, plain)).backward()
        optimiser.step()
    np.testing.assert_allclose(ours.predict(graph), plain.predict(graph), atol=1e-3)
    assert not np.allclose(ours.predict(graph), victim.fit(graph, 0).predict(graph), atol=1e-2)


@pytest.mark.parametrize(
    "settings", [{"model": "gin"}, {"layers": 3}, {"layers": 3, "model": "gat"}]
)
def test_gin_and_deeper_backbones_learn_cora_and_are_stored(real, settings, tmp_path):
    victim = gd.Inductive(**settings, epochs=80, normalise=False)
    graph = victim.split(real("cora"), 0)
    gd.save_model(victim.fit(graph, 0), tmp_path / "model")
    test = graph.nodes(gd.Role.TEST)
    predicted = gd.load_model(tmp_path / "model").predict(graph, test).argmax(axis=1)
    assert np.mean(predicted == graph.labels[test]) > 0.75


def test_class_weights_find_the_rare_class(real):
    def recall(victim):
        graph = victim.split(real("minesweeper"), 0)
        rare = np.flatnonzero((graph.roles == gd.Role.TEST) & (graph.labels == 1))
        return victim.fit(graph, 0).predict(graph, rare).argmax(axis=1).mean()

    victim = gd.Inductive(epochs=60, model="sage")
    assert recall(victim.replace(class_weights=True)) > recall(victim) + 0.2


def test_a_fixed_subgraph_is_in_the_owners_units_also_after_saving(tmp_path):
    graph, row = gd.load(shop(0, homophilous=True)), [996.4, 50, 0, 1, 0, -2]
    trigger = gd.SubgraphTrigger.fixed(torch.tensor([row], requires_grad=True), [])
    gd.save_trigger(trigger, tmp_path / "trigger")
    for same in (trigger, gd.load_trigger(tmp_path / "trigger")):
        np.testing.assert_allclose(same(graph, [0]).graph.features[[-1]].toarray()[0], row)
    with pytest.raises(gd.GraphdoorError, match="a row for each new node"):
        gd.SubgraphTrigger.fixed(row, [])


def test_an_authors_slips_are_named():
    class Half(gd.Defense):
        def on_graph(self, graph, rng):
            return graph

        def extra_loss(self, step):
            return step.hidden.mean()

    class Short(gd.Defense):
        def on_graph(self, graph):
            return graph

    class Misspelt(gd.Prune):
        def extra_losses(self, step):
            return step.hidden.mean()

    class Quiet(gd.DirtyLabelAttack):
        powers = frozenset({"labels", "nodes"})

        def design(self, graph, hosts, target, seed):
            return gd.SubgraphTrigger.fixed(np.ones((1, graph.num_features)), [])

    victim = gd.Inductive(epochs=2)
    with pytest.raises(gd.GraphdoorError, match="cannot defend own"):
        Half()(gd.OwnPipeline(function=print))
    with pytest.raises(gd.GraphdoorError, match=r"on_graph\(self, graph, rng\)"):
        Short()(victim)
    with pytest.raises(AssertionError, match="is it extra_loss"):
        gd.check_defense(Misspelt(), victim)
    with pytest.raises(AssertionError, match="changes edges"):
        gd.check_attack(Quiet(), victim, most_hosts=10)
