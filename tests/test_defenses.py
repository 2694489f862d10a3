from typing import ClassVar

import numpy as np
import pytest
from scipy.sparse import block_diag, csr_array

import graphdoor as gd
from graphdoor.defenses.base import Defense
from graphdoor.kernels.edges import Edges
from graphdoor.victims.subgraphs import Subgraphs
from graphdoor.victims.tokens import Attachment, Tamper

BRIEF = gd.PromptTuning(rounds=1, pretrain_steps=0)
TRIGGER = np.random.default_rng(0).normal(0, 0.3, (3, 100)).astype("f4")


@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize("model", ["gt", "gcn", "gat"])
def test_copying_and_shuffling_the_tokens_changes_no_result(small, model, tuned):
    victim = BRIEF.replace(model=model, tuned=tuned)
    graph, found = victim.split(small, 0), []
    for pipeline in (victim, gd.NoisyFeatures(noise=0)(victim)):
        trigger = Attachment(TRIGGER.copy())
        tamper = Tamper(graph.nodes(gd.Role.TRAIN)[:9], trigger, lr=0.01)
        trained = pipeline.fit(graph, 0, tamper=tamper)
        measured = trained.predict(graph, graph.ids, trigger), trained.homophily(graph, graph.ids)
        found.append((trained.prompt, trigger.tokens, *measured))
    for plain, copied in zip(*found, strict=True):
        np.testing.assert_allclose(plain, copied, atol=1e-3)


def test_a_defence_meets_the_trigger_in_every_phase_at_no_fixed_place(small):
    places = []

    class Watching(Defense):
        name: ClassVar[str] = "watching"

        def on_subgraphs(self, subgraphs, rng):
            for rows in np.split(subgraphs.features, subgraphs.starts[1:-1]):
                places.extend(np.flatnonzero((rows == TRIGGER[0]).all(axis=1)))
            return subgraphs

    graph, trigger = BRIEF.split(small, 0), Attachment(TRIGGER)
    model = Watching()(BRIEF).fit(graph, 0, tamper=Tamper(graph.nodes(gd.Role.TRAIN)[:20], trigger))
    assert len(places) == 2 * 20
    model.predict(graph, graph.ids[:30], trigger)
    assert len(places) == 2 * 20 + 30
    assert len(set(places)) > 10


def test_gnn_svd_keeps_the_low_rank_part_of_each_subgraph():
    rng = np.random.default_rng(0)
    blocks = [(rng.random((size, size)) < 0.3) * 1.0 for size in (25, 6, 40)]
    edges = Edges.of(csr_array(block_diag([csr_array(block) for block in blocks])))
    subgraphs = Subgraphs(np.zeros((71, 1), "f4"), edges, np.array([0, 25, 31, 71]))
    found = gd.GNNSVD().on_subgraphs(subgraphs, rng).edges.as_pairs()[::-1]
    parts = (np.linalg.svd(block) for block in blocks)
    expected = [csr_array(u[:, :10] * s[:10] @ v[:10] >= 0.5) for u, s, v in parts]
    np.testing.assert_equal(found, block_diag(expected).nonzero())
    assert (expected[1].toarray() == blocks[1]).all()
    assert (expected[2].toarray() != blocks[2]).any()


def test_noise_reaches_predictions_at_its_stated_size(small):
    plain, on_embeddings, on_features = (
        victim.untuned(small, 0).embed(small, small.ids)
        for victim in (BRIEF, gd.NoisyEmbeddings()(BRIEF), gd.NoisyFeatures()(BRIEF))
    )
    assert np.std(on_embeddings - plain) == pytest.approx(0.1, rel=0.02)
    assert 0.005 < np.std(on_features - plain) < 0.1  # Pooling averages some of it away.
