"""Building a sweep's cells from the labels of the paper's tables."""

from typing import Any

from graphdoor.attacks.percba.attack import PerCBA
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.victims.full_batch.victim import SemiSupervised


def cell(
    labels: dict[str, Any], kind: type[Cell] = Cell, attack: type[PerCBA] = PerCBA, **settings: Any
) -> Cell:
    """Return the default cell, a GCN on Cora, changed as `labels` and `settings` say."""
    given = {"data": "cora"} | labels | settings
    return kind(given["data"], attack.pick(given), SemiSupervised.pick(given), labels)
