"""Output folders: one writer at a time, and no result replaced by another."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from graphdoor.base.errors import GraphdoorError
from graphdoor.base.files import remove, remove_drafts

Stored = TypeVar("Stored", bound=BaseModel)
RESULT_FILE = "result.json"
PREDICTIONS_FILE = "predictions.csv"
PLAN_FILE = "sweep.json"
OUTPUTS = (
    *(RESULT_FILE, PREDICTIONS_FILE, PLAN_FILE, "trials.csv", "trials.parquet"),
    *("report.html", "report.md", "tables", "figures", "export"),
    *("suspects.csv", "changes.csv", "graph", "graph.npz", "differences.csv", "findings.sarif"),
    "model.safetensors",
    *("predictions.parquet", "suspects.parquet", "changes.parquet", "differences.parquet"),
)


@contextmanager
def reserved_folder(folder: Path, *, resumable: bool = False) -> Iterator[None]:
    """Hold a writable folder that has none of our `OUTPUTS`, or else a sweep to resume.

    A new folder is removed again if it stays empty.
    """
    is_new = not folder.exists()
    lock = FileLock(folder / ".lock", timeout=0, is_singleton=True)
    with ExitStack() as locks:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            locks.enter_context(lock)
        except Timeout:
            raise GraphdoorError(f"Another run is using {folder}; choose another folder.") from None
        except OSError as error:
            raise GraphdoorError(
                f"Cannot write to {folder} ({error.strerror}); choose another folder."
            ) from error
        try:
            for name in () if resumable and (folder / PLAN_FILE).exists() else OUTPUTS:
                if (folder / name).exists():
                    raise GraphdoorError(f"{folder} already holds {name}; choose another folder.")
            for place in (folder, folder / "trials"):
                remove_drafts(place)
            yield
        finally:
            locks.close()
            with suppress(OSError):
                if not lock.is_locked:
                    Path(lock.lock_file).unlink(missing_ok=True)
                if is_new:
                    folder.rmdir()


@contextmanager
def all_or_nothing(folder: Path) -> Iterator[None]:
    """If the block fails before `result.json` is there, remove the outputs that it has added."""
    absent = [folder / name for name in OUTPUTS if not (folder / name).exists()]
    try:
        yield
    finally:
        for path in () if (folder / RESULT_FILE).exists() else absent:
            remove(path)


def read_stored(schema: type[Stored], path: Path, kind: str, writer: str) -> Stored:
    """Read one of our JSON files, and check it against its schema."""
    try:
        return schema.model_validate_json(path.read_bytes())
    except (OSError, ValidationError) as error:
        raise GraphdoorError(
            f"{path} is not a {kind} of format 1; name a folder that {writer} wrote."
        ) from error
