"""The command `graphdoor list`."""

from json import dumps

from graphdoor import registry
from graphdoor.cli.common import Flag
from graphdoor.data.datasets import DATASETS
from graphdoor.models.names import CLASSIFIERS, ENCODERS, MODELS
from graphdoor.papers.catalogue import ARTEFACTS, COMPARISONS


def _methods(kind: registry.Kind) -> dict[str, str]:
    built_in = {name: entry.summary for name, entry in registry.METHODS[kind].items()}
    return built_in | dict.fromkeys(registry.installed(kind), "installed")


def listing(*, json: Flag = False) -> None:
    """List the attacks, defences, detectors, models, data sets and the papers' artefacts.

    Example: graphdoor list

    Parameters
    ----------
    json
        Print one JSON object.
    """
    uses = {"prompts": ENCODERS, "classifiers": CLASSIFIERS}
    sections = {
        "attacks": _methods("attack"),
        "defences": _methods("defense"),
        "detectors": _methods("detector"),
        "victims": _methods("victim"),
        "models": {
            name: f"{text}, for {' and '.join(use for use in uses if name in uses[use])}"
            for name, text in MODELS.items()
        },
        "data sets": {
            name: "{:,} nodes, {:,} edges, {:,} features, {} classes".format(*dataset.statistics)
            + f" ({dataset.credit})"
            for name, dataset in DATASETS.items()
        }
        | {"synthetic": "generated, of any size: synthetic:nodes=10000,features=128"},
        "artefacts": COMPARISONS | ARTEFACTS,
    }
    if json:
        print(dumps(sections, indent=2))
        return
    from rich.console import Console
    from rich.table import Table

    console = Console(highlight=False)
    for heading, entries in sections.items():
        console.print(heading.capitalize(), style="bold")
        table = Table.grid(padding=(0, 2))
        for name, text in entries.items():
            table.add_row(f"  {name}", text)
        console.print(table)
