"""Arrays in safetensors files, which hold no code."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from graphdoor.base.errors import GraphdoorError
from graphdoor.base.files import write_atomically
from graphdoor.base.hashing import digest

FORMAT = "2"
"""Format 1 had no checksum, and no scaling of rows."""


def write_tensors(path: Path, kind: str, arrays: dict[str, Any], about: dict[str, str]) -> None:
    if path.exists():
        raise GraphdoorError(f"{path} exists; choose another name.")
    packed = {name: np.array(array, order="C") for name, array in arrays.items()}
    about = {"graphdoor": kind, "format": FORMAT, **about}
    try:
        write_atomically(path, save(packed, about | {"checksum": _checksum(packed, about)}))
    except OSError as error:
        raise GraphdoorError(f"Cannot write {path} ({error.strerror}); choose another.") from error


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
    if kind and (about.get("graphdoor") != kind or about.get("format") not in ("1", FORMAT)):
        raise GraphdoorError(
            f"{path} is not a {kind} of format 1 or {FORMAT}; name one that graphdoor wrote."
        )
    has_checksum = kind and (about["format"] != "1" or "checksum" in about)
    if has_checksum and about.pop("checksum", None) != _checksum(arrays, about):
        raise GraphdoorError(f"{path} is damaged: its checksum differs; save or copy it again.")
    return arrays, about


def _checksum(arrays: dict[str, Any], about: dict[str, str]) -> str:
    """It shows damage, not tampering: whoever changes a file can write a new one."""
    names = sorted(arrays)
    return digest(json.dumps([names, about], sort_keys=True), *(arrays[name] for name in names))
