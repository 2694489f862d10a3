"""A grid in which every list is crossed with every other: a TOML file, or a dictionary."""

import tomllib
from collections.abc import Iterator
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from graphdoor import registry
from graphdoor.attacks.base import Attack
from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.base.plugins import identify, is_path
from graphdoor.base.settings import Method
from graphdoor.data.datasets import parse_data_name
from graphdoor.data.load import load_beside
from graphdoor.data.reading import ReadSettings
from graphdoor.evaluation.methods import victim_for
from graphdoor.evaluation.settings import TrialSettings
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.graph.graph import Graph

SHARED = {
    "data": None,
    "pipeline": None,
    "defense": "none",
    "detector": "none",
    "preset": "default",
}
ONCE = ("seeds", "seed", "evaluate_on")
MOST_TRIALS = 1_000_000


class Grid(NamedTuple):
    """A parsed grid: its cells, seeds, and what is needed to load its data."""

    cells: list[Cell]
    seeds: range
    reading: dict[str, Any]
    """The settings for reading any folder of tables."""
    graphs: dict[str, Graph]
    """The data that was given as objects, under the names that the cells use."""


def read_grid(path: Path) -> Grid:
    try:
        return make_grid(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise GraphdoorError(f"{path} is not TOML in UTF-8: {error}.") from error
    except OSError as error:
        raise GraphdoorError(f"Cannot read {path}: {error.strerror}; name a grid.") from error
    except GraphdoorError as error:
        raise GraphdoorError(f"{path}: {error}") from error


def make_grid(content: dict[str, Any]) -> Grid:
    """Make the cells of each attack's table or tables, which take the options of `graphdoor run`.

    >>> grid = make_grid({"data": ["cora", "dblp"], "percba": {"hosts": [10, 20], "model": "gat"}})
    >>> len(grid.cells), grid.cells[1].labels
    (4, {'data': 'cora', 'attack': 'percba', 'hosts': 20, 'model': 'gat'})
    """
    content = _normalised(content)
    reading = ReadSettings(**_normalised(content.pop("tables", {}))).given()
    trials = TrialSettings(**{key: content.pop(key) for key in ONCE if key in content})
    shared = {key: content.pop(key) for key in SHARED if key in content}
    graphs = _Graphs(reading)
    cells = [
        _cell(kind, choice, trials.evaluate_on, graphs)
        for kind, table in _attack_tables(content)
        for choice in _crossed(shared | table, MOST_TRIALS // trials.seeds)
    ]
    if not cells:
        raise GraphdoorError("There is no attack; add a [krait] or a [percba] table.")
    return Grid(cells, range(trials.seed, trials.seed + trials.seeds), reading, graphs.by_name)


def _attack_tables(content: dict[str, Any]) -> Iterator[tuple[type[Attack], dict[str, Any]]]:
    """Yield each attack's class with a table of settings. The key "attack" lists whole attacks."""
    names = {
        name.replace("-", "_"): name for name in (*registry.ATTACKS, *registry.installed("attack"))
    }
    for key, value in content.items():
        if key == "attack":
            for attack in (registry.method("attack", given) for given in _listed(value)):
                yield type(attack), {name: [setting] for name, setting in attack.given().items()}
        elif key in names or is_path(key):
            kind = registry.find("attack", names.get(key, key))
            yield from ((kind, _normalised(table)) for table in _listed(value))
        else:
            raise unknown_name("key", key, [*SHARED, *ONCE, "tables", "attack", *names.values()])


class _Graphs:
    """Loads the data that is given as objects, and gives each graph a name of its own."""

    def __init__(self, reading: dict[str, Any]) -> None:
        self.by_name: dict[str, Graph] = {}
        self._reading, self._names = reading, dict[int, str]()

    def name(self, data: Any) -> str:
        if isinstance(data, str | Path):
            parse_data_name(str(data))
            return str(data)
        if id(data) not in self._names:
            graph = load_beside(data, self._reading)
            name = f"{graph.name} ({graph.digest[:6]})"
            self._names[id(data)], self.by_name[name] = name, graph
        return self._names[id(data)]


def _cell(kind: type[Attack], choice: dict[str, Any], evaluate_on: str, graphs: _Graphs) -> Cell:
    chosen = SHARED | choice
    known = [*SHARED, *kind.model_fields, *(kind.victim_kind.model_fields.keys() - {"defenses"})]
    for key in choice.keys() - set(known):
        raise unknown_name(f"setting in [{kind.name}]", key, sorted(known))
    if chosen["data"] is None:
        raise GraphdoorError('The data is missing; add a line such as data = "cora".')
    if chosen["preset"] not in ("default", "paper"):
        raise unknown_name("preset", chosen["preset"], ["default", "paper"])
    data, victim = graphs.name(chosen["data"]), victim_for(kind, choice, _parts(chosen["defense"]))
    for name in victim.source_names():
        parse_data_name(name)
    detectors = tuple(registry.method("detector", part) for part in _parts(chosen["detector"]))
    labels = {"data": data, "attack": kind.name}
    labels |= {key: _label(value) for key, value in choice.items() if key != "data"}
    return Cell(data, kind.pick(choice), victim, labels, evaluate_on, detectors=detectors)


def _parts(methods: Any) -> list[Any]:
    """List the methods that act together, given as names joined by "+" or as a tuple."""
    parts = methods.split("+") if isinstance(methods, str) else methods
    return [
        part
        for part in (parts if isinstance(parts, list | tuple) else [parts])
        if part not in ("none", None)
    ]


def _label(value: Any) -> Any:
    """Return a choice as a JSON value for a report to show."""
    if isinstance(value, Method):
        settings = ",".join(f"{name}={_label(setting)}" for name, setting in value.given().items())
        return f"{value.name}:{settings}".removesuffix(":")
    if isinstance(value, list | tuple):
        return "+".join(str(_label(part)) for part in value)
    if value is None or isinstance(value, str | int | float):
        return "none" if value is None else value
    return identify(value) if callable(value) else getattr(value, "name", str(value))


def _crossed(table: dict[str, Any], most: int) -> Iterator[dict[str, Any]]:
    lists = {key: _listed(value) for key, value in table.items()}
    for key in (key for key, values in lists.items() if not values):
        raise GraphdoorError(f"The list for {key} is empty; give it a value, or remove it.")
    if prod(map(len, lists.values())) > most:
        raise GraphdoorError(f"That is over {MOST_TRIALS:,} trials; split the grid.")
    return (dict(zip(lists, values, strict=True)) for values in product(*lists.values()))


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | range) else [value]


def _normalised(table: Any) -> dict[str, Any]:
    if not isinstance(table, dict) or not all(isinstance(key, str) for key in table):
        raise GraphdoorError(f"{table!r} is no table; put an attack's name in square brackets.")
    renamed = {
        key if is_path(key) else key.lower().replace("-", "_"): value
        for key, value in table.items()
    }
    if len(renamed) < len(table):
        raise GraphdoorError("A setting is there twice, in two spellings; keep one.")
    return renamed
