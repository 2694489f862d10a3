"""Trained models as safetensors files. Opening one runs no code."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from graphdoor import registry
from graphdoor.base.arrays import Named, shapes
from graphdoor.base.errors import GraphdoorError, as_path, expect
from graphdoor.base.tensors import read_tensors, write_tensors
from graphdoor.graph.layout import Layout
from graphdoor.models.autograd import OUTPUT
from graphdoor.models.names import MODELS
from graphdoor.victims.base import Victim
from graphdoor.victims.model import Model

NOT_RESTORED = ("defenses", "device", "source", "encoder")
"""Settings that are about another machine, or that need more than their stored value."""
PREDICTION_SETTINGS = {
    "hops": None,
    "ego_size": None,
    "prompt": "all-in-one",
    "edges": "undirected",
}
"""Settings that change a prediction but no shape, each with its value where none is stored."""


def save_model(model: Model, path: str | Path) -> None:
    """Write a model, with what its defences have learnt, to a new file."""
    expect(model, Model, "model", "give a model that a built-in victim's fit returned")
    arrays = dict(model.stored_arrays())
    for index, defense in enumerate(model.pipeline.defenses):
        arrays |= {f"defense {index}.{name}": array for name, array in defense.memory.items()}
    metadata = {"pipeline": json.dumps(model.pipeline.describe()), "seed": str(model.seed)}
    write_tensors(as_path(path, "file"), "model", arrays, metadata | model.layout.metadata())


def load_model(path: str | Path, pipeline: Victim | None = None) -> Model:
    """Read a model, which predicts exactly as the saved one did.

    A file holds no code, so give the victim `pipeline` again if it had a defence or a module of
    your own.
    """
    arrays, metadata = read_tensors(as_path(path, "file"), "model")
    try:
        stored, layout = json.loads(metadata["pipeline"]), Layout.from_metadata(metadata)
        victim = (
            _built_in(path, stored) if pipeline is None else registry.method("victim", pipeline)
        )
        if (identity := _identity(stored)) != _identity(victim.describe(), like=identity):
            raise GraphdoorError(f"{path} is from another pipeline; give one like {identity}.")
        count = len(victim.defenses)
        victim = victim.with_memories(
            [_pop_prefixed(arrays, f"defense {index}.") for index in range(count)]
        )
        _check_arrays(arrays, victim.expected_shapes(arrays, layout))
        model: Model = victim.model_from(arrays, int(metadata["seed"]), layout)
    except (LookupError, TypeError, ValueError) as error:
        other = "" if pipeline is None else ", or is from another pipeline"
        raise GraphdoorError(
            f"{path} is damaged{other} ({error}); save or copy it again."
        ) from error
    return model


def _check_arrays(arrays: Named, expected: dict[str, tuple[int, ...]]) -> None:
    if not all(x.dtype == np.float32 and np.isfinite(x).all() for x in arrays.values()):
        raise ValueError("weights must be finite, and float32")
    actual = shapes(arrays)
    for name in sorted(actual.keys() | expected.keys()):
        is_optional = name.endswith(OUTPUT) and name not in actual  # Format 1 has none.
        if actual.get(name) != expected.get(name) and not is_optional:
            raise ValueError(f"{name} has shape {actual.get(name)}, not {expected.get(name)}")


def _pop_prefixed(arrays: Named, prefix: str) -> Named:
    names = [name for name in arrays if name.startswith(prefix)]
    return {name.removeprefix(prefix): arrays.pop(name) for name in names}


def _built_in(path: str | Path, stored: dict[str, Any]) -> Victim:
    has_code = any("code" in part for part in (stored, *stored["defenses"]))
    if stored["name"] not in registry.VICTIMS or has_code or stored["model"] not in MODELS:
        raise GraphdoorError(f"{path} needs your own code; load it in Python, with its pipeline.")
    settings = {name: value for name, value in stored.items() if name not in NOT_RESTORED}
    victim: Victim = registry.VICTIMS[stored["name"]].load().pick(settings)
    for defense in stored["defenses"]:
        victim = registry.DEFENSES[defense["name"]].load().pick(defense)(victim)
    return victim


def _identity(described: dict[str, Any], like: dict[str, Any] | None = None) -> dict[str, Any]:
    """Return the settings that change a prediction.

    Hashes of the user's code are left out, since its file may have been edited since.
    """
    model = str(described.get("model")).partition("#")[0]
    if like and like["model"] == "partial":  # Format 1 says no more about such a module.
        model = "partial"
    defenses = [{**defense, "code": None} for defense in described["defenses"]]
    settings = {name: described.get(name, default) for name, default in PREDICTION_SETTINGS.items()}
    return {"name": described["name"], "model": model, "defenses": defenses, **settings}
