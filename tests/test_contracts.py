"""The one contract that every built-in attack, defence and detector keeps."""

from typing import ClassVar

import numpy as np
import pytest

import graphdoor as gd
from graphdoor.defenses.registry import DEFENSES
from graphdoor.detection.registry import DETECTORS
from graphdoor.evaluation.methods import ATTACKS
from graphdoor.settings import catalogue

CLASSIFIER = gd.Inductive(epochs=20)
PROMPTED = gd.PromptTuning(rounds=1, pretrain_steps=0)
BRIEFLY = {
    "generator_epochs": 3,
    "critic_steps": 2,
    "steps": 3,
    "epochs": 20,
    "rounds": 3,
    "votes": 3,
}
METHODS = ATTACKS | DEFENSES | DETECTORS


def test_the_catalogue_lists_every_method():
    listed = catalogue.ATTACKS, catalogue.DEFENSES, catalogue.DETECTORS
    assert list(map(set, listed)) == [set(ATTACKS), set(DEFENSES), set(DETECTORS)]


@pytest.mark.parametrize("victim", [CLASSIFIER, PROMPTED], ids=lambda victim: victim.name)
@pytest.mark.parametrize("name", METHODS)
def test_a_method_keeps_the_contract_or_says_why_it_cannot(name, victim, monkeypatch, tmp_path):
    # A cache that cannot be written makes both of the contract's runs do the work.
    (tmp_path / "file").touch()
    monkeypatch.setenv("GRAPHDOOR_CACHE", str(tmp_path / "file"))
    method = METHODS[name].pick(BRIEFLY)
    if isinstance(method, gd.Attack):
        possible = (name == "krait") == (victim is PROMPTED)
        check, arguments = gd.check_attack, {"most_hosts": 16}
    elif isinstance(method, gd.Defense):
        others = ("rigbd", "noisy-gnn"), ("gnn-svd", "noisy-fea", "noisy-emb")
        possible, check, arguments = name not in others[victim is CLASSIFIER], gd.check_defense, {}
    else:
        possible, check, arguments = True, gd.check_detector, {}
    if possible:
        check(method, victim, **arguments)
    else:
        with pytest.raises(gd.GraphdoorError, match="; use "):
            check(method, victim, **arguments)


def reachable(root):
    """Every object that can be reached through attributes and containers."""
    found, waiting = {}, [root]
    while waiting:
        if id(item := waiting.pop()) not in found and not isinstance(item, type):
            found[id(item)] = item
            is_ours = type(item).__module__.startswith("graphdoor")
            waiting += getattr(item, "__dict__", {}).values() if is_ours else ()
            waiting += item.values() if isinstance(item, dict) else ()
            waiting += item if isinstance(item, list | tuple) else ()
    return list(found.values())


@pytest.mark.parametrize(
    ("attack", "victim"), [(gd.SBA(hosts=7), CLASSIFIER), (gd.Krait(rate=0.2), PROMPTED)]
)
def test_no_defence_or_detector_is_handed_the_truth(small, attack, victim):
    handed = []

    def record(_, *arguments):
        handed.extend(arguments)
        return arguments[0]

    class Watching(gd.Defense):
        name: ClassVar[str] = "watching"
        on_graph = on_training_graph = on_subgraphs = record

    class Looking(gd.Detector):
        name: ClassVar[str] = "looking"

        def score(self, *arguments):
            return gd.Scores(record(self, *arguments).degrees)

    result = gd.run(attack, Watching()(victim), small, seeds=1, detectors=[Looking()])
    seen, hosts = reachable(handed), result.trials[0].hosts
    graphs = [item for item in seen if isinstance(item, gd.Graph)]
    assert len(graphs) >= 2
    assert all((at.labels[at.nodes(gd.Role.TEST)] == -1).all() for at in graphs)
    assert not any("attacks" in type(at).__module__ or type(at).__name__ == "Tamper" for at in seen)
    assert not any(np.array_equal(at, hosts) for at in seen if isinstance(at, np.ndarray))
