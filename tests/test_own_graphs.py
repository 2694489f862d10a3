import json

import numpy as np
import polars as pl
import pytest

import graphdoor as gd

SEMI = gd.SemiSupervised(pretrain_epochs=40, epochs=20)
PROMPT = gd.PromptTuning(rounds=2, pretrain_steps=2, sample=1000)
BOTH = (gd.PerCBA(steps=5), SEMI), (gd.Krait(), PROMPT)


@pytest.mark.parametrize(
    ("name", "options", "sizes"),
    [
        ("cora_linqs", {}, (2708, 5278, 1433, 7)),
        ("twitch_engb", {"id_column": "new_id", "label_column": "mature"}, (7126, 35324, 3170, 2)),
        ("facebook_page_page", {"label_column": "page_type"}, (22470, 170823, 4714, 4)),
    ],
)
def test_public_tables_load_as_they_are_and_both_attacks_run(raw_folder, name, options, sizes):
    folder = raw_folder("cora").parents[3] / "tables" / name
    if not folder.is_dir():
        pytest.skip(f"{folder} is missing")
    graph = gd.load(folder, **options)
    assert (graph.num_nodes, graph.num_edges, graph.num_features, graph.num_classes) == sizes
    for attack, victim in BOTH:
        assert set(gd.run(attack, victim, graph, seeds=1).trials[0].hosts) < set(graph.ids.tolist())


@pytest.mark.parametrize("name", ["tolokers", "texas", "actor"])
def test_both_attacks_run_on_the_heterophilous_sets(real, name):
    for attack, victim in BOTH:
        config = gd.run(attack, victim, real(name), seeds=1).config
        assert config["too_small"] == (["1"] if name == "texas" else [])
    assert set(config["targets"]).isdisjoint(config["too_small"])


@pytest.mark.parametrize(("attack", "victim"), BOTH)
def test_cora_as_tables_with_text_ids_gives_the_same_results(real, tmp_path, attack, victim):
    cora = real("cora")
    victim = victim.replace(**{"sample": 50_000} if victim is PROMPT else {})
    renamed = victim.split(cora, 0).replace(ids=np.array([f"paper {node:04}" for node in cora.ids]))
    gd.save_graph(renamed, tmp_path / "cora", "csv")
    named, own = (
        gd.run(attack, victim, data, seeds=1).trials[0] for data in (cora, tmp_path / "cora")
    )
    assert own.hosts == [f"paper {host:04}" for host in named.hosts]
    assert own.model_dump(exclude={"hosts"}) == named.model_dump(exclude={"hosts"})


@pytest.fixture(scope="module")
def customers(small):
    rng, label = np.random.default_rng(0), small.labels % 2
    nodes = {
        "id": [f"c{node}" for node in small.ids],
        "label": np.array(["fine", "fraud"])[label],
        "age": rng.integers(18, 60, 400) + 20 * label,
        "income": rng.lognormal(10 + label, 0.5),
        "plan": np.array(["a", "b", "c"])[rng.integers(2, size=400) + label],
        "new": rng.random(400) < 0.2 + 0.5 * label,
        "audited": rng.random(400) + label,
    }
    ends = np.array(nodes["id"])[small.edges.as_pairs()]
    return gd.load((pl.DataFrame(nodes), pl.DataFrame({"source": ends[0], "target": ends[1]})))


def test_columns_in_large_units_still_train(customers):
    assert gd.run(gd.PerCBA(steps=2), SEMI, customers, seeds=1).summary.control_accuracy.mean > 0.8


def test_the_attack_keeps_to_its_columns_and_their_ranges_and_types(customers, tmp_path):
    attack = gd.PerCBA(columns=["age", "income", "plan", "new"], trigger_size=2, budget=1)
    gd.export(attack, SEMI, customers, tmp_path / "out")
    before = pl.DataFrame(customers.features.toarray(), schema=list(customers.columns.names))
    after = pl.read_parquet(tmp_path / "out/graph/nodes.parquet")
    assert after["audited"].equals(before["audited"])
    for name in ("age", "income", "new"):
        assert not after[name].equals(before[name])
        assert before[name].min() <= after[name].min() <= after[name].max() <= before[name].max()
    assert (after["age"] % 1 == 0).all()
    assert set(after["new"]) == {0, 1}
    graph = SEMI.split(customers, 0).with_labels_hidden()
    plans = attack.poison(graph, SEMI.pretrain(graph, 0), 0, 0)[0].features[:, [2, 3, 4]].toarray()
    assert np.sort(plans).tolist() == [[0, 0, 1]] * 400
    truth = json.loads((tmp_path / "out/truth.json").read_text())
    assert {name.partition("=")[0] for name in truth["trigger"]} == {"age", "plan"}
    assert (
        after.filter(pl.col("id").is_in(truth["hosts"]))["age"] == truth["trigger"]["age"]
    ).all()
    assert after.filter(split="test")["label"].is_null().all()
    with pytest.raises(gd.GraphdoorError, match="did you mean 'income'"):
        gd.run(gd.PerCBA(columns=["incom"]), SEMI, customers)


@pytest.mark.parametrize("victim", [SEMI, PROMPT])
def test_a_model_applies_its_own_column_order_and_scaling(customers, tmp_path, victim):
    gd.save_model(victim.fit(victim.split(customers, 0), 0), tmp_path / "model")
    gd.save_graph(customers, tmp_path / "graph")
    nodes, edges = (
        pl.read_parquet(tmp_path / f"graph/{name}.parquet") for name in ("nodes", "edges")
    )
    outlier = nodes.head(1).with_columns(id=pl.lit("new"), income=pl.col("income") * 1000)
    changed = pl.concat([nodes, outlier]).select(nodes.columns[::-1])
    model, known = gd.load_model(tmp_path / "model"), np.arange(400)
    np.testing.assert_allclose(
        model.predict(gd.load((changed, edges)), known), model.predict(customers, known), atol=1e-6
    )
    with pytest.raises(gd.GraphdoorError, match="lacks the model's age"):
        model.predict(gd.load((changed.drop("age"), edges)), known)
