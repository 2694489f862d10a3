"""What the shield keeps from its scan, as arrays that are saved with a model."""

from dataclasses import dataclass, fields
from math import ceil
from typing import Any, Self

import numpy as np
from scipy.sparse import triu

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.base.cache import Arrays
from graphdoor.base.streams import stream
from graphdoor.detection.scan.envelope import Envelope, labelled_envelope, row_measures
from graphdoor.detection.scan.groups import NOBODY
from graphdoor.detection.scan.rules.direction import Direction
from graphdoor.detection.scan.rules.known_rows import KnownRows
from graphdoor.detection.scan.rules.values import Values
from graphdoor.detection.scan.search import Search
from graphdoor.graph.columns import Columns
from graphdoor.graph.graph import UNKNOWN, Graph

KINDS: dict[str, Any] = {"values": Values, "direction": Direction, "rows": KnownRows}


@dataclass(frozen=True, eq=False)
class Memory:
    """Only `hosts`, `injected` and `cut` hold row numbers, and those serve in training alone."""

    triggers: list[Values | Direction | KnownRows]
    envelope: Envelope
    fingerprints: Floats
    """Of the unusual rows that the scan has seen at work and found no harm in."""
    protected: Ints
    hosts: Ints
    injected: Ints
    cut: Ints
    """The pairs of nodes whose edges were a trigger."""

    @classmethod
    def of(cls, found: Search) -> Self:
        graph, cleaned = found.clues.graph, found.cleaned()
        triggers: list[Values | Direction | KnownRows] = []
        for finding in found.findings:
            if isinstance(rule := finding.group.rule, Values | Direction):
                triggers.append(rule)
            attached = finding.group.attached
            # A neighbour of another class speaks against the target, so it keeps its edges.
            carrying = attached[np.isin(graph.labels[attached], (UNKNOWN, finding.target))]
            if len(linked := np.intersect1d(graph.adjacency[finding.hosts].indices, carrying)):
                triggers.append(
                    KnownRows.like(found.clues.space, linked).calibrated(graph, attached)
                )
        measures = row_measures(cleaned.scaled_features)
        envelope = labelled_envelope(cleaned, measures)
        # An isolated row has shown nothing, unless it is a copy of one that has neighbours.
        prints, is_unusual = _fingerprints(cleaned), envelope.excludes(measures)
        is_vetted = is_unusual & np.isin(prints, prints[cleaned.degrees > 0])
        return cls(
            triggers,
            envelope,
            prints[is_vetted],
            np.array(found.protection.classes, int),
            np.flatnonzero(cleaned.labels != graph.labels),
            found.injected,
            np.column_stack(triu(graph.adjacency - cleaned.adjacency).nonzero()),
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays, columns: Columns | None = None) -> Self:
        """Rebuild it. One of format 1 needs the `columns` of its graph."""
        arrays = _upgraded(arrays, columns) if columns and "protected" not in arrays else arrays
        parts: dict[str, dict[str, Any]] = {}
        for name in sorted(name for name in arrays if "." in name):
            trigger, _, field = name.partition(".")
            parts.setdefault(trigger, {})[field] = arrays[name]
        return cls(
            [_trigger(KINDS[name.partition(" ")[2]], stored) for name, stored in parts.items()],
            Envelope(arrays["low"], arrays["high"]),
            arrays["fingerprints"],
            *(arrays[name].astype(int) for name in ("protected", "hosts", "injected", "cut")),
        )

    def as_arrays(self) -> Arrays:
        names = "fingerprints", "protected", "hosts", "injected", "cut"
        arrays: Arrays = {name: getattr(self, name) for name in names} | vars(self.envelope)
        for index, trigger in enumerate(self.triggers):
            kind = next(name for name, kind in KINDS.items() if isinstance(trigger, kind))
            for field in fields(trigger):
                arrays[f"{index} {kind}.{field.name}"] = np.atleast_1d(getattr(trigger, field.name))
        return arrays

    def unusual(self, graph: Graph) -> Mask:
        """Rows outside the envelope. A vetted row is excused, but not further copies of it."""
        is_unusual = self.envelope.excludes(row_measures(graph.scaled_features))
        if is_unusual.any():
            prints, vetted = _fingerprints(graph)[is_unusual], np.sort(self.fingerprints)
            _, which, copies = np.unique(prints, return_inverse=True, return_counts=True)
            allowed = vetted.searchsorted(prints, "right") - vetted.searchsorted(prints)
            is_unusual[is_unusual] = copies[which] > allowed
        return is_unusual


def _trigger(kind: Any, stored: dict[str, Any]) -> Any:
    numbers = {field.name for field in fields(kind) if field.type in (int, float)}
    return kind(**{name: part.item() if name in numbers else part for name, part in stored.items()})


def _fingerprints(graph: Graph) -> Floats:
    return graph.features @ stream(0, "fingerprints").random(graph.num_features)


def _upgraded(old: Arrays, columns: Columns) -> Arrays:
    """From version 0.1.0, which knew 60% of a pattern, and a cosine of 0.9 with a scaled row."""
    triggers: list[Values | Direction | KnownRows] = []
    for index in range(sum(name.endswith(".usual") for name in old)):
        names = "columns", "low", "high", "usual columns", "usual"
        matched, low, high, written, usual = (old[f"{index}.{name}"] for name in names)
        needed = ceil(0.6 * len(matched))
        triggers.append(
            Values(matched.astype(int), low, high, needed, written.astype(int), usual, usual)
        )
    if len(old["rows"]):
        triggers.append(KnownRows(old["rows"], columns.offset, columns.scale, 0.9))
    envelope, cut = Envelope(old["low"], old["high"]), np.empty((0, 2), int)
    parts = old["fingerprints"], NOBODY, old["hosts"], old["injected"], cut
    return Memory(triggers, envelope, *parts).as_arrays()
