"""The command `graphdoor run ATTACK`, whose options are the attack's settings and its victim's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App
from pydantic import Field, create_model

import graphdoor as gd
from graphdoor import registry
from graphdoor.base.settings import Settings
from graphdoor.cli.common import ATTACK, RUN, VICTIM, Flag, Output, Tables, given
from graphdoor.data.datasets import parse_data_name
from graphdoor.evaluation.settings import TrialSettings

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
    """paper, where a method has it: the paper's own value for each option that is not given."""
    pipeline: str | None = None
    """Another victim: a name from `graphdoor list`, or your own training as FILE.py:FUNCTION."""
    defense: tuple[str, ...] = ()
    """A defence for the victim and its control, as NAME[:SETTING=VALUE,...]. May be repeated."""
    detector: tuple[str, ...] = ()
    """A detector to score on the poisoned graph, written likewise. A NAME may be FILE.py:CLASS."""
    export: Flag = False
    """Also write the first seed's poisoned graph, ground truth, model and trigger."""

    def __post_init__(self) -> None:
        parse_data_name(self.data)


def command_for(name: str) -> Callable[..., None]:
    """Make the command for an attack, which imports that attack's module."""
    kind = registry.find("attack", name)
    attack_options, victim_options = _options_of(kind), _options_of(kind.victim_kind)

    def command(
        *,
        options: Annotated[Options, RUN],
        trials: Annotated[TrialSettings | None, RUN] = None,
        attack: Annotated[attack_options | None, ATTACK] = None,  # type: ignore[valid-type]
        victim: Annotated[victim_options | None, VICTIM] = None,  # type: ignore[valid-type]
        reading: Tables = None,
    ) -> None:
        _run(kind, options, *map(given, (attack, victim, trials, reading)))

    command.__doc__ = kind.__doc__ or kind.name
    return command


def _options_of(kind: type[Settings]) -> Any:
    """Turn settings into options. Those that take objects in Python take their names here."""
    fields: dict[str, Any] = {
        name: (
            str | None if field.annotation is Any else field.annotation,
            Field(field.get_default(call_default_factory=True), description=field.description),
        )
        for name, field in kind.model_fields.items()
        if name != "defenses"
    }
    return create_model(kind.__name__, __base__=Settings, **fields)


def _run(kind: Any, options: Options, *groups: dict[str, Any]) -> None:
    from graphdoor.evaluation.methods import victim_for

    for_attack, for_victim, trials, reading = groups
    shared = kind.model_fields.keys() & kind.victim_kind.model_fields.keys()
    for name in sorted(shared & {*for_attack, *for_victim}):
        raise gd.GraphdoorError(f"The victim has a setting {name} too; rename the attack's.")
    common = {"preset": options.preset, "pipeline": options.pipeline}
    attack = kind.pick(common | for_attack)
    victim = victim_for(kind, common | for_victim, options.defense)
    detectors = [registry.method("detector", name) for name in options.detector if name != "none"]
    sources = [name for name in victim.source_names() if isinstance(parse_data_name(name), Path)]

    from graphdoor.data.load import load_beside

    graph = gd.load(options.data, **reading)
    if sources:
        victim = victim.with_sources({name: load_beside(name, reading) for name in sources})
    run = partial(gd.run, attack, victim, graph, detectors=detectors, **trials)

    def export(folder: Path, result: "gd.Result") -> None:
        gd.export(attack, victim, graph, folder / "export", seed=result.trials[0].seed)

    options.of(attack.name, options.data, run, export if options.export else None)


def __getattr__(name: str) -> Callable[..., None]:
    """Make an attack's command when Cyclopts asks for it by name, which it does lazily."""
    if name not in registry.ATTACKS:
        raise AttributeError(name)
    return command_for(name)


for name, entry in registry.ATTACKS.items():
    summary = f"{registry.title(name)}: {entry.summary}."
    example = f"Example: graphdoor run {name} --data cora"
    app.command(f"{__name__}:{name}", name=name, help=f"{summary}\n\n{example}")
