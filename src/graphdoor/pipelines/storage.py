"""Trained models as safetensors files. Opening one runs no code."""

import json
from pathlib import Path
from typing import Any

from graphdoor.base.arrays import Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.tensors import read_tensors, write_tensors
from graphdoor.graph.columns import Columns
from graphdoor.pipelines.base import Model, Pipeline
from graphdoor.pipelines.node_model import NodeModel
from graphdoor.pipelines.prompt_model import PromptModel
from graphdoor.pipelines.prompt_tuning import PromptTuning
from graphdoor.pipelines.semi_supervised import SemiSupervised
from graphdoor.settings.pipelines import BUILT_IN_MODELS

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
    write_tensors(Path(path), "model", arrays, about)


def load_model(path: str | Path, pipeline: Pipeline | None = None) -> Model:
    """A model that predicts exactly as the saved one did.

    A file holds no code, so give the `pipeline` again if it had a defence or a module of your own.
    """
    arrays, about = read_tensors(Path(path), "model")
    stored, seed = json.loads(about["pipeline"]), int(about["seed"])
    listed = json.loads(about["columns"])
    columns = Columns.from_lists(listed) if listed else None
    pipeline = pipeline or _built_in(path, stored)
    if _identity(pipeline.describe()) != _identity(stored):
        raise GraphdoorError(f"{path} is from another pipeline; give one like {_identity(stored)}.")
    count = len(pipeline.defenses)
    pipeline = pipeline.remembering([_taken(arrays, f"defense {at}.") for at in range(count)])
    if isinstance(pipeline, SemiSupervised):
        return NodeModel(pipeline, arrays, seed, columns)
    assert isinstance(pipeline, PromptTuning)
    encoder = _taken(arrays, "encoder.")
    projection, prompt = arrays.pop("projection"), arrays.pop("prompt")
    return PromptModel(pipeline, seed, projection, encoder, prompt, arrays, columns)


def _taken(arrays: Named, prefix: str) -> Named:
    names = [name for name in arrays if name.startswith(prefix)]
    return {name.removeprefix(prefix): arrays.pop(name) for name in names}


def _built_in(path: str | Path, stored: dict[str, Any]) -> Pipeline:
    kind = {kind.name: kind for kind in (SemiSupervised, PromptTuning)}.get(stored["name"])
    if kind is None or stored["defenses"] or stored["model"] not in BUILT_IN_MODELS:
        raise GraphdoorError(f"{path} needs a defence or your own code; give its pipeline too.")
    return kind(**{name: value for name, value in stored.items() if name not in NOT_SETTINGS})


def _identity(described: dict[str, Any]) -> dict[str, Any]:
    """What changes a prediction. The user's file may have been edited since, so its hash is cut."""
    defenses = [{**defense, "code": None} for defense in described["defenses"]]
    egos: dict[str, Any] = {
        name: described[name] for name in ("hops", "ego_size") if name in described
    }
    model = str(described.get("model")).partition("#")[0]
    prompt = {"prompt": described.get("prompt", "all-in-one")} if egos else {}
    return {"name": described["name"], "model": model, "defenses": defenses, **egos, **prompt}
