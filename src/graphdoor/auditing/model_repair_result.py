"""What the repair of a model gives back, and stores."""

from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, Field

from graphdoor.evaluation.export import MODEL_FILE
from graphdoor.evaluation.result import StoredResult
from graphdoor.evaluation.storage import save_model
from graphdoor.victims.model import Model


class Quality(BaseModel, frozen=True):
    """On labels that the cleaned model was not trained on."""

    accuracy: float | None
    recall: dict[str, float]


class ModelRepairResult(StoredResult):
    """What `repair` gives back when it is given a model."""

    WRITER: ClassVar[str] = "repair"

    kind: Literal["model repair"] = "model repair"
    held_out: dict[str, int]
    """How many labels of each class were held out."""
    before: Quality
    after: Quality
    agreement: float
    """The share of all nodes to which the two models give the same class."""
    protected: list[str]
    """The classes whose loss of recall the report warns of."""
    notes: list[str]
    model: Any = Field(default=None, exclude=True, repr=False)
    """A new `torch.nn.Module` of the given class. `load` does not read it back."""

    @property
    def accuracy_before(self) -> float | None:
        return self.before.accuracy

    @property
    def accuracy_after(self) -> float | None:
        return self.after.accuracy

    def save_others(self, folder: Path) -> None:
        if isinstance(self.model, Model):
            save_model(self.model, folder / MODEL_FILE)
        elif self.model is not None:
            from graphdoor.base.state_dicts import write_state_dict

            write_state_dict(folder / MODEL_FILE, self.model.state_dict())
