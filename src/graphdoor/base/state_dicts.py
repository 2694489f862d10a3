"""Other people's PyTorch weights, read without running any code of theirs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from graphdoor.base.errors import GraphdoorError
from graphdoor.base.files import write_atomically

SAFE_TORCH = "2.10"
"""Before it, a crafted file could get past `weights_only` (CVE-2025-32434, CVE-2026-24747)."""
REMEDY = "ask for the weights alone: safetensors.torch.save_file(module.state_dict(), path)"


def read_state_dict(path: Path) -> dict[str, Tensor]:
    """From safetensors, or from `torch.save` of a state_dict or of a checkpoint that holds one."""
    if not path.is_file():
        raise GraphdoorError(f"Cannot find {path}; name the file of the model's weights.")
    try:
        content: Any = load_file(path)
    except SafetensorError:
        content = _plain_values(path)
    parts = [content, *content.values()] if isinstance(content, Mapping) else []
    found = [content] if is_state_dict(content) else list(filter(is_state_dict, parts))
    if len(found) != 1:
        raise GraphdoorError(f"{path} holds {len(found) or 'no'} sets of weights; {REMEDY}.")
    return dict(found[0])


def write_state_dict(path: Path, state: Mapping[str, Tensor]) -> None:
    """As safetensors, with a copy of each tied tensor, which that format cannot share."""
    write_atomically(path, save({name: x.cpu().contiguous().clone() for name, x in state.items()}))


def _plain_values(path: Path) -> object:
    if torch.__version__ < SAFE_TORCH:  # It compares as a version, not as text.
        raise GraphdoorError(
            f"{path} is not safetensors, and this PyTorch cannot open it safely; install "
            f"torch>={SAFE_TORCH}."
        )
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise GraphdoorError(
            f"{path} is neither safetensors nor a plain state_dict, and a pickled object could "
            f"run code; {REMEDY}."
        ) from error


def is_state_dict(value: object) -> bool:
    if not isinstance(value, Mapping) or not value:
        return False
    return all(isinstance(name, str) and isinstance(x, Tensor) for name, x in value.items())
