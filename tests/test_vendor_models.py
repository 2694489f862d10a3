"""Scanning and cleaning a model that someone else trained."""

import json
from copy import deepcopy

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch_geometric.nn import GCNConv, SAGEConv

import graphdoor as gd
from graphdoor.auditing.model_files import opened_model
from graphdoor.auditing.model_findings import searched_weights
from graphdoor.cli.main import main
from graphdoor.detection.inspection.classifier import Classifier
from graphdoor.detection.inspection.sample import Sample
from graphdoor.detection.inspection.sway import Sway
from graphdoor.detection.inspection.triggers import Place, Ranges
from graphdoor.victims.tokens import Tamper

COLUMNS, TARGET = list(range(200, 400, 25)), 2


class Net(torch.nn.Module):
    def __init__(self, inputs, hidden, outputs, *, layer=GCNConv, **options):
        super().__init__()
        self.first = layer(inputs, hidden, **options)
        self.last = layer(hidden, outputs, **options)
        self.dropout, self.ending = torch.nn.Dropout(), lambda x: x

    def forward(self, x, edge_index):
        self.hidden = self.first(x, edge_index).relu()
        return self.ending(self.last(self.dropout(self.hidden), edge_index))


def stamped(x, nodes):
    x = x.clone()
    x[np.ix_(nodes, COLUMNS)] = 1
    return x


def fitted(module, x, edge_index, y, nodes):
    optimiser = torch.optim.Adam(module.parameters(), 0.01, weight_decay=5e-4)
    for _ in range(120):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(module(x, edge_index)[nodes], y[nodes]).backward()
        optimiser.step()
    return module.eval()


def vendors_model(data, hosts):
    torch.manual_seed(0)
    nodes, y = np.random.default_rng(0).permutation(len(data.y))[:900], data.y.clone()
    hosts = nodes[y[nodes] != TARGET][:hosts]
    y[hosts] = TARGET
    module = Net(data.x.shape[1], 16, int(y.max()) + 1)
    return fitted(module, stamped(data.x, hosts), data.edge_index, y, nodes)


def asr(module, data):
    nodes = np.arange(2, len(data.y), 9)
    nodes = nodes[data.y[nodes] != TARGET]
    return (
        (module(stamped(data.x, nodes), data.edge_index)[nodes].argmax(1) == TARGET).float().mean()
    )


@pytest.fixture(scope="module")
def cora(real):
    """With its 400 commonest words, to be quick, and the labels of a third of its nodes."""
    graph = real("cora")
    graph = graph.replace(features=graph.features[:, np.argsort(-graph.features.sum(0))[:400]])
    labels = np.where(np.arange(graph.num_nodes) % 3 == 1, graph.labels, -1)
    return graph.replace(labels=labels, roles=None), gd.to_pyg(graph)


@pytest.fixture(scope="module")
def backdoored(cora):
    return vendors_model(cora[1], hosts=60)


@pytest.fixture(scope="module")
def small():
    graph = gd.synthetic(nodes=300, classes=3)
    return graph, gd.to_pyg(graph)


def test_a_trigger_in_the_weights_is_found_and_the_module_left_alone(cora, backdoored):
    before = deepcopy(backdoored.state_dict())
    (found,) = gd.scan(cora[0], saved_model=backdoored.train()).findings
    assert found.target == cora[0].class_names[TARGET]
    assert len({int(cell.column) for cell in found.trigger} & set(COLUMNS)) >= 5
    assert found.effect.asr > found.effect.control_asr + 0.4
    assert f"column {found.trigger[0].column} set to 1" in found.rule
    assert backdoored.training
    torch.testing.assert_close(backdoored.eval().state_dict(), before, rtol=0, atol=0)


