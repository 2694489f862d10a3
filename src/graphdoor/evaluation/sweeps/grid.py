"""A TOML file in which every list is crossed with every other."""

import tomllib
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from graphdoor.attacks.base import Attack
from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.base.plugins import installed, is_path
from graphdoor.data.datasets import parse_data_name
from graphdoor.data.reading import ReadSettings
from graphdoor.evaluation.methods import ATTACKS, attack_named, detectors_named, victim_for
from graphdoor.evaluation.settings import TrialSettings
from graphdoor.evaluation.sweeps.cell import Cell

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
    cells: list[Cell]
    seeds: range
    reading: dict[str, Any]
    """How to read any folder of tables."""


def read_grid(path: Path) -> Grid:
    try:
        return make_grid(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise GraphdoorError(f"{path} is not TOML in UTF-8: {error}.") from error
    except GraphdoorError as error:
        raise GraphdoorError(f"{path}: {error}") from error


def make_grid(content: dict[str, Any]) -> Grid:
    """The cells of each attack's table or tables, which take the options of `graphdoor run`.

    >>> grid = make_grid({"data": ["cora", "dblp"], "percba": {"hosts": [10, 20], "model": "gat"}})
    >>> len(grid.cells), grid.cells[1].labels
    (4, {'data': 'cora', 'attack': 'percba', 'hosts': 20, 'model': 'gat'})
    """
    content = _normalised(content)
    reading = ReadSettings(**_normalised(content.pop("tables", {})))
    known = {key.replace("-", "_"): key for key in [*ATTACKS, *installed("attacks")]}
    attacks = {key: known.get(key, key) for key in content if key not in (*SHARED, *ONCE)}
    for key in attacks.keys() - known.keys():
        if not is_path(key):
            raise unknown_name("key", key, [*SHARED, *ONCE, "tables", *known.values()])
    trials = TrialSettings(**{key: content[key] for key in ONCE if key in content})
    shared = {key: content[key] for key in SHARED if key in content}
    cells = [
        _cell(attack_named(name), choice, trials.evaluate_on)
        for key, name in attacks.items()
        for table in _listed(content[key])
        for choice in _crossed(shared | _normalised(table), MOST_TRIALS // trials.seeds)
    ]
    if not cells:
        raise GraphdoorError("There is no attack; add a [krait] or a [percba] table.")
    return Grid(cells, range(trials.seed, trials.seed + trials.seeds), reading.given())


def _cell(kind: type[Attack], choice: dict[str, Any], evaluate_on: str) -> Cell:
    victim, chosen = kind.victim_kind, SHARED | choice
    known = [*SHARED, *kind.model_fields, *(victim.model_fields.keys() - {"defenses"})]
    for key in choice.keys() - set(known):
        raise unknown_name(f"setting in [{kind.name}]", key, sorted(known))
    if not isinstance(chosen["data"], str):
        raise GraphdoorError('The data is missing; add a line such as data = "cora".')
    if chosen["preset"] not in ("default", "paper"):
        raise unknown_name("preset", chosen["preset"], ["default", "paper"])
    pipeline = victim_for(kind, choice, str(chosen["defense"]).split("+"))
    detectors = detectors_named(str(chosen["detector"]).split("+"))
    labels = {"data": chosen["data"], "attack": kind.name} | choice
    cell = Cell(
        chosen["data"], kind.pick(choice), pipeline, labels, evaluate_on, detectors=detectors
    )
    for name in cell.graph_names:
        parse_data_name(name)
    return cell


def _crossed(table: dict[str, Any], most: int) -> Iterator[dict[str, Any]]:
    lists, count = {key: _listed(value) for key, value in table.items()}, 1
    for key, values in lists.items():
        count *= len(values)
        if not values:
            raise GraphdoorError(f"The list for {key} is empty; give it a value, or remove it.")
    if count > most:
        raise GraphdoorError(f"That is over {MOST_TRIALS:,} trials; split the grid.")
    return (dict(zip(lists, values, strict=True)) for values in product(*lists.values()))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _normalised(table: Any) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise GraphdoorError(f"{table!r} is no table; put an attack's name in square brackets.")
    renamed = {
        key if is_path(key) else key.lower().replace("-", "_"): value
        for key, value in table.items()
    }
    if len(renamed) < len(table):
        raise GraphdoorError("A setting is there twice, in two spellings; keep one.")
    return renamed
