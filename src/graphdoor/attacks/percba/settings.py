"""PerCBA's settings."""

from typing import Literal, Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from graphdoor.attacks.base import Attack
from graphdoor.attacks.patterns import ColumnNames
from graphdoor.base.settings import ClassName, Share


class PerCBASettings(Attack):
    target: ClassName = "largest"
    """The class to turn triggered nodes into: a name, a number, smallest or largest."""
    hosts: PositiveInt | None = None
    """Unlabelled nodes to poison. By default 100, or 4% of all nodes if that is fewer."""
    columns: ColumnNames = None
    """The columns that the attacker controls, by name or position. Each then keeps its type too."""
    trigger: Literal["uniform", "random", "dense"] = "uniform"
    """Whether the trigger's columns are evenly spaced, random or adjacent."""
    trigger_size: PositiveInt | None = None
    """Columns in the trigger. By default 60, or a fifth of the columns if that is fewer."""
    budget: Share = 0.2
    """Share of a node's columns that the perturbation may change."""
    budget_layout: Literal["window", "random"] = "window"
    """Whether those columns lie around the node's first non-zero one, or anywhere."""
    radius: NonNegativeFloat = 16.0
    """L2 bound on a node's perturbation, in units of each column's range."""
    steps: NonNegativeInt = 60
    """PGD steps. They shrink evenly, and are 2.5 x radius long in all."""
    ccdf_x: float = 0.5
    """With regulation, hosts get Phi(x) of their perturbation, and other nodes 1 - Phi(x)."""
    regulate: bool = True
    """Apply Eq. 9 and 10. Otherwise hosts get their whole perturbation, and no other node any."""
    evade: bool = False
    """Evade the scan: hosts keep their edges and usual values, and each has half the trigger."""

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        self._refuse_unused("ccdf_x", when=self.evade or not self.regulate, because="unregulated")
        return self
