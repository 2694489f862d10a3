"""Standard output that survives a narrow encoding, such as that of a Windows pipe."""

import sys
from io import TextIOWrapper


def prepare_output(*, for_json: bool = False) -> None:
    """Make standard output escape letters that its encoding lacks, and use UTF-8 for JSON."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8" if for_json else None, errors="backslashreplace")
