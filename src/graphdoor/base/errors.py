"""The error for anything that the user can put right."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TypeVar, cast

Expected = TypeVar("Expected")


class GraphdoorError(Exception):
    """Bad input or impossible settings. The message is one line: the cause, then the remedy."""


def listed(names: Sequence[str], limit: int = 8) -> str:
    """Join the first `limit` names and count the rest, as in "a, b and 3 more"."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if names[limit:] else "")


def unknown_name(kind: str, name: object, known: Iterable[str]) -> GraphdoorError:
    """Return the error for a name that is not in `known`, suggesting a close one."""
    known = list(known)
    nearest = get_close_matches(str(name), known, n=1)
    hint = f"did you mean {nearest[0]!r}? Choose" if nearest else "choose"
    return GraphdoorError(f"Unknown {kind} {name!r}; {hint} from: {listed(known, 20)}.")


def expect(value: object, kind: Callable[..., Expected], called: str, remedy: str) -> Expected:
    """Return `value` if it is a `kind`, and otherwise say what to give instead."""
    if not isinstance(value, cast("type", kind)):
        given = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
        raise GraphdoorError(f"Cannot use {given} as the {called}; {remedy}.")
    return cast("Expected", value)


def as_path(value: object, called: str) -> Path:
    """Return `value` as a path with `~` expanded, and refuse anything that is no path."""
    if not isinstance(value, str | PathLike):
        raise GraphdoorError(f"Cannot use {type(value).__name__} as the {called}; give a path.")
    return Path(value).expanduser()


def checked_seed(seed: object) -> int:
    """Return `seed` as an int, and refuse all but whole numbers from 0 up."""
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise GraphdoorError(f"Invalid seed {seed!r}: it should be a whole number, 0 or more.")
    return int(seed)


def explained(error: Exception) -> str:
    """Describe any error to the user in one line."""
    text = f"Unexpected {type(error).__name__}: {error}. Set GRAPHDOOR_DEBUG=1 to see where."
    if isinstance(error, GraphdoorError | OSError):
        text = str(error)
    elif isinstance(error, MemoryError):
        text = "Out of memory; use fewer jobs, or a smaller graph."
    return printable(" ".join(text.split()))


def printable(text: str) -> str:
    """Replace line breaks and a terminal's control codes with spaces."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
