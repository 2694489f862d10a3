"""`graphdoor run ATTACK`"""

import sys
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from cyclopts import App, Group, Parameter

import graphdoor as gd
from graphdoor.settings.attacks import KraitSettings, PerCBASettings
from graphdoor.settings.base import Settings
from graphdoor.settings.catalogue import DefenseName
from graphdoor.settings.datasets import parse_data_name
from graphdoor.settings.pipelines import PromptTuningSettings, SemiSupervisedSettings
from graphdoor.settings.trials import TrialSettings

if TYPE_CHECKING:
    from graphdoor.attacks.base import Attack
    from graphdoor.pipelines.base import Pipeline

Built = TypeVar("Built", bound=Settings)
RUN, ATTACK, VICTIM = (
    Parameter(name="*", group=Group.create_ordered(name)) for name in ("Run", "Attack", "Victim")
)
app = App(name="run", help="Run an attack beside its control.")


@dataclass(kw_only=True)
class Options:
    data: str
    """A name from `graphdoor list`, or such as synthetic:nodes=10000,features=128."""
    preset: Literal["default", "paper"] = "default"
    """paper: the paper's own recipe, wherever the defaults differ and no option is given."""
    defense: tuple[DefenseName, ...] = ()
    """A defence for the victim and its control. Give it again to add another."""
    out: Path | None = None
    """A folder that holds no results yet. By default a new one under ./results."""
    json: Annotated[bool, Parameter(negative=())] = False
    """Print result.json instead of the table."""

    def __post_init__(self) -> None:
        parse_data_name(self.data)

    def build(self, kind: type[Built], settings: Settings | None) -> Built:
        return kind.pick({"preset": self.preset, **(settings.given() if settings else {})})


@app.command
def krait(
    *,
    options: Annotated[Options, RUN],
    trials: Annotated[TrialSettings | None, RUN] = None,
    attack: Annotated[KraitSettings | None, ATTACK] = None,
    victim: Annotated[PromptTuningSettings | None, VICTIM] = None,
) -> None:
    """Krait, against graph prompt tuning.

    Example: graphdoor run krait --data cora --source citeseer --mode all-to-one
    """
    if victim and victim.source:
        parse_data_name(victim.source)
    _run(options.build(gd.Krait, attack), options.build(gd.PromptTuning, victim), options, trials)


@app.command
def percba(
    *,
    options: Annotated[Options, RUN],
    trials: Annotated[TrialSettings | None, RUN] = None,
    attack: Annotated[PerCBASettings | None, ATTACK] = None,
    victim: Annotated[SemiSupervisedSettings | None, VICTIM] = None,
) -> None:
    """PerCBA, against semi-supervised node classification.

    Example: graphdoor run percba --data cora --model gat --hosts 50
    """
    built = options.build(gd.PerCBA, attack), options.build(gd.SemiSupervised, victim)
    _run(*built, options, trials)


def _run(
    attack: "Attack", victim: "Pipeline", options: Options, trials: TrialSettings | None
) -> None:
    from graphdoor.defenses.registry import defended
    from graphdoor.experiment.folders import reserved_folder

    victim = defended(victim, options.defense)
    name = f"{attack.name}-{options.data.partition(':')[0]}-{datetime.now():%Y%m%d-%H%M%S.%f}"
    folder = options.out or Path("results", name[:-3])
    with reserved_folder(folder):
        with gd.progress_bars():
            result = gd.run(attack, victim, options.data, **(trials.given() if trials else {}))
        try:
            result.save(folder)
            gd.write_report(folder)
            print(f"Saved in {folder}, with report.html\n", file=sys.stderr)
        finally:  # Even if the disk has filled up meanwhile, the result is not lost.
            if options.json:
                print(result.to_json(), end="")
            else:
                gd.show(result)
