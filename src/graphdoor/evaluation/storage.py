"""Trained models as safetensors files. Opening one runs no code."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from graphdoor.base.arrays import Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.base.tensors import read_tensors, write_tensors
from graphdoor.defenses.registry import DEFENSES
from graphdoor.graph.columns import Columns
from graphdoor.settings.pipelines import is_built_in_model
from graphdoor.victims.base import Model, Pipeline, WithBackbone
from graphdoor.victims.node_model import NodeModel
from graphdoor.victims.prompt_model import PromptModel
from graphdoor.victims.prompt_tuning import PromptTuning
from graphdoor.victims.semi_supervised import SemiSupervised

NOT_SETTINGS = ("name", "defenses", "device", "source", "source_hash", "encoder", "encoder_hash")


def save_model(model: Model, path: str | Path) -> None:
    """Write a model, with a prompt model's encoder and projection, to a new file."""
    arrays = dict(model.learnt())
    assert isinstance(model, NodeModel | PromptModel)
    if isinstance(model, PromptModel):
        arrays["projection"] = model.projection
        arrays |= {f"encoder.{name}": array for name, array in model.encoder.items()}
    for at, defense in enumerate(model.pipeline.defenses):
        arrays |= {f"defense {at}.{name}": array for name, array in defense.memory.items()}
    about = {"pipeline": json.dumps(model.pipeline.describe()), "seed": str(model.seed)}
    about["columns"] = json.dumps(model.columns and model.columns.as_lists())
    about["classes"] = json.dumps(model.classes)
    write_tensors(Path(path), "model", arrays, about)


def load_model(path: str | Path, pipeline: Pipeline | None = None) -> Model:
    """A model that predicts exactly as the saved one did.

    A file holds no code, so give the `pipeline` again if it had a defence or a module of your own.
    """
    try:
        return _read(path, pipeline)
    except (KeyError, TypeError, ValueError) as error:
        raise GraphdoorError(f"{path} is damaged ({error!r}); save or copy it again.") from error


def _read(path: str | Path, pipeline: Pipeline | None) -> Model:
    arrays, about = read_tensors(Path(path), "model")
    stored, seed = json.loads(about["pipeline"]), int(about["seed"])
    classes = tuple(json.loads(about.get("classes", "[]")))
    listed = json.loads(about["columns"])
    columns = Columns.from_lists(listed) if listed else None
    pipeline = pipeline or _built_in(path, stored)
    if _identity(pipeline.describe()) != _identity(stored):
        raise GraphdoorError(f"{path} is from another pipeline; give one like {_identity(stored)}.")
    count = len(pipeline.defenses)
    pipeline = pipeline.remembering([_taken(arrays, f"defense {at}.") for at in range(count)])
    if not all(at.dtype == np.float32 and np.isfinite(at).all() for at in arrays.values()):
        raise ValueError("weights must be finite, and float32")
    if isinstance(pipeline, SemiSupervised):
        _check_layers(pipeline, arrays)
        return NodeModel(pipeline, arrays, seed, columns, classes)
    assert isinstance(pipeline, PromptTuning)
    encoder = _taken(arrays, "encoder.")
    projection, prompt = arrays.pop("projection"), arrays.pop("prompt")
    _check_layers(pipeline, encoder)
    head = {name: arrays[name] for name in ("matrix", "bias", "mean", "scale")}
    return PromptModel(pipeline, seed, projection, encoder, prompt, head, columns, classes)


def _check_layers(pipeline: WithBackbone, weights: Named) -> None:
    if is_built_in_model(pipeline.model):
        inputs, hidden = weights["first.values"].shape
        widths = inputs, hidden, weights["last.values"].shape[-1]
        expected = pipeline.architecture.initial_weights(widths, stream(0, "shapes"))
        if any(weights[name].shape != array.shape for name, array in expected.items()):
            raise ValueError("the layers' shapes disagree")


def _taken(arrays: Named, prefix: str) -> Named:
    names = [name for name in arrays if name.startswith(prefix)]
    return {name.removeprefix(prefix): arrays.pop(name) for name in names}


def _built_in(path: str | Path, stored: dict[str, Any]) -> Pipeline:
    kind = {kind.name: kind for kind in (SemiSupervised, PromptTuning)}.get(stored["name"])
    is_own = any("code" in defense for defense in stored["defenses"])
    if kind is None or is_own or not is_built_in_model(stored["model"]):
        raise GraphdoorError(f"{path} needs your own code; load it in Python, with its pipeline.")
    pipeline = kind(**{name: value for name, value in stored.items() if name not in NOT_SETTINGS})
    for defense in stored["defenses"]:
        pipeline = DEFENSES[defense["name"]].pick(defense)(pipeline)
    return pipeline


def _identity(described: dict[str, Any]) -> dict[str, Any]:
    """What changes a prediction. The user's file may have been edited since, so its hash is cut."""
    defenses = [{**defense, "code": None} for defense in described["defenses"]]
    egos: dict[str, Any] = {
        name: described[name] for name in ("hops", "ego_size") if name in described
    }
    model = str(described.get("model")).partition("#")[0]
    prompt = {"prompt": described.get("prompt", "all-in-one")} if egos else {}
    return {"name": described["name"], "model": model, "defenses": defenses, **egos, **prompt}
