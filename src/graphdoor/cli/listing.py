"""`graphdoor list`"""

from json import dumps

from graphdoor.base.plugins import installed
from graphdoor.cli.common import Flag
from graphdoor.data.datasets import DATASETS
from graphdoor.settings.catalogue import ARTEFACTS, ATTACKS, COMPARISONS, DEFENSES, DETECTORS
from graphdoor.settings.pipelines import CLASSIFIERS, ENCODERS

MODELS = {
    "gcn": "graph convolutional network",
    "gat": "graph attention network",
    "sage": "GraphSAGE",
    "gt": "Graph Transformer",
}


def listing(*, json: Flag = False) -> None:
    """List the attacks, defences, detectors, models, data sets and the papers' artefacts.

    Example: graphdoor list

    Parameters
    ----------
    json
        Print one JSON object.
    """
    takes = {"prompts": ENCODERS, "classifiers": CLASSIFIERS}
    own = {
        at: dict.fromkeys(installed(at), "installed") for at in ("attacks", "defenses", "detectors")
    }
    sections = {
        "attacks": {name: about for name, (_, about) in ATTACKS.items()} | own["attacks"],
        "defences": DEFENSES | own["defenses"],
        "detectors": DETECTORS | own["detectors"],
        "models": {
            name: f"{text}, for {' and '.join(at for at in takes if name in takes[at])}"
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
