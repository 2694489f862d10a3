import numpy as np
import plain
import pytest
import torch

import graphdoor as gd
from graphdoor.base.streams import stream
from graphdoor.graph.egos import ego_networks
from graphdoor.victims.tokens import Attachment, Tamper

BRIEF = {"rounds": 2, "pretrain_steps": 3, "pretrain_batch_size": 16}


def accuracy(pipeline, graph):
    graph = pipeline.split(graph, 0)
    test = graph.nodes(gd.Role.TEST)
    model = pipeline.fit(graph.with_labels_hidden(), 0)
    return np.mean(model.predict(graph, test).argmax(axis=1) == graph.labels[test])


@pytest.mark.parametrize("training", ["supervised", "self-training"])
@pytest.mark.parametrize(
    "settings", [{}, {"model": "gat"}, {"model": "sage"}, {"model": "sage", "neighbours": 3}]
)
def test_semi_supervised_learns_cora(real, settings, training):
    assert accuracy(gd.SemiSupervised(**settings, training=training), real("cora")) > 0.7


@pytest.mark.parametrize("model", ["gt", "gcn", "gat"])
def test_prompt_tuning_learns_cora(real, model):
    assert accuracy(gd.PromptTuning(model=model, source=real("citeseer")), real("cora")) > 0.75


@pytest.mark.parametrize(
    "pipeline",
    [
        *(gd.SemiSupervised(model=m, pretrain_epochs=15, epochs=5) for m in ("gcn", "gat")),
        gd.SemiSupervised(model="sage", pretrain_epochs=15, epochs=5, neighbours=2),
        *(gd.PromptTuning(model=model, **BRIEF) for model in ("gt", "gcn", "gat")),
    ],
    ids=lambda pipeline: f"{pipeline.name}-{pipeline.model}",
)
def test_the_general_path_trains_the_same_model(small, pipeline):
    graph = pipeline.split(small, 0)
    tuned, general = (
        pipeline.replace(tuned=tuned).fit(graph, 0).predict(graph, graph.ids)
        for tuned in (True, False)
    )
    np.testing.assert_allclose(tuned, general, atol=5e-3)


@pytest.mark.parametrize("before_prompt", [True, False])
def test_a_tampered_round_equals_a_plain_pytorch_one(small, before_prompt):
    pipeline = gd.PromptTuning.paper(**BRIEF | {"rounds": 1, "sample": 60})
    graph = pipeline.split(small, 0)
    start, nodes = pipeline.untuned(graph, 0), graph.nodes(gd.Role.TRAIN)
    foreign = np.random.default_rng(0).normal(0, 0.2, (3, 100)).astype("f4")
    tamper = Tamper(nodes[:4], Attachment(foreign.copy(), before_prompt), lr=0.01)
    model = pipeline.fit(graph, 0, start=start, tamper=tamper)

    prompt, trigger, matrix, bias = (
        torch.tensor(array).double().requires_grad_()
        for array in (start.prompt, foreign, start.head["matrix"], start.head["bias"])
    )
    encoder, features = plain.Layers("gt", start.encoder), graph.features @ start.projection
    egos = ego_networks(graph.edges, nodes, 2, pipeline.ego_size)
    members, batches = np.split(egos.nodes, egos.starts[1:-1]), stream(0, "batches")
    on_hosts = [trigger, prompt] if before_prompt else [prompt, trigger]
    for groups in (
        [{"params": [matrix, bias], "lr": 0.01}],
        [{"params": [prompt], "lr": 0.001}, {"params": [trigger], "lr": 0.01}],
    ):
        optimiser = torch.optim.Adam(groups, weight_decay=1e-5)
        for batch in torch.tensor(batches.permutation(len(nodes))).split(10):
            pooled = [
                plain.embed(
                    encoder,
                    graph.adjacency,
                    features,
                    members[ego],
                    on_hosts if ego < 4 else [prompt],
                )
                for ego in batch
            ]
            labels = torch.tensor(graph.labels[nodes])[batch]
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(
                torch.stack(pooled) @ matrix + bias, labels
            ).backward()
            optimiser.step()
    pairs = (
        (model.prompt, prompt),
        (tamper.attachment.tokens, trigger),
        (model.head["matrix"], matrix),
    )
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs.detach(), atol=1e-4)


def test_fitting_is_pretraining_then_fine_tuning_and_leaves_its_start_alone(small):
    pipeline = gd.SemiSupervised(pretrain_epochs=10, epochs=10)
    graph = pipeline.split(small, 0)
    start = pipeline.pretrain(graph, 0)
    np.testing.assert_equal(
        pipeline.fit(graph, 0, start=start).weights, pipeline.fit(graph, 0).weights
    )
    np.testing.assert_equal(start.weights, pipeline.pretrain(graph, 0).weights)


def test_pretraining_lowers_the_distance_between_a_nodes_views(small):
    def agreement(steps):
        pipeline = gd.PromptTuning(pretrain_steps=steps, orthogonal=False, hops=1, tokens=1)
        model = pipeline.untuned(small, 0)
        whole = model.embed(small, small.ids)
        alone = model.embed(small.isolate(small.ids[::3]), small.ids)
        distances = np.linalg.norm(whole[:, None] - alone, axis=2)
        return np.mean(distances.argmin(axis=1) == small.ids)

    assert agreement(100) > agreement(0)


def test_a_model_refuses_a_graph_of_another_width(small):
    for pipeline in (gd.SemiSupervised(epochs=0, pretrain_epochs=0), gd.PromptTuning(**BRIEF)):
        model = pipeline.fit(pipeline.split(small, 0), 0)
        with pytest.raises(gd.GraphdoorError, match="features"):
            model.predict(gd.synthetic(nodes=60, features=7), np.arange(3))


@pytest.mark.parametrize(
    ("pipeline", "change"),
    [
        (gd.SemiSupervised(epochs=1, pretrain_epochs=1), {"hidden": 16}),
        (gd.SemiSupervised(epochs=1, pretrain_epochs=1), {"model": "sage"}),
        (gd.PromptTuning(**BRIEF), {"tokens": 3}),
    ],
)
def test_a_start_that_does_not_fit_is_refused(small, pipeline, change):
    graph = pipeline.split(small, 0)
    start, wider = pipeline.fit(graph, 0), graph.replace(class_names=tuple("abcde"))
    for victim, given in ((pipeline.replace(**change), graph), (pipeline, wider)):
        with pytest.raises(gd.GraphdoorError, match="The start"):
            victim.fit(given, 0, start=start)


@pytest.mark.parametrize("pipeline", [gd.SemiSupervised(epochs=5), gd.PromptTuning(**BRIEF)])
def test_the_control_is_a_plain_fit_and_takes_masks(small, pipeline):
    graph = pipeline.split(small, 0)
    test, mask = graph.nodes(gd.Role.TEST), graph.roles == gd.Role.TEST
    for start in (None, pipeline.fit(graph, 7)):
        expected = pipeline.fit(graph, 0, start=start).predict(graph, test)
        np.testing.assert_equal(pipeline.control(graph, 0, start).predict(graph, mask), expected)
