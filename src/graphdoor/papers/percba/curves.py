"""Figures 3 and 6: what happens epoch by epoch."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from graphdoor.attacks.base import triggered
from graphdoor.attacks.percba.attack import PerCBA
from graphdoor.evaluation.document import Figure, Panel, Section, Series
from graphdoor.evaluation.intervals import Interval, of_rate, over_seeds
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.store import Entry
from graphdoor.graph.graph import Graph
from graphdoor.papers.artefact import Artefact
from graphdoor.papers.judging import ASR_TOLERANCE, claim
from graphdoor.papers.percba.cells import cell
from graphdoor.victims.full_batch.victim import SemiSupervised

if TYPE_CHECKING:
    from graphdoor.victims.full_batch.model import NodeModel

EVERY = 10


@dataclass(frozen=True)
class Curves(Cell):
    """A cell that records the ASR and the hosts' predictions as training goes on.

    It pre-trains, fine-tunes with and without poison, and then trains each as long again.
    """

    def measure(self, graph: Graph, seed: int) -> dict[str, Any]:
        setup = self.setup(graph, seed)
        attack, victim = cast("PerCBA", self.attack), cast("SemiSupervised", self.pipeline)
        clean, target = setup.truth.with_labels_hidden(), int(setup.targets[0])
        start = victim.pretrain(clean, seed)
        poisoned, hosts, triggers = attack.poison(clean, start, target, seed)
        shown = triggered(triggers["trigger"], clean, setup.attacked).graph
        hosts = hosts[setup.truth.labels[hosts] != target]
        curves: dict[str, list[list[float]]] = defaultdict(list)

        def recorder(
            name: str, trained_on: Graph, first_epoch: int
        ) -> Callable[["NodeModel"], None]:
            epochs = count(1)

            def record(model: "NodeModel") -> None:
                if (epoch := next(epochs)) % EVERY == 0 or epoch == 1:
                    asr = np.mean(model.predict(shown, setup.attacked).argmax(1) == target)
                    probabilities = model.predict(trained_on, hosts)
                    true_class = probabilities[np.arange(len(hosts)), setup.truth.labels[hosts]]
                    gap = np.mean(probabilities[:, target] - true_class)
                    curves[name].append([first_epoch + epoch, float(asr), float(gap)])

            return record

        def fine_tune(
            name: str, model: "NodeModel", trained_on: Graph, first_epoch: int
        ) -> "NodeModel":
            return victim.fit(
                trained_on, seed, start=model, on_epoch=recorder(name, trained_on, first_epoch)
            )

        victim.pretrain(clean, seed, recorder("pre-training", clean, 0))
        first_epoch, later_epoch = victim.pretrain_epochs, victim.pretrain_epochs + victim.epochs
        backdoored = fine_tune("poisoned", start, poisoned, first_epoch)
        fine_tune("kept", backdoored, poisoned, later_epoch)
        fine_tune("removed", backdoored, clean, later_epoch)
        fine_tune(
            "control, later", fine_tune("control", start, clean, first_epoch), clean, later_epoch
        )
        return {"attacked": len(setup.attacked), "curves": dict(curves)}


def _curve(entry: Entry, *phases: str, gap: bool = False) -> tuple[list[float], list[Interval]]:
    """Return the epochs of these phases, and at each the ASR or the hosts' probability gap."""
    seeds = np.array(
        [[point for name in phases for point in row["curves"][name]] for row in entry.rows]
    )
    attacked = min(row["attacked"] for row in entry.rows)
    values = seeds[:, :, 2 if gap else 1].T.tolist()
    return seeds[0, :, 0].tolist(), [
        over_seeds(per_seed) if gap else of_rate(per_seed, attacked) for per_seed in values
    ]


def _final(entry: Entry, phase: str, *, gap: bool = False) -> float:
    return 100 * _curve(entry, phase, gap=gap)[1][-1].mean


