import numpy as np
import plain
import pytest
import torch
from scipy.special import softmax
from sklearn.metrics.pairwise import cosine_similarity

import graphdoor as gd
from graphdoor.attacks.injection.surrogate import Surrogate
from graphdoor.evaluation.methods import defended
from graphdoor.evaluation.setup import Setup
from graphdoor.graph.similarity import edge_cosines, edge_jaccard
from graphdoor.kernels.pointwise import cross_entropy_gradient
from graphdoor.victims.prompts.gpf import add_mixture
from graphdoor.victims.tokens import Attachment

RNG = np.random.default_rng


def summary(attack, defense, graph):
    return gd.run(attack, defended(gd.Inductive(), [defense]), graph, seeds=1).summary


def test_the_inductive_split_has_the_published_counts(real):
    setup = Setup.make(gd.SBA(), gd.Inductive(), real("cora"), seed=3)
    assert setup.truth.role_sizes()["train"] == 541
    assert (len(setup.tested), len(setup.attacked)) == (270, 225)
    np.testing.assert_allclose(setup.truth.scaled_features.sum(axis=1), 1, rtol=1e-5)


def test_inductive_training_learns_nothing_from_test_nodes(small):
    victim = gd.Inductive(epochs=30, training="self-training", confidence=0.3)
    graph = victim.split(small, 0)
    changed = gd.FeatureTrigger(np.arange(50), np.ones(50)).stamp(graph, graph.nodes(gd.Role.TEST))
    np.testing.assert_equal(victim.fit(graph, 0).weights, victim.fit(changed, 0).weights)


