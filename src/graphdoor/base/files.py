"""Writing files so that a reader never meets half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from uuid import uuid4

from graphdoor.base.errors import GraphdoorError


def write_atomically(path: Path, content: bytes | str) -> None:
    """Give `path` all of `content`, or leave it as it was."""
    draft = path.with_name(f".{path.name}.{uuid4().hex}.part")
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
    """A draft folder to fill, which becomes `path` only if the block succeeds."""
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise GraphdoorError(f"{path} exists and is not empty; choose another folder.")
    draft = path.resolve().with_name(f".{path.resolve().name}.{uuid4().hex}.part")
    draft.mkdir(parents=True)
    try:
        yield draft
        if path.exists():
            path.rmdir()
        draft.rename(path)
    finally:
        rmtree(draft, ignore_errors=True)