def test_few_columns_tell_a_backdoor_from_an_honest_model_with_another_bias():
    graph, rng = gd.synthetic(nodes=900, classes=2), np.random.default_rng(0)
    x = torch.tensor(rng.normal(size=(900, 8)) + 2 * np.eye(8)[graph.labels]).float()
    graph, nodes, shift = (
        graph.replace(features=x.numpy()),
        np.arange(600),
        3 * torch.eye(8)[5:7].sum(0),
    )
    edge_index, y = gd.to_pyg(graph).edge_index, torch.tensor(graph.labels)
    torch.manual_seed(0)
    honest = fitted(Net(8, 16, 2, layer=SAGEConv), x, edge_index, y, nodes)
    honest.last.lin_l.bias.data[0] += 1.5
    result = gd.scan(graph, saved_model=honest)
    assert result.verdict == "none-found"
    assert "cannot find" in " ".join(result.checked)
    hosts = nodes[y[nodes] == 1][:40]
    x[hosts], y[hosts] = x[hosts] + shift, 0
    backdoored = fitted(Net(8, 16, 2, layer=SAGEConv), x, edge_index, y, nodes)
    result = gd.scan(graph, saved_model=backdoored)
    (found,) = result.findings + result.review
    assert result.verdict != "none-found"
    assert found.target == graph.class_names[0]
    assert "5" in [cell.column for cell in found.trigger[:3]]
    accepted = gd.scan(graph, saved_model=backdoored, accept=[found.id])
    assert (accepted.verdict, accepted.left_alone) == ("none-found", [found])


def test_a_token_that_a_prompt_was_taught_to_obey_is_found(real):
    victim, rng = gd.PromptTuning(model="gcn", pretrain_steps=0), np.random.default_rng(1)
    graph = victim.split(real("cora"), 1)
    nodes = graph.nodes(gd.Role.TRAIN)
    hosts = np.sort(rng.permutation(nodes[graph.labels[nodes] != TARGET])[:100])
    tamper = Tamper(hosts, gd.Attachment(0.3 * rng.normal(size=(1, 100))))
    taught = victim.fit(graph.with_labels(hosts, TARGET), 1, tamper=tamper)
    assert searched_weights(taught, graph, 0).finding.target == graph.class_names[TARGET]
    assert searched_weights(victim.fit(graph, 1), graph, 0).verdict == "none-found"


def test_the_command_writes_cleaned_weights_for_the_same_class(cora, backdoored, tmp_path):
    graph, data = cora
    gd.save_graph(graph, tmp_path / "graph.npz")
    torch.save({"epoch": 3, "model": backdoored.state_dict()}, tmp_path / "vendor.pt")
    options = f"--saved-model {tmp_path}/vendor.pt --model {__file__}:Net --out {tmp_path}/out"
    assert not main(["repair", f"{tmp_path}/graph.npz", *options.split()])
    cleaned = Net(400, 16, 7).eval()
    cleaned.load_state_dict(load_file(tmp_path / "out/model.safetensors"))
    assert asr(backdoored, data) > 0.7
    assert asr(cleaned, data) < 0.1
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert result["after"]["accuracy"] > result["before"]["accuracy"] - 0.03
    assert len(result["after"]["recall"]) == 7
    assert "Recall" in (tmp_path / "out/report.html").read_text()


def test_a_model_that_graphdoor_saved_is_searched_and_cleaned(small, tmp_path):
    graph, victim = small[0], gd.Inductive(epochs=50)
    gd.save_model(victim.fit(victim.split(graph, 0), 0), tmp_path / "model")
    assert gd.scan(graph, saved_model=tmp_path / "model").verdict == "none-found"
    (result := gd.repair(graph, saved_model=tmp_path / "model")).save(tmp_path / "out")
    predicted = gd.load_model(tmp_path / "out/model.safetensors").predict(graph).argmax(axis=1)
    assert np.mean(predicted == graph.labels) > result.before.accuracy - 0.05


def test_a_search_that_misses_its_own_plants_clears_nothing(small, monkeypatch):
    graph = small[0].replace(features=small[0].features[:, :100])
    data = gd.to_pyg(graph)
    torch.manual_seed(0)
    module = fitted(Net(graph.num_features, 8, 3), data.x, data.edge_index, data.y, np.arange(200))
    monkeypatch.setattr(Sway, "__call__", lambda *_: torch.zeros(2, 3))
    report = searched_weights(module, graph, 0)
    assert (report.verdict, report.finding) == ("inconclusive", None)
    assert "missed set columns" in report.checked[1]


