"""The settings that choose how a victim that trains on the whole graph splits it."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from graphdoor.tasks.base import SplitProtocol
from graphdoor.tasks.nodes import AllLabels, FewLabels, UnseenTestNodes
from graphdoor.victims.base import Victim

ProtocolName = Literal["few-labels", "all-labels", "inductive"]


class WithProtocol(Victim):
    """A victim whose split is chosen by its `protocol`: few labels, or inductive."""

    SPLIT_SETTINGS: ClassVar[frozenset[str]] = frozenset({"label_rate"})

    protocol: ProtocolName = "few-labels"
    """Few or all labels in one whole graph, or UGBA's split, with test nodes unseen in training."""
    label_rate: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Share of nodes with a label. By default the data set's usual rate, or 20 per class."""

    @property
    def split_protocol(self) -> SplitProtocol:
        if self.protocol == "few-labels":
            return FewLabels(self.label_rate)
        if self.protocol == "all-labels":
            return AllLabels()
        return UnseenTestNodes(self._normalises_rows())

    def _normalises_rows(self) -> bool:
        return False

    @model_validator(mode="after")
    def _refuse_an_unused_rate(self) -> Self:
        is_fixed = self.protocol != "few-labels"
        self._refuse_unused("label_rate", when=is_fixed, because=f"in the {self.protocol} split")
        return self
