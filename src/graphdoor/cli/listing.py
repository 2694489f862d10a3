"""`graphdoor list`"""

from json import dumps

from graphdoor.base.plugins import installed
from graphdoor.cli.run import Flag
from graphdoor.settings.catalogue import ARTEFACTS, DEFENSES
from graphdoor.settings.datasets import DATASETS
from graphdoor.settings.pipelines import CLASSIFIERS, ENCODERS

ATTACKS = {
    "krait": "against graph prompt tuning (Song, Singh and Palanisamy)",
    "percba": "clean-label, against semi-supervised training (Yang et al. 2023)",
}
MODELS = {
    "gcn": "graph convolutional network",
    "gat": "graph attention network",
    "sage": "GraphSAGE",
    "gt": "Graph Transformer",
}


def listing(*, json: Flag = False) -> None:
    """List the attacks, defences, models, data sets and the papers' artefacts.

    Example: graphdoor list

    Parameters
    ----------
    json
        Print one JSON object.
    """
    takes = {"krait": ENCODERS, "percba": CLASSIFIERS}
    own = {
        at: dict.fromkeys(installed(at), "installed") for at in ("attacks", "defenses", "detectors")
    }
    sections = {
        "attacks": ATTACKS | own["attacks"],
        "defences": DEFENSES | own["defenses"],
        **({"detectors": own["detectors"]} if own["detectors"] else {}),
        "models": {
            name: f"{text}, for {' and '.join(at for at in takes if name in takes[at])}"
            for name, text in MODELS.items()
        },
        "data sets": {
            name: "{:,} nodes, {:,} edges, {:,} features, {} classes".format(*dataset.statistics)
            for name, dataset in DATASETS.items()
        }
        | {"synthetic": "generated, of any size: synthetic:nodes=10000,features=128"},
        "artefacts": ARTEFACTS,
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
