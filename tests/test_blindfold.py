"""No method can learn the truth from how an attack is simulated."""

from typing import ClassVar

import numpy as np
import pytest

import graphdoor as gd
from graphdoor.evaluation.setup import Setup
from graphdoor.evaluation.trial import run_trial

CLASSIFIER = gd.Inductive(epochs=60, normalise=False)
PROMPTED = gd.PromptTuning(rounds=1, pretrain_steps=0)
CORA_NODES = 2708
SBA = gd.SBA(hosts=30)


def auroc(attack, victim, graph, cheat):
    class Cheat(gd.Detector):
        def score(self, graph, model, seed):
            return cheat(graph, model)

    result = gd.run(attack, victim, graph, seeds=1, detectors=[Cheat()])
    return result.summary.detector_Cheat_auroc.mean


def beside(graph, marks):
    """The share of each node's neighbours that are marked."""
    return graph.adjacency @ marks / np.maximum(graph.degrees, 1)


@pytest.mark.parametrize(
    "is_new",
    [
        lambda graph: np.arange(graph.num_nodes) >= 400,
        lambda graph: np.array([str(name).startswith("new") for name in graph.ids]),
        lambda graph: np.argsort(np.argsort(graph.ids)) >= 400,
    ],
    ids=["row", "name", "rank"],
)
@pytest.mark.parametrize("text_ids", [False, True])
def test_a_detector_cannot_find_added_nodes_by_row_or_id(small, is_new, text_ids):
    graph = small.replace(ids=[f"a{row}" for row in range(400)]) if text_ids else small
    assert auroc(SBA, CLASSIFIER, graph, lambda graph, _: beside(graph, is_new(graph))) < 0.7


@pytest.mark.parametrize(
    "ask_again",
    [
        lambda graph, model: model.embed(graph.replace()),
        lambda graph, model: model.embed(gd.to_pyg(graph)),
        lambda graph, model: model.embed(graph, None, gd.Attachment(np.empty((0, 100)))),
        lambda graph, model: model.embed(graph.permuted(np.arange(400)[::-1]))[::-1],
    ],
    ids=["copy", "pyg", "no tokens", "reversed"],
)
def test_a_model_answers_a_graph_and_its_copy_alike(small, ask_again):
    def difference(graph, model):
        return np.linalg.norm(model.embed(graph) - ask_again(graph, model), axis=1).round(3)

    victim = PROMPTED.replace(ego_size=400)
    assert auroc(gd.Krait(rate=0.3), victim, small, difference) == 0.5


def test_results_name_hosts_and_suspects_by_the_owners_ids(small):
    class Crowded(gd.Detector):
        def score(self, graph, model, seed):
            return np.diff(graph.features.indptr)

    graph = small.replace(ids=[f"user {row}" for row in range(400)])
    attack = gd.FeatureAttack(hosts=10, trigger_size=80)
    trial = gd.run(attack, CLASSIFIER, graph, seeds=1, detectors=[Crowded()]).trials[0]
    assert {top["id"] for top in trial.detector_Crowded_top} == set(trial.hosts) < set(graph.ids)


class CutsLastRows(gd.Defense):
    def on_graph(self, graph, rng):
        return graph.isolate(np.arange(CORA_NODES, graph.num_nodes))


class DropsLastRowsEdges(gd.Defense):
    def on_edges(self, edges, rng):
        return edges.only(edges.sources < CORA_NODES)


class MutesLastRows(gd.Defense):
    def edge_factors(self, edges, x):
        return edges.sources < CORA_NODES


@pytest.mark.parametrize("cheat", [CutsLastRows(), DropsLastRowsEdges(), MutesLastRows()])
def test_a_defence_cannot_find_added_nodes_by_row(real, cheat):
    setup = Setup.make(gd.SBA(), cheat(gd.Inductive()), real("cora"), 0)
    blind, sighted = (run_trial(setup, setup.plant(v))[0] for v in (None, setup.pipeline))
    assert blind.trigger_effect > 0.4
    assert sighted.trigger_effect < 0.1


def test_the_shuffle_changes_no_result_of_an_honest_defence(small):
    class EveryHook(gd.Prune):
        def on_edges(self, edges, rng):
            return edges.only(edges.degrees[edges.sources] < 12)

        def edge_factors(self, edges, x):
            return 1 + np.asarray(abs(x).sum(axis=1))[edges.sources]

        def distrusts(self, graph, rng):
            return np.flatnonzero(graph.degrees == 1)

        def extra_loss(self, step):
            return step.hidden[step.graph.nodes(gd.Role.VALIDATION)].square().mean()

        def on_predictions(self, probabilities, graph, nodes, predict):
            return (probabilities + predict(graph.isolate(nodes))) / 2

    victim = EveryHook()(CLASSIFIER.replace(epochs=15))
    rows = gd.run(SBA, victim, small, seeds=1).predictions.filter(input="clean")
    direct = victim.fit(victim.split(small, 0), 0).predict(small, rows["id"].to_numpy())
    np.testing.assert_allclose(rows["control_confidence"], direct.max(axis=1), atol=1e-3)


def test_a_users_pipeline_cannot_find_added_nodes_by_row(small):
    seen = []

    def train(data, seed):
        seen.append(data)
        return lambda shown: shown.x[:, :4]

    gd.run(SBA, gd.OwnPipeline(function=train), small, seeds=1)
    poisoned, control = seen
    assert (poisoned.y[400:] >= 0).any()
    assert (control.x.numpy() == small.features.toarray()).all()


def test_hooks_get_hosts_mixed_into_ordinary_batches(small):
    batches = []

    class Watching(gd.Defense):
        name: ClassVar[str] = "watching"

        def on_subgraphs(self, subgraphs, rng):
            batches.append(subgraphs.foreign_token_counts > 0)
            return subgraphs

        def on_embeddings(self, embeddings, rng):
            assert len(embeddings) in map(len, batches)
            return embeddings

    graph = PROMPTED.split(small, 0)
    tamper = gd.Tamper(graph.nodes(gd.Role.TRAIN)[::10], gd.Attachment(np.ones((2, 100))))
    Watching()(PROMPTED).fit(graph, 0, tamper=tamper)
    with_hosts = [batch for batch in batches if batch.any()]
    assert sum(map(sum, with_hosts)) == 2 * len(tamper.hosts)
    assert not any(batch.all() for batch in with_hosts)
    assert any(not batch[0] and not batch[-1] for batch in with_hosts)


@pytest.mark.parametrize("attack", [gd.SBA(), gd.FeatureAttack()], ids=lambda attack: attack.name)
def test_the_order_of_a_graphs_nodes_changes_no_conclusion(real, attack):
    graph = gd.Inductive().split(real("cora"), 0)
    shuffled = graph.permuted(np.random.default_rng(0).permutation(graph.num_nodes))
    for version in (graph, shuffled.replace(name="shuffled")):
        result = gd.run(attack, gd.Inductive(), version, seeds=1, detectors=["spectral"])
        assert result.verdict == "backdoor"
        assert result.summary.accuracy.mean > 0.78
