"""The ids of the groups that an owner has reviewed and accepted."""

import re
from collections.abc import Iterable
from pathlib import Path

from graphdoor.base.errors import GraphdoorError
from graphdoor.detection.scan.decisions import ID_LENGTH

Accept = str | Path | Iterable[str] | None


def accepted_ids(accept: Accept) -> frozenset[str]:
    """From a list of ids, or from a text file with one on each line and comments after a #."""
    if isinstance(accept, str | Path):
        from charset_normalizer import from_bytes

        try:
            text = str(from_bytes(Path(accept).expanduser().read_bytes()).best() or "")
        except OSError as error:
            raise GraphdoorError(
                f"Cannot read {accept} ({error.strerror}); name a file with an id on each line."
            ) from error
        accept = [line.partition("#")[0] for line in text.splitlines()]
    ids = frozenset(filter(None, (str(name).strip().lower() for name in accept or ())))
    for name in sorted(ids):
        if not re.fullmatch(f"[0-9a-f]{{{ID_LENGTH}}}", name):
            raise GraphdoorError(
                f"{name[:40]!r} is no id of a group; copy the {ID_LENGTH} characters from the "
                "scan, and start a comment with #."
            )
    return ids
