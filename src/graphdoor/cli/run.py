"""`graphdoor run ATTACK`"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App

import graphdoor as gd
from graphdoor.cli.common import ATTACK, RUN, TABLES, VICTIM, Flag, Output, given
from graphdoor.data.datasets import parse_data_name
from graphdoor.data.reading import ReadSettings
from graphdoor.evaluation.settings import TrialSettings
from graphdoor.settings import peers
from graphdoor.settings.attacks import KraitSettings, PerCBASettings
from graphdoor.settings.catalogue import ATTACKS
from graphdoor.settings.pipelines import (
    InductiveSettings,
    PromptTuningSettings,
    SemiSupervisedSettings,
)

app = App(
    name="run",
    help="Run an attack beside its control.\n\n"
    "Example: graphdoor run percba --data cora\n\nYour own attack: graphdoor run FILE.py:CLASS ...",
)


@dataclass(kw_only=True, frozen=True)
class Options(Output):
    data: str
    """A name from `graphdoor list`, a folder of tables, or an .npz file."""
    preset: Literal["default", "paper"] = "default"
    """paper, for krait and dpgba: the paper's own value for each option that is not given."""
    pipeline: str | None = None
    """Your own training as the victim: FILE.py:FUNCTION."""
    defense: tuple[str, ...] = ()
    """A defence for the victim and its control, as NAME[:SETTING=VALUE,...]. May be repeated."""
    detector: tuple[str, ...] = ()
    """A detector to score on the poisoned graph, written likewise. A NAME may be FILE.py:CLASS."""
    export: Flag = False
    """Also write the first seed's poisoned graph, ground truth, model and trigger."""

    def __post_init__(self) -> None:
        parse_data_name(self.data)


def add_attack(name: str, settings: Any, victim: Any, about: str) -> None:
    """Make `graphdoor run NAME`, with the options of these two classes of settings."""

    def command(
        *,
        options: Annotated[Options, RUN],
        trials: Annotated[TrialSettings | None, RUN] = None,
        attack: Annotated[settings | None, ATTACK] = None,
        victim: Annotated[victim | None, VICTIM] = None,
        reading: Annotated[ReadSettings | None, TABLES] = None,
    ) -> None:
        _run(name, options, *map(given, (attack, victim, trials, reading)))

    command.__doc__ = about
    app.command(command, name=name)


def add_own_attack(name: str) -> None:
    from graphdoor.evaluation.methods import attack_named

    kind = attack_named(name)
    special = (
        at for at in (PromptTuningSettings, InductiveSettings) if issubclass(kind.victim_kind, at)
    )
    victim = next(special, SemiSupervisedSettings)
    add_attack(name, kind, victim, kind.__doc__ or kind.name)


def _run(name: str, options: Options, *groups: dict[str, Any]) -> None:
    for_attack, for_victim, trials, reading = groups
    source = for_victim.get("source") and parse_data_name(for_victim["source"])

    from graphdoor.data.load import load_beside
    from graphdoor.evaluation.methods import attack_named, detectors_named, victim_for

    common = {"preset": options.preset, "pipeline": options.pipeline}
    graph = gd.load(options.data, **reading)
    if isinstance(source, Path):
        for_victim["source"] = load_beside(for_victim["source"], reading)
    attack = attack_named(name).pick(common | for_attack)
    victim = victim_for(type(attack), common | for_victim, options.defense)
    run = partial(
        gd.run, attack, victim, graph, detectors=detectors_named(options.detector), **trials
    )

    def export(folder: Path, result: "gd.Result") -> None:
        gd.export(attack, victim, graph, folder / "export", seed=result.trials[0].seed)

    options.of(attack.name, options.data, run, export if options.export else None)


for name, settings, victim, example in (
    ("krait", KraitSettings, PromptTuningSettings, "--source citeseer --mode all-to-one"),
    ("percba", PerCBASettings, SemiSupervisedSettings, "--model gat --hosts 50"),
    ("feature", peers.FeatureAttackSettings, InductiveSettings, "--trigger-size 10"),
    ("sba", peers.SBASettings, InductiveSettings, "--method generated"),
    ("gta", peers.GeneratorSettings, InductiveSettings, "--defense prune:threshold=0.2"),
    ("ugba", peers.UGBASettings, InductiveSettings, "--defense od"),
    ("dpgba", peers.DPGBASettings, InductiveSettings, "--defense rigbd"),
):
    about = "{}: {}.".format(*ATTACKS[name])
    add_attack(
        name, settings, victim, f"{about}\n\nExample: graphdoor run {name} --data cora {example}"
    )
