"""Settings of a run of trials."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from graphdoor.settings.base import Settings


class TrialSettings(Settings):
    seeds: PositiveInt = 5
    """Number of trials."""
    seed: NonNegativeInt = 0
    """Seed of the first trial; the others count up from it."""
    evaluate_on: Literal["test", "validation"] = "test"
    """The nodes to measure on. Use validation while you choose settings."""
    jobs: PositiveInt | None = None
    """Trials at a time. By default one per core, as far as memory allows. Results do not change."""


class SweepSettings(Settings):
    jobs: PositiveInt | None = None
    """Trials at a time. By default one per core, as far as memory allows. Results do not change."""
    scheduler: str | None = None
    """The address of a Dask scheduler to run on instead, such as tcp://127.0.0.1:8786."""
    mix_versions: bool = False
    """Resume a folder that another version of graphdoor or its libraries began."""
