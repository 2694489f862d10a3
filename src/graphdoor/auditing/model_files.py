"""Opening the model that a scan or a repair is given."""

import json
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from graphdoor import registry
from graphdoor.base.errors import GraphdoorError, expect
from graphdoor.evaluation.export import MODEL_FILE
from graphdoor.evaluation.storage import NOT_RESTORED, load_model
from graphdoor.graph.graph import Graph

if TYPE_CHECKING:
    from torch.nn import Module


def opened_model(saved_model: Any, model: Any, graph: Graph) -> "Module":
    """`saved_model` is a module, a state_dict, or a file or folder. `model` builds the module."""
    from torch.nn import Module

    from graphdoor.base.state_dicts import is_state_dict, read_state_dict
    from graphdoor.models.supplied import module_with

    if isinstance(saved_model, str | PathLike):
        path = Path(saved_model).expanduser()
        path = path / MODEL_FILE if path.is_dir() else path
        if "graphdoor" in (metadata := _metadata(path)):
            pipeline = None if model is None else _pipeline(metadata, model)
            saved_model, model = load_model(path, pipeline), None
        else:
            saved_model = read_state_dict(path)
    if is_state_dict(saved_model):
        if model is None:
            raise GraphdoorError(
                "The weights do not say which module they belong to; add --model FILE.py:CLASS."
            )
        return module_with(dict(saved_model), model, graph.num_features, graph.num_classes)
    if model is not None:
        raise GraphdoorError("A model's class goes with its weights; give those as --saved-model.")
    return expect(saved_model, Module, "saved model", "give a torch.nn.Module or a file of weights")


def _metadata(path: Path) -> dict[str, str]:
    with suppress(OSError, SafetensorError), safe_open(path, "numpy") as file:
        return file.metadata() or {}
    return {}


def _pipeline(metadata: dict[str, str], model: Any) -> Any:
    """The victim that one of our own files describes, around the user's module."""
    with suppress(LookupError, TypeError, ValueError):  # Opening the file then says what is wrong.
        stored = json.loads(metadata["pipeline"])
        settings = {name: stored[name] for name in stored if name not in NOT_RESTORED}
        return registry.VICTIMS[stored["name"]].load().pick(settings | {"model": model})
    return None
