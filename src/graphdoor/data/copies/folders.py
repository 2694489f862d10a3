"""Copying an owner's folder."""

import shutil
import stat
from pathlib import Path


def copy_folder(source: Path, target: Path, *, without: Path) -> None:
    """Copy all that is in `source`, but for the folder `without`, into the folder `target`.

    Links become what they point to, so that changing the copy can never change the original.
    """
    output = without.resolve()

    def copy(folder: Path, place: Path, above: set[Path]) -> None:
        for path in sorted(folder.iterdir()):
            if path.is_file():
                copy_file(path, place / path.name)
            elif path.is_symlink() and (not path.exists() or _is_loop(path, above)):
                (place / path.name).symlink_to(path.readlink())
            elif path.is_dir() and not _only_leads_to(path.resolve(), output):
                (place / path.name).mkdir(mode=stat.S_IMODE(path.stat().st_mode) | stat.S_IRWXU)
                copy(path, place / path.name, above | {path.resolve()})

    copy(source, target, {source.resolve()})


def copy_file(source: Path, target: Path) -> None:
    """Copy a file so that it is as private as the original, but writable by its owner."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(stat.S_IMODE(source.stat().st_mode) & 0o777 | stat.S_IWUSR)


def _is_loop(link: Path, above: set[Path]) -> bool:
    return any(folder.is_relative_to(link.resolve()) for folder in above)


def _only_leads_to(folder: Path, output: Path) -> bool:
    """Whether it is the output, or holds nothing else."""
    if folder == output or not output.is_relative_to(folder):
        return folder == output
    return all(_only_leads_to(inner, output) for inner in folder.iterdir())
