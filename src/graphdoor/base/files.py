"""Writing files so that a reader never meets half of one."""

import os
from pathlib import Path
from uuid import uuid4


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
