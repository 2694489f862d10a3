"""The answer to a request that went through the shield."""

from functools import cached_property

import polars as pl

from graphdoor.base.arrays import Floats, Mask
from graphdoor.defenses.screening import Screening


class Served:
    """The answer to one request, with what the shield did. Its rows are the request's nodes."""

    def __init__(self, scores: Floats, screening: Screening, *, flag_only: bool) -> None:
        self.scores = scores
        """What the model returns, as an array: probabilities, logits or one score."""
        self.changed: Mask = screening.is_changed & (not flag_only)
        """The nodes from whose features a trigger was erased before the model saw them."""
        self.flagged: Mask = screening.is_flagged | (screening.is_changed & flag_only)
        """The nodes that a person may want to see. Unless it only flags, they sway no others."""
        self._screening = screening

    @cached_property
    def report(self) -> pl.DataFrame:
        """A table of the `id`, `action` and `reason` of each node that was flagged or changed."""
        reasons = sorted(self._screening.reasons())
        ids = pl.Series(self._screening.given.ids.tolist())
        actions = [
            "changed" if erases and self.changed[row] else "flagged" for row, erases, _ in reasons
        ]
        return pl.DataFrame(
            {
                "id": ids.gather([row for row, _, _ in reasons]),
                "action": pl.Series(actions, dtype=pl.String),
                "reason": pl.Series([words for _, _, words in reasons], dtype=pl.String),
            }
        )
