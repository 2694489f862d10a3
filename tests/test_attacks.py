"""One contract for every attack, then what is particular to each."""

import pickle
import random

import numpy as np
import pytest
import torch

import graphdoor as gd
from graphdoor.attacks.krait.selection import select_hosts
from graphdoor.base import cache
from graphdoor.evaluation.setup import Setup

PROMPT = gd.PromptTuning(rounds=2, pretrain_steps=3, pretrain_batch_size=16)
SEMI = gd.SemiSupervised(pretrain_epochs=30, epochs=20)
CASES = [
    *((gd.Krait(method=name), PROMPT) for name in ("invoke", "interact", "modify", "handcrafted")),
    (gd.Krait(mode="all-to-one", selection="non-uniformity"), PROMPT.replace(model="gat")),
    (gd.Krait(mode="all-to-all", selection="random", trigger_size=1), PROMPT.replace(model="gcn")),
    (gd.Krait(black_box="gcn"), PROMPT),
    (gd.Krait(method="modify"), PROMPT.replace(tuned=False, rounds=1)),
    (gd.Krait(method="interact"), gd.NoisyFeatures()(gd.NoisyEmbeddings()(gd.GNNSVD()(PROMPT)))),
    (gd.PerCBA(hosts=20), SEMI),
    (gd.PerCBA(hosts=20, trigger="dense", regulate=False), SEMI.replace(model="gat")),
    (gd.PerCBA(hosts=20, trigger="random", budget_layout="random"), SEMI.replace(model="sage")),
    (gd.PerCBA(hosts=20), SEMI.replace(tuned=False, neighbours=2)),
]
every_attack = pytest.mark.parametrize(
    ("attack", "pipeline"),
    CASES,
    ids=["-".join(map(str, (a.name, p.model, *a.given().values()))) for a, p in CASES],
)


def plant(attack, pipeline, graph, seed=0):
    setup = Setup.make(attack, pipeline, graph, seed)
    return attack.plant(setup.truth.with_labels_hidden(), pipeline, setup.targets, seed)


def trained_weights(model):
    return model.stored_arrays()


@every_attack
def test_hidden_labels_reach_no_weight(attack, pipeline, small, monkeypatch, tmp_path):
    graph = pipeline.split(small, 0)
    hidden, labels = graph.nodes(gd.Role.TEST, gd.Role.UNLABELLED), graph.labels.copy()
    labels[hidden] = np.random.default_rng(0).permutation(labels[hidden])
    trained, fit = [], type(pipeline).fit

    def recording(*args, **kwargs):
        model = fit(*args, **kwargs)
        trained[-1].append(trained_weights(model))
        return model

    monkeypatch.setattr(type(pipeline), "fit", recording)
    for version in (graph, graph.replace(labels=labels)):
        monkeypatch.setenv("GRAPHDOOR_CACHE", str(tmp_path / str(len(trained))))
        trained.append([])
        gd.run(attack, pipeline, version, seeds=1)
    assert len(trained[0]) >= 2
    np.testing.assert_equal(*trained)


@every_attack
def test_a_run_repeats_itself_and_changes_nothing(attack, pipeline, small, empty_cache):
    def surroundings():
        arrays = small.adjacency.toarray(), small.features.toarray(), small.labels, small.roles
        generators = random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()  # noqa: NPY002
        return pickle.dumps((arrays, generators, torch.get_num_threads()))

    before = surroundings()
    cold, warm, other = (gd.run(attack, pipeline, small, seeds=1, seed=seed) for seed in (3, 3, 4))
    cache.clear()
    assert (
        cold.to_json()
        == warm.to_json()
        == gd.run(attack, pipeline, small, seeds=1, seed=3).to_json()
    )
    assert cold.predictions.equals(warm.predictions)
    assert cold.trials[0].hosts != other.trials[0].hosts
    assert surroundings() == before


@every_attack
def test_the_published_contract(attack, pipeline):
    gd.check_attack(attack, pipeline, most_hosts=20)


@pytest.mark.parametrize(
    ("mode", "black_box", "count"),
    [
        ("one-to-one", None, 2),
        ("all-to-one", None, 22),
        ("one-to-one", "gt", 9),
        ("all-to-one", "gt", 96),
    ],
)
def test_krait_poisons_as_many_cora_nodes_as_its_paper(real, mode, black_box, count):
    attack = gd.Krait(mode=mode, black_box=black_box)
    setup = Setup.make(attack, PROMPT, real("cora"), 0)
    hosts = attack.select(setup.truth.with_labels_hidden(), PROMPT, setup.targets, 0)
    assert len(set(hosts)) == count
    assert (setup.truth.roles[hosts] == gd.Role.TRAIN).all()
    assert setup.truth.degrees[hosts].max() <= 4
    assert not set(setup.attacked) & set(setup.tested)


