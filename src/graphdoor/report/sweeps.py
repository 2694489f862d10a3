"""A sweep's table of attacks against defences."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from graphdoor.evaluation.document import Section, Table, written
from graphdoor.evaluation.sweeps.store import Entry

NOTE = (
    "Each cell is the ASR, then the control's ASR, in per cent, and then the verdict. Compare rows "
    "only where they share their data, victim and protocol."
)


def attacks_by_defences(entries: Sequence[Entry]) -> Section:
    """Tabulate a sweep: a row for each attack, victim and data set, and a column per defence."""
    rows: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for entry in entries:
        victim = entry.config["pipeline"]
        options = {
            name: value
            for name, value in entry.labels.items()
            if name not in ("data", "attack", "defense", "detector")
        }
        attack = written({"name": entry.labels["attack"], **options})
        row = str(entry.labels["data"]), attack, _victim(victim), _protocol(victim)
        rows[row]["+".join(map(written, victim.get("defenses", ()))) or "none"] = _cell(entry)
    defenses = list(dict.fromkeys(defense for cells in rows.values() for defense in cells))
    table = Table(
        "ASR / control, %",
        ["Data", "Attack", "Victim", "Protocol", *defenses],
        [[*row, *(cells.get(defense, "") for defense in defenses)] for row, cells in rows.items()],
    )
    return Section("defences", "Attacks against defences", [NOTE], tables=[table])


def _victim(described: dict[str, Any]) -> str:
    model = str(described.get("model", described.get("function")))
    return f"{model}, {described.get('training') or described.get('prompt') or 'your own pipeline'}"


def _protocol(described: dict[str, Any]) -> str:
    return str(
        described.get("protocol", "half labelled" if "prompt" in described else "few-labels")
    )


def _cell(entry: Entry) -> str:
    asr, control = entry["asr"], entry["control_asr"]
    rates = f"{100 * asr.mean:.0f} / {100 * control.mean:.0f}, " if asr and control else ""
    return rates + entry.verdict