def test_the_surrogate_is_a_gcn_on_the_injected_graph(small):
    """In its output, and in its gradients for the weights, the triggers' rows and their links."""
    carriers, weights = np.array([50, 3, 7]), plain.random_weights("gcn", (200, 8, 4), RNG(1))
    given = RNG(0).normal(size=(3, 3, 200)), np.tile([1.0, 0, 1], (3, 1))
    direction = torch.tensor(RNG(2).normal(size=(409, 4)))
    tensors = {name: torch.tensor(array, requires_grad=True) for name, array in weights.items()}
    ours = [torch.tensor(array, dtype=torch.float32, requires_grad=True) for array in given]
    logits = Surrogate(small)(tensors, carriers, *ours)[1]
    logits.backward(direction.float())

    rows, links = (torch.tensor(array, requires_grad=True) for array in given)
    whole = gd.SubgraphTrigger.fixed(given[0][0], np.ones(3))(small, carriers).graph
    data, oracle = gd.to_pyg(whole), plain.Layers("gcn", weights)
    low, high = data.edge_index.sort(dim=0).values - 400
    link = (low // 3 * 3 + low % 3 + high % 3 - 1).clamp(0, 8)
    edge_weight = torch.where(low >= 0, links.flatten()[link], 1)
    x = torch.cat([data.x[:400].double(), rows.flatten(0, 1)])
    expected = oracle(x, data.edge_index, edge_weight)
    expected.backward(direction)
    plain.assert_close(logits.detach(), expected)
    for leaf, oracles in zip(ours, (rows, links), strict=True):
        plain.assert_close(leaf.grad, oracles.grad)
    for name, gradient in oracle.gradients().items():
        plain.assert_close(tensors[name].grad, gradient)


def test_injected_nodes_get_ids_of_their_own(small):
    trigger = gd.SubgraphTrigger.fixed(np.ones((2, 200)), np.array([True]))
    for ids in (np.arange(400) * 2, np.array([f"new-{node}" for node in range(400)], object)):
        grown = trigger(small.replace(ids=ids), np.array([0, 1])).graph
        assert len(set(grown.ids.tolist())) == 404
        assert grown.num_edges == small.num_edges + 4


def test_edge_similarities(small):
    rows, (sources, targets) = small.features.toarray(), small.edges.as_pairs()
    for given in (rows, small.features):
        expected = cosine_similarity(rows)[sources, targets]
        np.testing.assert_allclose(edge_cosines(small.edges, given), expected, atol=1e-5)
    one, other = rows[sources] > 0, rows[targets] > 0
    expected = (one & other).sum(axis=1) / (one | other).sum(axis=1)
    np.testing.assert_allclose(edge_jaccard(small.edges, small.features), expected, atol=1e-6)


@pytest.mark.parametrize("model", ["gcn", "gat", "sage"])
def test_gradients_under_constant_edge_factors(small, model):
    class Uneven(gd.Defense):
        name = "uneven"

        def edge_factors(self, edges, x):
            return (edges.sources % 3).astype("f4")

    victim = Uneven()(gd.SemiSupervised(model=model, pretrain_epochs=5, epochs=0))
    weights, network = (
        victim.fit(victim.split(small, 0), 0).weights,
        victim.classifier(small)[0],
    )
    logits, _, pullback = network.forward(weights)
    gradients = pullback(cross_entropy_gradient(logits, small.labels, np.ones(400, "f4")))
    for name, gradient in gradients.items():
        step = gradient / np.linalg.norm(gradient) * 0.01
        moved = (
            network.forward(weights | {name: weights[name] + shift})[0] for shift in (step, -step)
        )
        up, down = (
            -np.log(softmax(logits.astype(float), 1)[range(400), small.labels]).sum()
            for logits in moved
        )
        assert (up - down) / 0.02 == pytest.approx(np.linalg.norm(gradient), rel=0.05, abs=0.01)


def test_gpf_plus_has_pytorchs_gradient():
    prompt, rows, slope = (RNG(seed).normal(size=(size, 5)) for seed, size in enumerate((6, 9, 9)))
    tensors = [torch.tensor(array, requires_grad=True) for array in (prompt, rows)]
    out = tensors[1] + (tensors[1] @ tensors[0][3:].T).softmax(1) @ tensors[0][:3]
    expected = torch.autograd.grad(out, tensors, torch.tensor(slope))
    for ours, theirs in zip(add_mixture(prompt, rows)[1](slope), expected, strict=True):
        np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("prompt", ["gpf", "gpf-plus"])
def test_added_prompts_learn_and_are_stored(small, prompt, tmp_path):
    victim = gd.PromptTuning(prompt=prompt, rounds=4, pretrain_steps=0)
    graph, tokens = victim.split(small, 0), Attachment(np.ones((2, 100), "f4"))
    model, test = victim.fit(graph, 0), graph.nodes(gd.Role.TEST)
    assert (model.prompt != victim.untuned(graph, 0).prompt).any(axis=1).all()
    assert np.mean(model.predict(graph, test).argmax(axis=1) == graph.labels[test]) > 0.6
    gd.save_model(model, tmp_path / "model")
    loaded = gd.load_model(tmp_path / "model")
    np.testing.assert_equal(loaded.predict(graph, test, tokens), model.predict(graph, test, tokens))


def test_smoothing_votes_on_symmetric_draws(small):
    kept = gd.Smoothing(drop=0.3).on_edges(small.edges, RNG(0)).as_matrix()
    assert (kept != kept.T).nnz == 0
    assert kept.nnz / small.adjacency.nnz == pytest.approx(0.7, abs=0.05)
    victim = gd.Smoothing(votes=8)(gd.Inductive(epochs=30))
    votes = 8 * victim.fit(victim.split(small, 0), 0).predict(small, small.ids)
    assert (votes == votes.round()).all()
    assert (votes.max(axis=1) < 8).any()


def test_prune_od_and_rigbd_stop_gta(real):
    attack = gd.GTA(generator_epochs=100)
    assert summary(attack, "none", real("cora")).asr.mean > 0.9
    for defense in ("prune", "rigbd"):
        assert summary(attack, defense, real("cora")).asr.mean < 0.2
    victim = gd.Inductive()
    poisoned, *_ = attack.poison(victim.split(real("cora"), 0).with_labels_hidden(), victim, 0, 0)
    assert not gd.OD().on_training_graph(poisoned, RNG(0)).degrees[2708::3].any()


def test_ugba_passes_prune_as_a_backdoor(real):
    assert summary(gd.UGBA(generator_epochs=150, others=128), "prune", real("cora")).lift.mean > 0.5


def test_a_defence_takes_settings_in_its_name():
    assert defended(gd.Inductive(), ["prune:threshold=0.3"]).defenses[0].threshold == 0.3
    with pytest.raises(gd.GraphdoorError, match="did you mean 'threshold'"):
        defended(gd.Inductive(), ["prune:treshold=0.3"])


def test_a_trigger_per_pair_lifts_all_to_all(real):
    attack = gd.Krait(
        mode="all-to-all", pairs="neighbours", triggers="per-pair", selection="target-aware"
    )
    result = gd.run(attack, gd.PromptTuning(rounds=3, pretrain_steps=0), real("cora"), seeds=1)
    assert len(set(result.config["targets"].values())) == 7
    assert result.summary.asr.mean > 0.6


@pytest.mark.parametrize("settings", [{"clean_label": True}, {"attackers": 2, "method": "modify"}])
def test_kraits_variants_keep_to_their_powers(settings):
    victim = gd.PromptTuning(rounds=1, pretrain_steps=0)
    gd.check_attack(gd.Krait(**settings), victim, most_hosts=4)


def test_detectors_see_the_effect_of_kraits_tokens(small):
    victim, detectors = gd.PromptTuning(rounds=3, pretrain_steps=0), [gd.DegreeMonitor()]
    result = gd.run(gd.Krait(rate=0.1), victim, small, seeds=1, detectors=detectors)
    assert result.summary.detector_degree_auroc.mean > 0.95
