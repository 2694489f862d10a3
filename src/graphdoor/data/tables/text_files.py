"""Text files of any usual encoding, perhaps gzipped, read and written back in the same form."""

import gzip
from codecs import BOM_UTF16_BE
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from charset_normalizer import from_bytes

from graphdoor.base.errors import GraphdoorError
from graphdoor.graph.limits import check_limit


@dataclass(frozen=True)
class TextFile:
    """A file's decoded text, with what is needed to write it back in the same form."""

    path: Path
    text: str
    encoding: str
    has_mark: bool
    """Whether it starts with a byte-order mark."""

    @classmethod
    def read(cls, path: Path) -> Self:
        check_limit("bytes when unpacked", _unpacked_size(path), path)
        content = gzip.decompress(path.read_bytes()) if _is_gzipped(path) else path.read_bytes()
        # Tables are no prose, so the library is kept from judging how natural their text looks.
        match = from_bytes(
            content,
            cp_isolation=["utf_8", "utf_16", "cp1252"],
            steps=1,
            chunk_size=1,
            threshold=100,
            preemptive_behaviour=False,
        ).best()
        if match is None:
            raise GraphdoorError(f"{path} is not UTF-8, UTF-16 or Windows-1252; save it as UTF-8.")
        order = "_be" if content.startswith(BOM_UTF16_BE) else "_le"
        encoding = match.encoding + order * (match.encoding == "utf_16")
        return cls(path, str(match), encoding, match.bom)

    def overwrite(self, text: str) -> None:
        content = ("\ufeff" * self.has_mark + text).encode(self.encoding)
        self.path.write_bytes(gzip.compress(content, 6) if _is_gzipped(self.path) else content)


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _unpacked_size(path: Path) -> int:
    if not _is_gzipped(path):
        return path.stat().st_size
    size = 0
    with gzip.open(path) as file:
        while block := file.read(2**24):
            check_limit("bytes when unpacked", size := size + len(block), path)
    return size
