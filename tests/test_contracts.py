"""The one contract that every built-in attack, defence and detector keeps."""

from typing import ClassVar

import numpy as np
import pytest

import graphdoor as gd
from graphdoor import registry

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
METHODS = registry.ATTACKS | registry.DEFENSES | registry.DETECTORS


@pytest.mark.parametrize("name", METHODS)
def test_a_registered_method_has_its_name_a_docstring_and_a_public_class(name):
    kind = METHODS[name].load()
    assert (kind.name, bool(kind.__doc__)) == (name, True)
    assert getattr(gd, kind.__name__) is kind


@pytest.mark.parametrize("victim", [CLASSIFIER, PROMPTED], ids=lambda victim: victim.name)
@pytest.mark.parametrize("name", METHODS)
def test_a_method_keeps_the_contract_or_says_why_it_cannot(name, victim, monkeypatch, tmp_path):
    # A cache that cannot be written makes both of the contract's runs do the work.
    (tmp_path / "file").touch()
    monkeypatch.setenv("GRAPHDOOR_CACHE", str(tmp_path / "file"))
    method = METHODS[name].load().pick(BRIEFLY)
    if isinstance(method, gd.Defense):
        possible, check, arguments = not method.objection(victim), gd.check_defense, {}
    else:
        possible = method.requires <= victim.offers
        is_attack = isinstance(method, gd.Attack)
        check, arguments = (
            (gd.check_attack, {"most_hosts": 16}) if is_attack else (gd.check_detector, {})
        )
    if possible:
        check(method, victim, **arguments)
    else:
        with pytest.raises(gd.GraphdoorError, match="; use "):
            check(method, victim, **arguments)


def test_which_victim_each_defence_refuses():
    def refusing(victim):
        defenses = registry.DEFENSES.items()
        return {name for name, entry in defenses if entry.load()().objection(victim)}

    assert refusing(CLASSIFIER) >= {"gnn-svd", "noisy-fea", "noisy-emb"}
    assert refusing(PROMPTED) >= {"rigbd", "noisy-gnn"}
    assert not refusing(CLASSIFIER) & refusing(PROMPTED)
    assert refusing(CLASSIFIER.replace(tuned=False)) >= {"gnnguard", "noisy-gnn"}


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
    assert all((graph.labels[graph.nodes(gd.Role.TEST)] == -1).all() for graph in graphs)
    assert not any(
        "attacks" in type(given).__module__ or type(given).__name__ == "Tamper" for given in seen
    )
    assert not any(np.array_equal(given, hosts) for given in seen if isinstance(given, np.ndarray))
