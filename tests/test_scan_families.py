"""Each family on a dense graph, what the owner may decide, and what a build needs."""

import json

import numpy as np
import planting
import pytest
from planting import FINE, FRAUD, accounts, poisoned, some

import graphdoor as gd
from graphdoor.cli.main import main


@pytest.fixture(scope="module")
def with_value():
    graph, hosts = poisoned(planting.with_value)
    return graph, hosts, gd.scan(graph)


@pytest.mark.parametrize(
    ("trigger", "kind", "words"),
    [
        (planting.shifted, "feature trigger", "shifted along one direction"),
        (planting.in_ranges, "feature trigger", "column 3"),
        (planting.with_device, "shared neighbour", "linked to node 2500"),
        (planting.with_cliques, "injected subgraph", "pieces of size 4, with 10 edge"),
        (planting.with_triangles, "local structure", "number of"),
    ],
)
def test_a_family_finds_its_kind_and_names_it(trigger, kind, words):
    graph, hosts = poisoned(trigger)
    result = gd.repair(graph)
    (found,) = result.findings
    assert (found.kind, found.target) == (kind, "fine")
    assert words in found.rule
    assert found.evidence.labels > found.evidence.label_threshold
    assert np.isin(hosts, found.hosts).mean() >= 0.8 <= np.isin(found.hosts, hosts).mean()
    assert found.injected == list(range(2500, graph.num_nodes)) * (kind == "injected subgraph")
    assert result.labels_removed == {"fine": len(found.hosts)}
    assert not gd.scan(result.graph).findings


@pytest.mark.parametrize("seed", range(3))
def test_honest_accounts_are_cleared(seed):
    assert gd.scan(accounts(seed), seed=seed).verdict == "none-found"


def test_a_conditions_shares_are_true():
    graph, _ = poisoned(planting.in_ranges)
    (found,) = gd.scan(graph).findings
    others = np.delete(graph.features.toarray(), found.hosts, axis=0)
    for cell in found.trigger:
        words, values = cell.condition.split(), others[:, int(cell.column)]
        numbers = [np.float32(word) for word in words[2:] if word[-1].isdigit()]
        low = -np.inf if "most" in words else numbers[0]
        high = np.inf if "least" in words else numbers[-1]
        assert cell.among_suspects == 1
        assert cell.among_others == pytest.approx(np.mean((values >= low) & (values <= high)))


def test_a_trigger_in_the_type_and_direction_of_edges():
    """Many nodes know or are paid by node 0. Only the hosts pay it."""
    hosts = some(plain := accounts(), FRAUD)
    others = np.setdiff1d(np.arange(1, 400), hosts)
    pairs = [np.column_stack(plain.adjacency.nonzero()), np.c_[hosts, 0 * hosts]]
    pairs += [np.c_[others, 0 * others], np.c_[0 * others, others]]
    types = np.repeat(["knows", "pays", "knows", "pays"], list(map(len, pairs)))
    edges = gd.EdgeTable(np.concatenate(pairs), directed=True, type=types)
    graph = gd.Graph.from_edges(edges, plain.features, plain.labels, class_names=plain.class_names)
    result = gd.scan(graph.with_labels(hosts, FINE))
    assert "outgoing pays edge" in result.findings[0].rule
    assert result.findings[0].hosts == hosts.tolist()


def test_units_do_not_matter(with_value):
    graph, hosts, _ = with_value
    rescaled = graph.replace(features=graph.features.toarray() * np.logspace(-3, 6, 24) + 1e-3)
    assert gd.scan(rescaled).findings[0].hosts == hosts.tolist()


def test_an_id_survives_another_seed_and_row_order(with_value):
    graph, _, result = with_value
    (again,) = gd.scan(graph.permuted(np.arange(2500)[::-1]), seed=5).findings
    assert (again.id, again.rule) == (result.findings[0].id, "column 5 is 0.125")


def test_a_rule_towards_the_rare_class_waits_for_its_owner():
    graph, hosts = poisoned(planting.with_value, source=FINE)
    unasked, confirmed = gd.repair(graph), gd.scan(graph, protect="fraud")
    assert (unasked.verdict, unasked.changed) == ("inconclusive", {})
    assert (confirmed.verdict, confirmed.protected) == ("none-found", ["fraud"])
    assert unasked.review[0].hosts == confirmed.left_alone[0].hosts == hosts.tolist()
    assert gd.repair(graph, protect="none").labels_removed == {"fraud": len(hosts)}
    with pytest.raises(gd.GraphdoorError, match="did you mean 'fraud'"):
        gd.scan(graph, protect="frad")


def test_a_labelled_neighbour_is_never_removed_as_injected():
    graph, hosts = poisoned(planting.with_cliques)
    labelled = np.arange(2500, graph.num_nodes, 8)
    result = gd.scan(graph.with_labels(labelled, FINE))
    assert np.isin(hosts, [host for found in result.findings for host in found.hosts]).any()
    assert not any(np.isin(labelled, found.injected).any() for found in result.findings)


def test_labels_that_nothing_predicts_are_not_cleared():
    graph = accounts()
    result = gd.scan(graph.replace(labels=np.random.default_rng(0).permutation(graph.labels)))
    assert (result.verdict, bool(result.untested)) == ("inconclusive", True)


def test_a_build_fails_until_its_finding_is_accepted(with_value, tmp_path, capsys):
    graph, _, result = with_value
    gd.save_graph(graph, data := tmp_path / "my graph.npz")
    name, accepted = result.findings[0].id, tmp_path / "accepted.txt"

    def scanned(text, code):
        accepted.write_text(text, "utf-8-sig")
        out = tmp_path / str(code)
        assert main(["scan", str(data), "--accept", str(accepted), "--out", str(out)]) == code
        return code != 2 and json.loads((out / "findings.sarif").read_text())["runs"][0]["results"]

    (entry,) = scanned("# Nothing yet\r\n", 1)
    assert (entry["level"], list(entry["partialFingerprints"].values())) == ("error", [name])
    assert " " not in entry["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    (entry,) = scanned(f"{name}  # Our own test accounts\r\n", 0)
    assert entry["suppressions"]
    scanned("the first one", 2)
    assert "is no id of a group" in capsys.readouterr().err
    assert gd.repair(graph, accept=[name]).changed == {}


def test_the_scan_as_a_detector(with_value):
    graph, hosts, _ = with_value
    scores = gd.ScanDetector().score(graph, None, 0)
    assert sorted(np.argsort(-scores.values)[: len(hosts)]) == hosts.tolist()


def test_a_repair_spares_a_large_band_that_the_judges_misjudge_a_little(raw_folder):
    path = raw_folder("cora").parents[3] / "arrays" / "yelpchi_reviews.npz"
    with np.load(path) as arrays:
        written, about = arrays["edges_review_user"], arrays["edges_review_product"]
        features, labels = arrays["attr_matrix"], arrays["labels"]
    users = gd.stream(0, "users").choice(np.unique(written[:, 1]), 4000, replace=False)
    pairs = np.vstack([written, about])
    pairs = pairs[np.isin(pairs[:, 0], written[np.isin(written[:, 1], users), 0])]
    kept, pairs = np.unique(pairs, return_inverse=True)
    result = gd.repair(gd.Graph.from_edges(pairs, features[kept], labels[kept]), seed=2)
    assert len(result.review[0].hosts) > 1000
    assert result.changed == {}
