"""A copy of an .npz file, or a new one for a graph in memory, with a repair applied."""

import shutil
from copy import copy
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from graphdoor.data.copies.arrays import ArrayEdits
from graphdoor.data.copies.difference import Copy, Difference, Stamp
from graphdoor.data.copies.folders import copy_file
from graphdoor.data.npz import npz_arrays, read_plain_arrays


class NpzCopy(Copy):
    """A repaired copy that is written as an .npz file."""

    def __init__(self, source: Path | None, difference: Difference) -> None:
        self._source, self._before = source and source.absolute(), difference.before
        self._stamp = Stamp([source] if source else [])
        arrays = read_plain_arrays(source) if source else npz_arrays(difference.before)
        edits = ArrayEdits(arrays, difference)
        self._changed, self.changes = edits.changed, edits.changes

    def write(self, path: Path) -> None:
        self._stamp.check()
        if self._source is None:
            np.savez_compressed(path, **npz_arrays(self._before) | self._changed)
            return
        copy_file(self._source, path)
        if self._changed:
            _copy_members(self._source, path, self._changed)


def _copy_members(source: Path, path: Path, changed: dict[str, Any]) -> None:
    """Write the changed arrays, and copy the other members as bytes, so no pickle is opened."""
    with ZipFile(source) as old, ZipFile(path, "w") as new:
        new.comment = old.comment
        for member in old.infolist():
            name = member.filename.removesuffix(".npy")
            with old.open(member) as reader, new.open(copy(member), "w", force_zip64=True) as file:
                if name in changed:
                    np.save(file, changed[name], allow_pickle=False)
                else:
                    shutil.copyfileobj(reader, file)
