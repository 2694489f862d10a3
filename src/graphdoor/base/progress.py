"""Long loops announce their steps here, and whoever listens draws them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Step(NamedTuple):
    """`done` of the `total` epochs, rounds or trials of a phase have finished."""

    phase: str
    done: int
    total: int
    lane: str = ""
    """Tells apart things that run side by side, such as "seed 3"."""


Listener = Callable[[Step], None]
_listener: ContextVar[Listener] = ContextVar("listener", default=lambda step: None)


def listener() -> Listener:
    """Whoever is listening now."""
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
    """`range(total)`, announcing each step as it finishes."""
    announce = listener()
    for step in range(total):
        yield step
        announce(Step(phase, step + 1, total))
