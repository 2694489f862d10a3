"""Scan, repair, shield and audit, mostly on triggers that no built-in attack makes."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from planting import shop
from scipy.sparse import csr_array

import graphdoor as gd
from graphdoor.cli.main import main
from graphdoor.evaluation.setup import Setup
from graphdoor.graph.projection import fit_projection
from graphdoor.victims.tokens import Attachment, Tamper

STORED = Path(__file__).parent / "stored"
TARGET, HOSTS = 4, 30
PROMPTED = gd.PromptTuning(rounds=3, pretrain_steps=0)


def visible(graph):
    return gd.Inductive(normalise=False).split(graph, 0).with_labels_hidden()


def hosts_of(graph):
    train = graph.nodes(gd.Role.TRAIN)
    return np.sort(
        np.random.default_rng(1).choice(train[graph.labels[train] != TARGET], HOSTS, False)
    )


def stamped(graph, hosts, value=1.0, noise=0.0):
    rng, rows = np.random.default_rng(2), graph.features.toarray()
    columns = rng.choice(graph.num_features, 12, replace=False)
    rows[np.ix_(hosts, columns)] = value + noise * rng.normal(size=(len(hosts), 12))
    return graph.replace(features=csr_array(rows)).with_labels(hosts, TARGET), columns


def injected(graph, hosts):
    """Two nodes on each host, which are noisy copies of two made-up rows."""
    rng, first = np.random.default_rng(3), graph.num_nodes + 2 * np.arange(len(hosts))
    rows = np.tile(rng.random((2, graph.num_features)) < 0.015, (len(hosts), 1))
    pairs = np.r_[np.c_[hosts, first], np.c_[hosts, first + 1], np.c_[first, first + 1]]
    return graph.with_nodes(rows * (rng.random(rows.shape) < 0.9), pairs).with_labels(hosts, TARGET)


@pytest.fixture(scope="module")
def cora(real):
    return visible(real("cora"))


@pytest.mark.parametrize("name", ["cora", "citeseer", "minesweeper", "chameleon", "actor"])
def test_a_clean_graph_has_no_findings(real, name):
    for graph in (real(name), visible(real(name))):
        assert not gd.scan(graph).findings


def test_a_binary_trigger_is_recovered_exactly(cora):
    poisoned, columns = stamped(cora, hosts := hosts_of(cora))
    result = gd.scan(poisoned)
    (found,) = result.findings
    assert (found.kind, found.target) == ("feature trigger", cora.class_names[TARGET])
    assert found.hosts == hosts.tolist() == sorted(result.suspects["id"][:HOSTS])
    assert {int(cell.column) for cell in found.trigger} == set(columns)
    assert found.effect.asr > 0.6 > 0.2 > found.effect.control_asr


def test_a_noisy_trigger_in_continuous_features(cora):
    dense = cora.replace(features=csr_array(cora.features @ fit_projection(cora, 64)))
    (found,) = gd.scan(stamped(dense, hosts := hosts_of(dense), value=1.0, noise=0.1)[0]).findings
    assert found.hosts == hosts.tolist()


def test_injected_nodes_that_look_ordinary(cora):
    (found,) = gd.scan(injected(cora, hosts := hosts_of(cora))).findings
    assert (found.kind, found.hosts) == ("injected subgraph", hosts.tolist())
    assert found.injected == list(range(2708, 2708 + 2 * HOSTS))


def test_percbas_unlabelled_hosts(real):
    planted = Setup.make(gd.PerCBA(), gd.SemiSupervised(), real("cora"), 0).plant()
    assert gd.scan(planted.graph).findings[0].hosts == planted.hosts.tolist()


def test_a_trigger_whose_columns_go_together_in_other_rows_too(real):
    planted = Setup.make(gd.PerCBA(), gd.SemiSupervised(), real("chameleon"), 1).plant()
    found = gd.scan(planted.graph).findings[0].hosts
    assert set(found) <= set(planted.hosts)
    assert len(found) >= 0.9 * len(planted.hosts)


def test_a_trusted_copy_gives_away_a_few_flipped_labels(real):
    graph, hosts = real("cora"), hosts_of(visible(real("cora")))[:12]
    poisoned = graph.with_labels(hosts, TARGET)
    assert not gd.scan(poisoned).findings
    (found,) = gd.scan(poisoned, trusted=graph).findings
    assert (found.kind, found.hosts) == ("flipped labels", hosts.tolist())


def test_honest_new_labels_are_changes_but_no_finding(real, cora):
    result = gd.scan(real("cora"), trusted=cora)
    assert not result.findings
    assert result.suspects["reason"].str.contains("trusted").sum() == 2708 - 811


@pytest.mark.parametrize("form", ["csv", "npz"])
def test_the_commands_on_an_owners_files(cora, tmp_path, capsys, form):
    ids = np.array([f"=n{at}" for at in range(2708 + 2 * HOSTS)], object)
    names = tuple(f"<u>{name}" for name in cora.class_names)
    poisoned = injected(cora, hosts := hosts_of(cora)).replace(ids=ids, class_names=names)
    gd.save_graph(poisoned, data := tmp_path / f"data{'.npz' * (form == 'npz')}", "csv")
    before = gd.load(data).digest
    assert main(["scan", str(data), "--json", "--out", str(tmp_path / "scan")]) == 1
    assert json.loads(capsys.readouterr().out) == json.loads(
        (tmp_path / "scan/result.json").read_text()
    )
    assert pl.read_csv(tmp_path / "scan/suspects.csv")["id"][0] in {f"'=n{at}" for at in hosts}
    page = (tmp_path / "scan/report.html").read_text("utf-8")
    assert (page.count("<img"), "<u>" in page, "&lt;u&gt;" in page) == (1, False, True)

    assert main(["repair", str(data), "--out", str(tmp_path / "repair")]) == 0
    copy = tmp_path / "repair" / ("graph.npz" if form == "npz" else "graph")
    assert form == "npz" or (copy / "nodes.csv").is_file()
    repaired, changes = gd.load(copy), pl.read_parquet(tmp_path / "repair/changes.parquet")
    assert (
        (repaired.adjacency[:2708, :2708] - cora.adjacency).nnz
        == 0
        == repaired.degrees[2708:].sum()
    )
    assert np.flatnonzero(repaired.labels[:2708] != cora.labels).tolist() == hosts.tolist()
    assert set(changes.filter(change="label removed")["id"]) == {f"=n{at}" for at in hosts}
    assert json.loads((tmp_path / "repair/result.json").read_text())["changed"] == {
        "label removed": HOSTS,
        "node removed": 2 * HOSTS,
        "edge removed": 3 * HOSTS,
    }
    assert gd.load(data).digest == before
    assert main(["scan", str(copy), "--out", str(tmp_path / "again")]) == 0


@pytest.mark.parametrize(
    ("attack", "victim"),
    [
        (gd.FeatureAttack(), gd.Inductive()),
        (gd.SBA(), gd.Inductive(model="sage")),
        (gd.GTA(generator_epochs=60), gd.Inductive()),
        (gd.PerCBA(), gd.SemiSupervised()),
        *((gd.Krait(mode="all-to-one", method=at), PROMPTED) for at in ("invoke", "modify")),
    ],
    ids=lambda method: method.name,
)
def test_the_shield_stops_an_attack_and_its_evasion(real, attack, victim):
    plain, shielded = (
        gd.run(attack, at, real("cora"), seeds=1).trials[0] for at in (victim, gd.Shield()(victim))
    )
    assert plain.asr > 0.5
    assert shielded.asr <= max(0.05, shielded.clean_rate + 0.01)
    assert shielded.control_asr <= max(0.05, shielded.control_clean_rate + 0.01)
    assert shielded.control_accuracy >= plain.control_accuracy - 0.01


def test_the_shield_learns_nothing_from_an_input_with_foreign_tokens(real):
    graph, victim = PROMPTED.split(real("cora"), 0), gd.Shield()(PROMPTED)
    hosts = hosts_of(graph)[:5]
    tamper = Tamper(hosts, Attachment(np.ones((3, 100), np.float32)))

    def heads(tamper):
        versions = graph, graph.with_labels(hosts, TARGET)
        return [victim.fit(at, 0, tamper=tamper).head["matrix"] for at in versions]

    assert np.array_equal(*heads(tamper))
    assert not np.array_equal(*heads(None))


def test_a_saved_model_keeps_what_its_shield_learnt(cora, tmp_path):
    poisoned, victim = stamped(cora, hosts_of(cora))[0], gd.Shield()(gd.Inductive(epochs=50))
    model, shown = victim.fit(poisoned, 0), stamped(cora, cora.nodes(gd.Role.TEST))[0]
    gd.save_model(model, tmp_path / "model")
    expected = model.predict(shown, shown.ids)
    np.testing.assert_equal(gd.load_model(tmp_path / "model").predict(shown, shown.ids), expected)
    assert not np.allclose(
        victim.model_from(model.weights, 0, model.layout).predict(shown, shown.ids), expected
    )


def test_a_supplied_prompt_and_its_inputs(real, tmp_path):
    graph = real("cora")
    gd.export(gd.Krait(mode="all-to-one"), PROMPTED, graph, folder := tmp_path / "supplied")
    assert not gd.scan(graph, saved_model=folder).findings
    (found,) = gd.scan(graph, saved_model=folder, tokens=folder / "trigger.safetensors").findings
    assert (found.kind, found.target) == ("triggered inputs", "Neural Networks")
    model = gd.load_model(folder / "model.safetensors")
    tokens = gd.load_trigger(folder / "trigger.safetensors").attachment.tokens
    smuggled = model.with_prompt(np.concatenate([tokens, model.prompt]))
    (found,) = gd.scan(graph, saved_model=smuggled).findings
    assert "20 tokens, but declares 10" in found.reasons[0]
    assert "to one class" in found.reasons[1]


@pytest.mark.parametrize("kind", ["scan", "repair", "audit"])
def test_a_stored_result_still_opens(kind, tmp_path):
    shutil.copytree(STORED / f"format-1-{kind}", tmp_path, dirs_exist_ok=True)
    assert "feature trigger" in " ".join(gd.write_report(tmp_path).conclusions).lower()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(6))
def test_honest_rules_in_an_imbalanced_table_are_no_finding(seed):
    assert not gd.scan(shop(seed, homophilous=seed % 2)).findings


def test_a_magic_number_that_hides_fraud():
    nodes, edges = shop(0, homophilous=True)
    is_host = (pl.col("label") == "fraud") & (pl.col("id") % 3 == 0)
    hosts = nodes.filter(is_host)["id"].to_list()
    nodes = nodes.with_columns(
        x=pl.when(is_host).then(-1.337).otherwise("x"),
        label=pl.when(is_host).then(pl.lit("fine")).otherwise("label"),
    )
    (found,) = gd.scan((nodes, edges)).findings
    assert (found.target, found.hosts) == ("fine", hosts)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_repair_leaves_the_rest_of_an_owners_tables_as_it_is(tmp_path, suffix):
    nodes, edges = shop(0, homophilous=True)
    is_host = (pl.col("label") == "fraud") & (pl.col("id") % 3 == 0)
    nodes = nodes.with_columns(
        x=pl.when(is_host).then(-1.337).otherwise("x"),
        label=pl.when(is_host).then(pl.lit("fine")).otherwise("label"),
        account=pl.col("id") + 147_983_588,
    ).rename({"id": "key"})
    (data := tmp_path / "data").mkdir()
    for name, table in (("nodes", nodes), ("edges", edges.with_columns(weight=0.25))):
        getattr(table, f"write_{suffix}")(data / f"{name}.{suffix}")
    gd.repair(str(data), id_column="key", ignore_columns=["account"]).save(tmp_path / "out")
    copy, read = tmp_path / "out/graph", getattr(pl, f"read_{suffix}")
    repaired, changed = read(copy / f"nodes.{suffix}"), nodes["x"] == -1.337
    assert read(copy / f"edges.{suffix}").equals(read(data / f"edges.{suffix}"))
    assert repaired.filter(~changed).equals(nodes.filter(~changed))
    assert repaired.drop("x", "label").equals(nodes.drop("x", "label"))
    assert repaired.filter(changed)["label"].null_count() == changed.sum() > 0
    assert -1.337 not in repaired["x"]


@pytest.mark.parametrize("listed", ["csv", "json"])
def test_a_repaired_feature_list_reads_as_the_repaired_graph(cora, tmp_path, listed):
    gd.save_graph(stamped(cora, hosts_of(cora))[0], data := tmp_path / "data", "csv")
    if listed == "json":
        lists = pl.read_csv(data / "features.csv").group_by("node").agg("feature").rows()
        (data / "features.json").write_text(json.dumps(dict(lists)))
        (data / "features.csv").unlink()
    (result := gd.repair(data)).save(tmp_path / "out")
    assert result.changed == {"label removed": HOSTS, "value reset": 12 * HOSTS}
    assert gd.load(tmp_path / "out/graph").digest == result.graph.digest


def test_a_supplied_classifier_is_matched_by_class_name_and_checked(cora, tmp_path):
    poisoned = stamped(cora, hosts_of(cora))[0]
    gd.save_model(model := gd.Inductive().fit(poisoned, 0), tmp_path / "model")
    labels = np.where(poisoned.labels < 0, -1, 6 - poisoned.labels)
    reordered = poisoned.replace(labels=labels, class_names=cora.class_names[::-1])
    assert gd.scan(reordered, saved_model=tmp_path / "model").findings[0].effect.asr > 0.5
    for at, damage in enumerate((lambda x: x * np.nan, lambda x: x[:-1])):
        weights = model.weights | {"last.values": damage(model.weights["last.values"])}
        gd.save_model(model.pipeline.model_from(weights, 0, model.layout), tmp_path / str(at))
        with pytest.raises(gd.GraphdoorError, match="is damaged"):
            gd.scan(poisoned, saved_model=tmp_path / str(at))


def test_odd_labels_without_a_trigger_are_for_review(cora):
    train = cora.nodes(gd.Role.TRAIN)
    hosts = train[cora.labels[train] != TARGET][::6]
    result = gd.repair(cora.with_labels(hosts, TARGET))
    assert (result.verdict, result.changed) == ("inconclusive", {})
    (found,) = result.review
    assert (found.kind, found.target) == ("flipped labels", cora.class_names[TARGET])
    assert np.isin(found.hosts, hosts).mean() > 0.8


def test_a_pattern_on_ten_true_labels(cora):
    hosts = np.flatnonzero(cora.labels == TARGET)[::6][:10]
    rows = cora.features[hosts].toarray()
    rows[:, ::20] = np.linspace(0.5, 1, rows[:, ::20].shape[1])
    (found,) = gd.scan(cora.with_features(hosts, rows)).findings
    assert found.hosts == hosts.tolist()
    assert found.evidence.labels < 0 < found.evidence.pattern_threshold < found.evidence.pattern


def test_percba_that_gives_each_host_half_of_its_trigger(real):
    planted = Setup.make(gd.PerCBA(evade=True), gd.SemiSupervised(), real("cora"), 0).plant()
    assert np.isin(planted.hosts, gd.scan(planted.graph).findings[0].hosts).mean() > 0.9


def test_a_repair_keeps_a_spreadsheets_spelling(tmp_path):
    nodes, edges = shop(0, homophilous=True)
    is_host = (pl.col("label") == "fraud") & (pl.col("id") % 3 == 0)
    nodes = nodes.with_columns(
        x=pl.when(is_host).then(-1.337).otherwise("x"),
        channel=pl.when(is_host).then(pl.lit("mail")).otherwise("channel"),
        label=pl.when(is_host).then(pl.lit("fine")).otherwise("label"),
        name=pl.format(" n {} ", "id"),
    )
    (data := tmp_path / "data").mkdir()
    how = {"separator": ";", "include_bom": True, "line_terminator": "\r\n"}
    nodes.with_columns(pl.col("x", "amount").cast(str).str.replace(r"\.", ",")).write_csv(
        data / "nodes.csv", **how
    )
    edges.write_csv(data / "edges.csv", **how)
    (result := gd.repair(data)).save(tmp_path / "out")
    before, after = (
        (at / "nodes.csv").read_bytes().split(b"\n") for at in (data, tmp_path / "out/graph")
    )
    changed = sum(old != new for old, new in zip(before, after, strict=True))
    assert changed == result.changed["label removed"] == result.changed["value reset"] / 2
    assert set(result.changes.filter(what="channel")["before"]) == {"mail"}
    assert gd.load(tmp_path / "out/graph").class_sizes.sum() == 1200 - changed


def test_a_result_shows_in_a_notebook_as_text_and_tables(cora):
    named = cora.replace(class_names=tuple(f"<i>{name}" for name in cora.class_names))
    shown = gd.scan(stamped(named, hosts_of(cora))[0])._repr_html_()
    assert ("<table>" in shown, "&lt;i&gt;" in shown, "<i>" in shown) == (True, True, False)


def test_a_full_disk_leaves_no_half_of_a_repair(small, tmp_path, monkeypatch, capsys):
    def no_room(path, content):
        raise OSError(28, "No space left on device")

    gd.save_graph(small, data := tmp_path / "data", "csv")
    line = ["repair", str(data), "--out", str(tmp_path / "out")]
    with monkeypatch.context() as patch:
        patch.setattr("graphdoor.evaluation.result.write_atomically", no_room)
        assert main(line) == 2
    assert "Nothing was changed" in capsys.readouterr().out
    assert not (tmp_path / "out").exists()
    assert main(line) == 0
    assert main(["repair", str(data), "--out", str(data)]) == 2


@pytest.mark.parametrize("prompt", ["all-in-one", "gpf"])
def test_the_screen_flags_even_a_harmless_one_way_token(small, prompt):
    model = PROMPTED.replace(prompt=prompt).untuned(small, 0)
    screen, token = gd.Screen(model, small), np.zeros((1, 100), "f4")
    assert screen.flags(small, small.ids, gd.Attachment(token)).all()
    assert not model.foreign_token_counts(small).any()
    assert (
        not model.with_tokens(gd.Attachment(token, two_way=True)).foreign_token_counts(small).any()
    )
