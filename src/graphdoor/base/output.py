"""Standard output, whatever its encoding."""

import sys
from io import TextIOWrapper


def prepare_output(*, for_json: bool = False) -> None:
    """Escape a letter that the encoding lacks, as a Windows pipe may. JSON is always UTF-8."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8" if for_json else None, errors="backslashreplace")
