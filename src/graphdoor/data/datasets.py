"""The named data sets: where they come from, and what their publishers say that they hold."""

from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.base.plugins import written_settings
from graphdoor.base.settings import Settings

PLANETOID = "https://github.com/kimiyoung/planetoid/raw/master/data/"
SHCHUR = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz/"
GEOM_GCN = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/master/new_data/"
# Chameleon is gone from that branch. This is the commit that PyG's WikipediaNetwork reads.
CHAMELEON = GEOM_GCN.replace("master", "f1fc0d14b3b019c562737240d06ec83b07d16a8f") + "chameleon/"
PLATONOV = "https://github.com/yandex-research/heterophilous-graphs/raw/main/data/"
GRAPH2GAUSS = "https://github.com/abojchevski/graph2gauss/raw/master/data/"


class Statistics(NamedTuple):
    nodes: int
    edges: int
    features: int
    classes: int


class Dataset(NamedTuple):
    """Where a named data set comes from, and what it should hold."""

    folder: str
    """Its folder below `GRAPHDOOR_DATA`, in PyG's layout; the files are in `raw` there."""
    url: str
    file: str
    """Its main file, or the stem of a family of Planetoid files."""
    statistics: Statistics
    credit: str
    label_rate: float | None = None
    """The share of labelled nodes in Table 1 of PerCBA's paper."""
    class_names: tuple[str, ...] = ()


DATASETS = {
    "cora": Dataset(
        "Planetoid/Cora",
        PLANETOID,
        "ind.cora",
        Statistics(2708, 5278, 1433, 7),
        "McCallum et al. 2000; Yang et al. 2016",
        0.052,
        (
            "Theory",
            "Reinforcement Learning",
            "Genetic Algorithms",
            "Neural Networks",
            "Probabilistic Methods",
            "Case Based",
            "Rule Learning",
        ),
    ),
    "citeseer": Dataset(
        "Planetoid/CiteSeer",
        PLANETOID,
        "ind.citeseer",
        Statistics(3327, 4552, 3703, 6),
        "Giles et al. 1998; Yang et al. 2016",
        0.036,
    ),
    "pubmed": Dataset(
        "Planetoid/PubMed",
        PLANETOID,
        "ind.pubmed",
        Statistics(19717, 44324, 500, 3),
        "Namata et al. 2012; Yang et al. 2016",
        0.040,
    ),
    "dblp": Dataset(
        "CitationFull/dblp",
        GRAPH2GAUSS,
        "dblp.npz",
        Statistics(17716, 52867, 1639, 4),
        "Pan et al. 2016; Bojchevski and Günnemann 2018",
        0.008,
    ),
    "physics": Dataset(
        "Coauthor/Physics",
        SHCHUR,
        "ms_academic_phy.npz",
        Statistics(34493, 247962, 8415, 5),
        "Shchur et al. 2018",
        0.004,
    ),
    "cs": Dataset(
        "Coauthor/CS",
        SHCHUR,
        "ms_academic_cs.npz",
        Statistics(18333, 81894, 6805, 15),
        "Shchur et al. 2018",
    ),
    "computers": Dataset(
        "Amazon/Computers",
        SHCHUR,
        "amazon_electronics_computers.npz",
        Statistics(13752, 245861, 767, 10),
        "McAuley et al. 2015; Shchur et al. 2018",
    ),
    "photo": Dataset(
        "Amazon/Photo",
        SHCHUR,
        "amazon_electronics_photo.npz",
        Statistics(7650, 119081, 745, 8),
        "McAuley et al. 2015; Shchur et al. 2018",
    ),
    "tolokers": Dataset(
        "HeterophilousGraphDataset/tolokers",
        PLATONOV,
        "tolokers.npz",
        Statistics(11758, 519000, 10, 2),
        "Platonov et al. 2023; Toloka",
    ),
    "minesweeper": Dataset(
        "HeterophilousGraphDataset/minesweeper",
        PLATONOV,
        "minesweeper.npz",
        Statistics(10000, 39402, 7, 2),
        "Platonov et al. 2023",
    ),
    "texas": Dataset(
        "WebKB/texas",
        f"{GEOM_GCN}texas/",
        "out1_node_feature_label.txt",
        Statistics(183, 279, 1703, 5),
        "Craven et al. 1998; Pei et al. 2020",
    ),
    "cornell": Dataset(
        "WebKB/cornell",
        f"{GEOM_GCN}cornell/",
        "out1_node_feature_label.txt",
        Statistics(183, 277, 1703, 5),
        "Craven et al. 1998; Pei et al. 2020",
    ),
    "wisconsin": Dataset(
        "WebKB/wisconsin",
        f"{GEOM_GCN}wisconsin/",
        "out1_node_feature_label.txt",
        Statistics(251, 450, 1703, 5),
        "Craven et al. 1998; Pei et al. 2020",
    ),
    "chameleon": Dataset(
        "WikipediaNetwork/chameleon/geom_gcn",
        CHAMELEON,
        "out1_node_feature_label.txt",
        Statistics(2277, 31371, 2325, 5),
        "Rozemberczki et al. 2021; Pei et al. 2020",
    ),
    "cora-ml": Dataset(
        "CitationFull/cora_ml",
        GRAPH2GAUSS,
        "cora_ml.npz",
        Statistics(2995, 8158, 2879, 7),
        "McCallum et al. 2000; Bojchevski and Günnemann 2018",
    ),
    "actor": Dataset(
        "Actor",
        f"{GEOM_GCN}film/",
        "out1_node_feature_label.txt",
        Statistics(7600, 26659, 932, 5),
        "Tang et al. 2009; Pei et al. 2020",
    ),
}


class SyntheticSettings(Settings):
    nodes: Annotated[int, Field(ge=20, le=50_000_000)] = 3000
    """Number of nodes."""
    edges: Annotated[int, Field(ge=0, le=500_000_000)] | None = None
    """Undirected edges. By default two per node."""
    features: Annotated[int, Field(ge=2, le=1_000_000)] = 1000
    """Size of the vocabulary."""
    classes: Annotated[PositiveInt, Field(ge=2)] = 6
    """Number of classes."""
    homophily: Annotated[float, Field(ge=0, le=1)] = 0.8
    """Roughly the share of edges that stay within a class."""
    seed: NonNegativeInt = 0
    """The same seed gives the same graph."""

    @model_validator(mode="after")
    def _refuse_impossible_sizes(self) -> Self:
        if self.nodes < 10 * self.classes:
            raise GraphdoorError(
                f"{self.classes} classes need {10 * self.classes} nodes; add nodes."
            )
        limit = self.nodes * (self.nodes - 1) // 4
        if self.edges and self.edges > limit:
            raise GraphdoorError(f"{self.nodes} nodes take at most {limit} edges; add nodes.")
        return self


def parse_data_name(text: str) -> str | SyntheticSettings | Path:
    """Parse a name into a key of `DATASETS`, settings as in `synthetic:nodes=500`, or a path."""
    name, _, options = text.strip().lower().partition(":")
    if name == "synthetic":
        return SyntheticSettings.model_validate(written_settings(options, text))
    if name in DATASETS and not options:
        return name
    path = Path(text).expanduser()
    if text and (path.exists() or path.name != text or path.suffix):
        return path
    raise unknown_name("data set or folder", text, [*DATASETS, "synthetic"])