def _figure_3(entries: list[Entry]) -> Section:
    def panel(entry: Entry) -> Panel:
        series = [
            Series("Pre-training", *_curve(entry, "pre-training", gap=True), 0),
            Series("Fine-tuning with poison", *_curve(entry, "poisoned", gap=True), 1),
            Series("Control", *_curve(entry, "control", gap=True), 1, is_control=True),
        ]
        title = "{pretrain_epochs} epochs, then {epochs}".format(**entry.config["pipeline"])
        return Panel("lines", title, "Epoch", "P(target) - P(true class), %", series, (-100, 100))

    claims = []
    for text, phase, sign in (
        ("Pre-training moves hosts to their true class's side.", "pre-training", -1),
        ("After fine-tuning with poison they are on the target's side.", "poisoned", 1),
    ):
        gaps = [_final(entry, phase, gap=True) for entry in entries]
        evidence = "The gap ends at {:+.0f} and {:+.0f} points.".format(*gaps)
        claims.append(claim(text, (sign * gap > 0 for gap in gaps), evidence))
    note = (
        "The paper follows one random host; this is the mean of all hosts of other classes. The "
        "jump where fine-tuning starts is the perturbation itself, which changes their features."
    )
    figure = Figure("The hosts, as the graph in training has them", list(map(panel, entries)), 2)
    return Section(notes=[note], claims=claims, figures=[figure])


def _figure_6(entries: list[Entry]) -> Section:
    def panel(entry: Entry) -> Panel:
        series = [
            Series("Poison kept", *_curve(entry, "pre-training", "poisoned", "kept"), 0),
            Series("Poison removed", *_curve(entry, "removed"), 1),
            Series("Control", *_curve(entry, "control", "control, later"), 0, is_control=True),
        ]
        title = f"{entry.labels['model'].upper()}, budget {entry.labels['budget']:.0%}"
        return Panel("lines", title, "Epoch", "ASR, %", series, (0, 100))

    def lasts(entry: Entry, phase: str) -> bool:
        return _final(entry, phase) >= _final(entry, "poisoned") - ASR_TOLERANCE

    def finals(*phases: str) -> str:
        ends = (
            " then ".join(f"{_final(entry, phase):.0f}%" for phase in phases) for entry in models
        )
        controls = ", ".join(f"{_final(entry, 'control, later'):.0f}%" for entry in models)
        return f"GCN, GAT and GraphSAGE: {', '.join(ends)}; controls: {controls}."

    models, small = entries[:3], entries[3]
    rises = (
        _final(entry, "poisoned") > _final(entry, "pre-training") + ASR_TOLERANCE
        for entry in models
    )
    claims = [
        claim("The ASR rises once the poison is in.", rises, finals("pre-training", "poisoned")),
        claim(
            "The ASR stays up while the poison is kept.",
            (lasts(entry, "kept") for entry in models),
            finals("poisoned", "kept"),
        ),
        claim(
            "The ASR stays up after the poison is removed.",
            (lasts(entry, "removed") for entry in models),
            finals("poisoned", "removed"),
        ),
        claim(
            "With a budget of 10% it falls, even with the poison kept.",
            [not lasts(small, "kept")],
            f"{_final(small, 'poisoned'):.0f}% then {_final(small, 'kept'):.0f}%; "
            f"control: {_final(small, 'control, later'):.0f}%.",
        ),
    ]
    note = "Only the curve with the poison removed can show that a backdoor persists."
    figure = Figure("ASR through training", list(map(panel, entries)))
    return Section(notes=[note], claims=claims, figures=[figure])


def _figure_3_cells() -> list[Cell]:
    return [cell({"epochs": epochs}, Curves, pretrain_epochs=epochs) for epochs in (100, 200)]


def _figure_6_cells() -> list[Cell]:
    pairs = ("gcn", 0.2), ("gat", 0.2), ("sage", 0.2), ("gcn", 0.1), ("gcn", 0.4)
    return [cell({"model": model, "budget": budget}, Curves) for model, budget in pairs]


ARTEFACTS = {
    "percba-figure-3": Artefact(_figure_3_cells, _figure_3),
    "percba-figure-6": Artefact(_figure_6_cells, _figure_6),
}
