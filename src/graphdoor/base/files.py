"""Writing files so that a reader never meets half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from uuid import uuid4

from graphdoor.base.errors import GraphdoorError


def write_atomically(path: Path, content: bytes | str) -> None:
    """Write all of `content` to `path`, or leave the file as it was."""
    draft = _draft_of(path)
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder to fill, which becomes `path` only if the block succeeds."""
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise GraphdoorError(f"{path} exists and is not empty; choose another folder.")
    draft = _draft_of(path.resolve())
    draft.mkdir(parents=True)
    try:
        yield draft
        if path.exists():
            path.rmdir()
        draft.rename(path)
    finally:
        rmtree(draft, ignore_errors=True)


def remove(path: Path) -> None:
    """Delete a file or a whole folder, if it exists."""
    if path.is_dir():
        rmtree(path)
    path.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Delete the draft files and folders that a killed run left in `folder`."""
    for draft in folder.glob(f".*.{'[0-9a-f]' * 32}.part"):
        remove(draft)


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid4().hex}.part")
