"""Arrays in safetensors files, which hold no code."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from graphdoor.base.errors import GraphdoorError
from graphdoor.base.files import write_atomically


def write_tensors(path: Path, kind: str, arrays: dict[str, Any], about: dict[str, str]) -> None:
    if path.exists():
        raise GraphdoorError(f"{path} exists; choose another name.")
    packed = {name: np.array(array, order="C") for name, array in arrays.items()}
    write_atomically(path, save(packed, {"graphdoor": kind, "format": "1", **about}))


def read_tensors(path: Path, kind: str | None = None) -> tuple[dict[str, Any], dict[str, str]]:
    """The arrays and the text about them. With a `kind`, the file must be ours, of that kind."""
    try:
        with safe_open(path, "numpy") as file:
            arrays, about = {name: file.get_tensor(name) for name in file.keys()}, file.metadata()  # noqa: SIM118
    except (OSError, SafetensorError, TypeError) as error:
        raise GraphdoorError(
            f"Cannot read {path} as safetensors ({error}). Pickles are never opened; write float32 "
            "weights with safetensors.torch.save_file(module.state_dict(), path)."
        ) from error
    about = about or {}
    if kind and (about.get("graphdoor"), about.get("format")) != (kind, "1"):
        raise GraphdoorError(f"{path} is not a {kind} of format 1; name one that graphdoor wrote.")
    return arrays, about
