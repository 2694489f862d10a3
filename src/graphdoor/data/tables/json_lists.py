"""Features as a JSON object that gives each node's list of them."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from graphdoor.base.errors import GraphdoorError
from graphdoor.data.tables.sheet import Patch, Sheet
from graphdoor.data.tables.text_files import TextFile


def read_json_lists(path: Path) -> Sheet:
    """Read a row of node and feature for each entry of each list."""
    lists = _lists(TextFile.read(path))
    is_long = any(len(features) > 2 for _, features in lists)
    if is_long and all(set(features) <= {0, 1} for _, features in lists):
        raise GraphdoorError(f"{path} holds rows of 0 and 1; list the features that are 1 instead.")
    cells = {
        "node": [node for node, features in lists for _ in features],
        "feature": [str(feature) for _, features in lists for feature in features],
    }
    return Sheet.of(str(path), pl.DataFrame(cells, dict.fromkeys(cells, pl.String)))


def patch_json_lists(path: Path, patch: Patch) -> None:
    file, row = TextFile.read(path), 0
    changed: dict[str, list[Any]] = {}
    spelling = {}
    for node, features in _lists(file):
        kept = changed.setdefault(node, [])
        for feature in features:
            spelling[str(feature)] = feature
            if (row := row + 1) not in patch.removed:
                kept.append(feature)
    for node, feature in patch.added:
        changed.setdefault(str(node), []).append(spelling.get(str(feature), feature))
    changed = {node: kept for node, kept in changed.items() if node not in patch.removed_ids}
    indent = 2 if file.text.lstrip().startswith(("{\n", "{\r")) else None
    file.overwrite(json.dumps(changed, ensure_ascii=file.text.isascii(), indent=indent))


def _lists(file: TextFile) -> Any:
    try:
        lists = json.loads(file.text, object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise GraphdoorError(f"{file.path} is not JSON: {error}; save it again.") from error
    if not isinstance(lists, tuple) or not all(
        isinstance(features, list) and all(type(feature) in (int, str) for feature in features)
        for _, features in lists
    ):
        raise GraphdoorError(
            f'{file.path} is of another shape; write it as {{"node": [3, 17], ...}}.'
        )
    return lists
