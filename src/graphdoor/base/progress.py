"""Progress events, which long loops emit and a listener draws."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Step(NamedTuple):
    """A progress event: `done` of the `total` epochs, rounds or trials of a phase have finished."""

    phase: str
    done: int
    total: int
    lane: str = ""
    """A name, such as "seed 3", that tells apart work that runs side by side."""


Listener = Callable[[Step], None]
_listener: ContextVar[Listener] = ContextVar("listener", default=lambda step: None)


def listener() -> Listener:
    """Return the current listener."""
    return _listener.get()


@contextmanager
def listen(new_listener: Listener) -> Iterator[None]:
    """Send every step taken inside the block to `new_listener`."""
    token = _listener.set(new_listener)
    try:
        yield
    finally:
        _listener.reset(token)


def steps(phase: str, total: int) -> Iterator[int]:
    """Yield `range(total)`, and report each step to the listener as it finishes."""
    announce = listener()
    for step in range(total):
        yield step
        announce(Step(phase, step + 1, total))
