"""Building a sweep's cells from the labels of the paper's tables."""

from typing import Any, TypeVar

from graphdoor.attacks.krait.attack import Krait
from graphdoor.evaluation.methods import defended
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.victims.prompts.victim import PromptTuning

Kind = TypeVar("Kind", bound=Cell)
MODES = ("one-to-one", "all-to-one", "all-to-all")
METHODS = ("invoke", "interact", "modify")
VARIANTS: dict[str, dict[str, Any]] = {
    "Random": {"selection": "random", "alpha": 0},
    "LNH": {"alpha": 0},
    "Full": {},
    # Section III and Table V: half of the largest class, at random, becomes the smallest.
    "Section III": {
        "selection": "random",
        "alpha": 0,
        "rate": 0.5,
        "victim": "largest",
        "target": "smallest",
    },
}


def cell(kind: type[Kind], labels: dict[str, Any], **settings: Any) -> Kind:
    """Return the default CiteSeer-to-Cora cell, changed as `labels` and `settings` say."""
    given: dict[str, Any] = {"data": "cora", "source": "citeseer"} | labels | settings
    given |= VARIANTS[given.get("variant", "Full")] | {"black_box": given.get("surrogate")}
    victim = defended(PromptTuning.pick(given), [given.get("defense", "none")])
    return kind(
        given["data"], Krait.pick(given), victim, labels, most_seeds=given.get("most_seeds")
    )
