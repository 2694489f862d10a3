"""The classes that their owner must not miss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from graphdoor.base.errors import unknown_name
from graphdoor.graph.graph import Graph

Protect = str | int | Sequence[str | int] | None
"""Class names. `None` asks for the default, and "none" or an empty list for no class."""
RARE = 1 / 3


@dataclass(frozen=True)
class Protection:
    """A rule towards one of these classes is listed, and left alone."""

    classes: tuple[int, ...]
    is_assumed: bool
    """Whether it is the default, which the owner has not confirmed."""

    @classmethod
    def of(cls, graph: Graph, protect: Protect) -> Self:
        """By default, with two classes, one that has under a third of the labels."""
        sizes, known = graph.class_sizes, graph.class_names
        if protect is None:
            is_rare = (sizes > 0) & (sizes < RARE * sizes.sum()) & (np.count_nonzero(sizes) == 2)
            return cls(tuple(np.flatnonzero(is_rare).tolist()), is_assumed=True)
        names = [str(name) for name in np.atleast_1d(np.array(protect, object))]
        for name in set(names) - {*known, "none"}:
            raise unknown_name("class", name, known)
        return cls(tuple(index for index, name in enumerate(known) if name in names), False)
