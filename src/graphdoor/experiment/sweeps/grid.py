"""A TOML file in which every list is crossed with every other."""

import tomllib
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from graphdoor.attacks.base import Attack
from graphdoor.attacks.krait.attack import Krait
from graphdoor.attacks.percba.attack import PerCBA
from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.defenses.registry import defended
from graphdoor.experiment.sweeps.cell import Cell
from graphdoor.pipelines.base import Pipeline
from graphdoor.pipelines.prompt_tuning import PromptTuning
from graphdoor.pipelines.semi_supervised import SemiSupervised
from graphdoor.settings.datasets import parse_data_name
from graphdoor.settings.trials import TrialSettings

VICTIMS: dict[type[Attack], type[Pipeline]] = {Krait: PromptTuning, PerCBA: SemiSupervised}
SHARED = {"data": None, "defense": "none", "preset": "default"}
ONCE = ("seeds", "seed", "evaluate_on")
MOST_TRIALS = 1_000_000


class Grid(NamedTuple):
    cells: list[Cell]
    seeds: range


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
    content, attacks = _normalised(content), {kind.name: kind for kind in VICTIMS}
    for key in content.keys() - {*SHARED, *ONCE, *attacks}:
        raise unknown_name("key", key, [*SHARED, *ONCE, *attacks])
    trials = TrialSettings(**{key: content[key] for key in ONCE if key in content})
    shared = {key: content[key] for key in SHARED if key in content}
    cells = [
        _cell(kind, choice, trials.evaluate_on)
        for name, kind in attacks.items()
        for table in _listed(content.get(name, []))
        for choice in _crossed(shared | _normalised(table), MOST_TRIALS // trials.seeds)
    ]
    if not cells:
        raise GraphdoorError("There is no attack; add a [krait] or a [percba] table.")
    return Grid(cells, range(trials.seed, trials.seed + trials.seeds))


def _cell(kind: type[Attack], choice: dict[str, Any], evaluate_on: str) -> Cell:
    victim, chosen = VICTIMS[kind], SHARED | choice
    known = [*SHARED, *kind.model_fields, *(victim.model_fields.keys() - {"defenses"})]
    for key in choice.keys() - set(known):
        raise unknown_name(f"setting in [{kind.name}]", key, sorted(known))
    if not isinstance(chosen["data"], str):
        raise GraphdoorError('The data is missing; add a line such as data = "cora".')
    if chosen["preset"] not in ("default", "paper"):
        raise unknown_name("preset", chosen["preset"], ["default", "paper"])
    pipeline = defended(victim.pick(choice), str(chosen["defense"]).split("+"))
    labels = {"data": chosen["data"], "attack": kind.name} | choice
    cell = Cell(chosen["data"], kind.pick(choice), pipeline, labels, evaluate_on)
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
    renamed = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(renamed) < len(table):
        raise GraphdoorError("A setting is there twice, in two spellings; keep one.")
    return renamed