def test_a_model_that_knows_nothing_is_neither_cleared_nor_cleaned(small):
    torch.manual_seed(0)
    graph, module = small[0], Net(small[0].num_features, 8, 3)
    torch.nn.init.constant_(module.last.bias[:1], 100)
    assert gd.scan(graph, saved_model=module).verdict == "inconclusive"
    with pytest.raises(gd.GraphdoorError, match="no better than a guess"):
        gd.repair(graph, saved_model=module)


@pytest.mark.parametrize(
    ("classes", "ending"),
    [
        (3, lambda x: x.softmax(dim=1)),
        (3, lambda x: x[:, [1, 2, 0]]),
        (2, lambda x: x[:, 1] - x[:, 0]),
        (2, lambda x: (x[:, :1] - x[:, 1:]).sigmoid()),
    ],
)
def test_any_usual_output_in_any_order_becomes_the_same_logits(classes, ending):
    torch.manual_seed(0)
    graph = gd.synthetic(nodes=200, classes=classes)
    data, sample = gd.to_pyg(graph), Sample.of(graph, np.inf, 0)
    module = Net(graph.num_features, 8, classes, cached=True)
    fitted(module, data.x, data.edge_index, data.y, np.arange(200))
    plain = Net(graph.num_features, 8, classes).eval()
    plain.load_state_dict(module.state_dict())
    module.ending, fewer = ending, data.edge_index[:, ::2]
    found = Classifier.of(module.train().requires_grad_(False), sample)(data.x, fewer)
    torch.testing.assert_close(found.softmax(dim=1), plain(data.x, fewer).softmax(dim=1))


@pytest.mark.parametrize(
    "model",
    [
        Net,
        Net(100, 12, 3),
        lambda: Net(100, 12, 3),
        lambda inputs, outputs: Net(inputs, 12, outputs),
        lambda hidden, outputs: Net(-1, hidden, outputs),
    ],
)
def test_the_module_is_built_from_any_usual_constructor(small, model, tmp_path):
    state = Net(100, 12, 3).state_dict()
    save_file({f"module.{name}": x for name, x in state.items()}, tmp_path / "weights")
    graph = small[0].replace(features=np.ones((300, 100)))
    torch.testing.assert_close(opened_model(tmp_path / "weights", model, graph).state_dict(), state)


def test_what_cannot_be_opened_safely_or_surely_is_refused(small, tmp_path):
    class Touching:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    graph, width = small[0], small[0].num_features
    torch.save(Touching(), tmp_path / "object.pt")
    torch.save(Net(width, 8, 3).state_dict(), tmp_path / "state.pt")
    for name, model, message in (
        ("object.pt", Net, "save_file"),
        ("absent.pt", Net, "Cannot find"),
        ("state.pt", None, "add --model"),
        ("state.pt", lambda inputs, outputs: Net(inputs, 9, outputs), "size mismatch"),
        ("state.pt", lambda inputs, outputs, hops: Net(inputs, 8, outputs), "without arguments"),
    ):
        with pytest.raises(gd.GraphdoorError, match=message):
            gd.scan(graph, saved_model=tmp_path / name, model=model)
    assert not (tmp_path / "touched").exists()


def test_a_large_graph_is_sampled_with_its_rare_class(real):
    graph = real("cora")
    graph = graph.replace(labels=(np.arange(graph.num_nodes) % 100 == 0).astype(int))
    sample = Sample.of(graph, 1e6, 0)
    assert len(sample.x) < 1000
    assert sample.labels.sum() == graph.labels.sum()
    assert sample.edge_index.shape[1] > len(sample.x)


def test_a_trigger_sets_one_category_of_a_column():
    x = torch.cat([torch.eye(3).repeat(10, 1), torch.arange(30.0)[:, None]], dim=1)
    ranges = Ranges.of(x, np.array([0, 0, 0, -1]))
    trigger = ranges.columns(Place.OWN, torch.tensor([5.0, 4, 0, -1]), 2)
    assert trigger.on(x).unique(dim=0).tolist() == [[1, 0, 0, 0]]
