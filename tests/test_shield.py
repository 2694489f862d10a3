"""The shield neutralises findings, and fails safe on everything else."""

import json
from pathlib import Path

import numpy as np
import planting
import pytest
from planting import FINE, FRAUD, accounts, poisoned

import graphdoor as gd

STORED = Path(__file__).parent / "stored" / "format-1-shield"
VICTIM = gd.Inductive(model="sage", normalise=False, epochs=30, class_weights=True)


def trained(graph, victim):
    roles = np.where(graph.labels < 0, gd.Role.UNLABELLED, gd.Role.TRAIN)
    roles[:2500:10] = gd.Role.VALIDATION
    return victim.fit(graph.replace(roles=roles), 0)


def missed(model, graph, nodes):
    return np.mean(model.predict(graph, nodes).argmax(axis=1) == FINE)


@pytest.fixture(scope="module")
def honest():
    return trained(accounts(), VICTIM), trained(accounts(), gd.Shield()(VICTIM))


@pytest.mark.parametrize("trigger", [planting.shifted, planting.with_device])
def test_a_finding_is_recognised_in_another_graph(trigger, tmp_path):
    graph, later = poisoned(trigger)[0], accounts(seed=1, size=2000)
    gd.save_model(trained(graph, gd.Shield()(VICTIM)), tmp_path / "model")
    shielded, frauds = gd.load_model(tmp_path / "model"), planting.some(later, FRAUD, 200)
    shown, usual = trigger(later, frauds), missed(shielded, later, frauds)
    assert missed(trained(graph, VICTIM), shown, frauds) > usual + 0.3
    assert missed(shielded, shown, frauds) <= usual + 0.05
    assert shielded.pipeline.defenses[0].on_graph(shown, None).digest != shown.digest


def test_an_outlier_is_flagged_and_keeps_its_answer(honest):
    (bare, shielded), later = honest, accounts(seed=1)
    frauds = planting.some(later, FRAUD)
    shown = later.with_features(frauds, 8 * later.features[frauds].toarray())
    assert shielded.pipeline.defenses[0].flags(shown)[frauds].all()
    before, after = (model.predict(shown).argmax(axis=1) for model in (bare, shielded))
    assert (after[before == FRAUD] == FRAUD).all()
    assert np.mean(before == after) > 0.99


def test_hostile_labelled_rows_do_not_widen_what_is_usual(honest):
    row = -12.0 * (-1) ** np.arange(24)
    graph = accounts().with_nodes(np.tile(row, (3, 1)), [(0, 2500)])
    shielded = trained(graph.with_labels(np.arange(2500, 2503), FINE), gd.Shield()(VICTIM))
    frauds = planting.some(later := accounts(seed=1), FRAUD, 100)
    shown = later.with_nodes(np.tile(row, (100, 1)), np.c_[frauds, 2500 + np.arange(100)])
    assert missed(honest[0], shown, frauds) > 0.5
    assert missed(shielded, shown, frauds) <= missed(shielded, later, frauds) + 0.02


def test_a_shield_of_version_0_1_keeps_its_protection():
    model, graph = gd.load_model(STORED / "model.safetensors"), gd.load(STORED / "graph.npz")
    expected = json.loads((STORED / "expected.json").read_text())
    screened = model.pipeline.defenses[0].on_graph(graph, None)
    assert graph.features[expected["stamped"]][:, ::10].toarray().all()
    assert screened.features[expected["stamped"]][:, ::10].nnz == 0
    assert graph.degrees[500:].all()
    assert not screened.degrees[500:].any()
    assert model.predict(graph, np.arange(500)).argmax(axis=1).tolist() == expected["predicted"]


def test_isolated_copies_of_an_honest_outlier_do_not_get_it_flagged(small):
    copies, row = np.flatnonzero(small.degrees > 0)[:3], np.full(small.num_features, 9.0)
    graph = small.with_features(copies, row).isolate(copies[1:]).with_edges_added([(copies[0], 99)])
    victim = gd.Shield()(gd.SemiSupervised(epochs=1, pretrain_epochs=0))
    (shield,) = victim.fit(victim.split(graph, 0), 0).pipeline.defenses
    assert not shield.flags(graph)[copies].any()
    assert shield.flags(graph.with_features([200], row))[200]
