"""Settings as the words of a command line, so that a report can say what to run next."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphdoor import registry
from graphdoor.attacks.base import Attack
from graphdoor.base.settings import Method
from graphdoor.evaluation.document import written
from graphdoor.victims.base import Victim


def options(settings: Mapping[str, Any]) -> list[str]:
    """Return the options that give these settings. `None` gives none."""
    words = []
    for name, setting in settings.items():
        option = name.replace("_", "-")
        for value in setting if isinstance(setting, list | tuple) else [setting]:
            if isinstance(value, bool):
                words.append(f"--{option}" if value else f"--no-{option}")
            elif value is not None:
                words.append(f"--{option}={value}")
    return words


def data_words(data: Any, reading: Mapping[str, Any]) -> list[str]:
    """Return the data as it was given, or DATA for an object, and then how it is read."""
    return [str(data) if isinstance(data, str | Path) else "DATA", *options(reading)]


def run_words(attack: Attack, victim: Victim, data: list[str]) -> list[str]:
    """Return the command that repeats one of an audit's trials with more seeds."""
    settings = _changed(victim)
    defenses = settings.pop("defenses", ())
    code = {name: settings.pop(name) for name in ("function", "model") if name in settings}
    code = {name: text if isinstance(text, str) else "FILE.py:NAME" for name, text in code.items()}
    names = {entry.load(): name for name, entry in registry.VICTIMS.items()}
    pipeline = code.pop("function", None) or names.get(type(victim), "FILE.py:NAME")
    words = options(_changed(attack) | {"pipeline": pipeline} | code | settings)
    described = ({"name": defense.name} | _changed(defense) for defense in defenses)
    words += options({"defense": list(map(written, described))})
    return ["graphdoor", "run", attack.name, f"--data={data[0]}", *data[1:], *words]


def _changed(method: Method) -> dict[str, Any]:
    fields = type(method).model_fields
    return {name: value for name, value in method.given().items() if value != fields[name].default}
