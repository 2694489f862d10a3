"""Settings of a run of trials."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from graphdoor.base.settings import Settings


class JobSettings(Settings):
    jobs: PositiveInt | None = None
    """Trials at a time. By default one per core, as far as memory allows. Results do not change."""


class TrialSettings(JobSettings):
    seeds: PositiveInt = 5
    """Number of trials."""
    seed: NonNegativeInt = 0
    """Seed of the first trial; the others count up from it."""
    evaluate_on: Literal["test", "validation"] = "test"
    """The nodes to measure on. Use validation while you choose settings."""


class AuditSettings(JobSettings):
    columns: tuple[str | int, ...] | None = None
    """The columns that an attacker controls, by name or position. By default all."""
    minutes: PositiveFloat = 10
    """The time budget. Whatever does not fit is named in the result."""
    seed: NonNegativeInt = 0
    """Seed of the scan and of every trial."""


class SweepSettings(JobSettings):
    scheduler: str | None = None
    """The address of a Dask scheduler to run on instead, such as tcp://127.0.0.1:8786."""
    mix_versions: bool = False
    """Resume a folder that another version of graphdoor or its libraries began."""
