"""Stopping work when its time is up."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from graphdoor.base.progress import Step, listen, listener

Item = TypeVar("Item")


class _OutOfTimeError(Exception):
    pass


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """Leave the block at the first step of any long loop that ends after the deadline."""
    announce = listener()

    def check(step: Step) -> None:
        announce(step)
        _check(deadline)

    with suppress(_OutOfTimeError), listen(check):
        yield


def in_time(items: Iterable[Item], deadline: float) -> Iterator[Item]:
    """Check the time before each item too, since an owner's training announces no steps."""
    for item in items:
        _check(deadline)
        yield item


def _check(deadline: float) -> None:
    if time.time() > deadline:
        raise _OutOfTimeError