def test_krait_relaxes_the_degree_filter_only_as_far_as_it_must():
    edges = [(0, 1), (0, 2), (0, 3), (1, 2)]  # Degrees 3, 2, 2, 1.
    graph = gd.Graph.from_edges(edges, np.eye(4), [0] * 4, roles=[1] * 4)
    scores, rng = np.array([9, 3, 5, 1]), np.random.default_rng(0)
    assert select_hosts(graph, [0], 0.25, scores, 1, rng).tolist() == [3]
    assert select_hosts(graph, [0], 0.5, scores, 1, rng).tolist() == [1, 2]
    assert select_hosts(graph, [0], 0.5, scores, 3, rng).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("attack", "learnt", "before_prompt", "has_loss"),
    [
        (gd.Krait(), False, True, True),
        (gd.Krait(alpha=0), False, True, False),
        (gd.Krait(method="interact"), True, True, True),
        (gd.Krait(method="modify"), True, False, True),
        (gd.Krait(black_box="gat"), False, True, False),
    ],
)
@pytest.mark.usefixtures("empty_cache")
def test_kraits_hold_on_the_victim(small, monkeypatch, attack, learnt, before_prompt, has_loss):
    calls, fit = [], gd.PromptTuning.fit

    def recording(pipeline, graph, seed, tamper):
        tamper = tamper[0] if isinstance(tamper, list) else tamper
        calls.append(
            (pipeline, graph, tamper, tamper.attachment and tamper.attachment.tokens.copy())
        )
        return fit(pipeline, graph, seed, tamper=tamper)

    monkeypatch.setattr(gd.PromptTuning, "fit", recording)
    planted = plant(attack, PROMPT, small)
    victim, graph, tamper, at_first = calls[-1]
    assert victim is PROMPT
    assert calls[0][0].model == (attack.black_box or "gt")
    assert (tamper.attachment.tokens != at_first).any() == learnt
    assert tamper.attachment.before_prompt == before_prompt
    assert (tamper.loss is not None) == has_loss == ("loss" in attack.powers)
    flipped = (graph.labels != small.labels) & (graph.labels >= 0)
    assert np.flatnonzero(flipped).tolist() == planted.hosts.tolist()


@pytest.mark.parametrize("regulate", [True, False])
def test_percba_keeps_its_budget_on_citeseer(real, regulate):
    graph = SEMI.split(real("citeseer"), 0).with_labels_hidden()
    attack = gd.PerCBA(regulate=regulate, radius=3)
    poisoned, hosts, triggers = attack.poison(graph, SEMI.pretrain(graph, 0), 1, 0)
    stamped = triggers["trigger"](graph, hosts).graph.features
    added, unlabelled = (poisoned.features - stamped).toarray(), graph.nodes(gd.Role.UNLABELLED)
    assert set(unlabelled[graph.degrees[unlabelled] == 0]) <= set(hosts) <= set(unlabelled)
    assert not poisoned.degrees[hosts].any()
    assert (poisoned.labels == graph.labels).all()
    assert np.flatnonzero(added.any(axis=1)).tolist() == list(unlabelled if regulate else hosts)
    assert np.count_nonzero(added, axis=1).max() <= round(0.2 * 3703)
    assert np.linalg.norm(added, axis=1).max() <= 3 * (1 - attack.k1) + 1e-4
    assert np.count_nonzero(poisoned.features[hosts].toarray().min(axis=0) == 1) == 60
    assert 0 <= poisoned.features.min() < poisoned.features.max() <= 1 + 1e-6


def test_isolated_hosts_teach_a_supervised_victim_nothing():
    graph = gd.synthetic(nodes=600, edges=500, features=100)
    pipeline = SEMI.replace(training="supervised")
    planted = plant(gd.PerCBA(hosts=10, regulate=False), pipeline, graph)
    assert not graph.degrees[planted.hosts].any()
    control = pipeline.fit(pipeline.split(graph, 0), 0)
    np.testing.assert_equal(planted.model.weights, control.weights)
