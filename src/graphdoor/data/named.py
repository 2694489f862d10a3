"""The named data sets: find or download their files, check them, and read them."""

import os
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from graphdoor.base import cache
from graphdoor.base.errors import GraphdoorError
from graphdoor.data.datasets import DATASETS, Dataset, Statistics
from graphdoor.data.npz import read_arrays, read_npz
from graphdoor.data.planetoid import planetoid_files, read_planetoid
from graphdoor.graph.graph import Graph

GEOM_GCN_FILES = ("out1_node_feature_label.txt", "out1_graph_edges.txt")


def load_named(name: str) -> Graph:
    """The set from `GRAPHDOOR_DATA` if it is there, and otherwise from its publisher, once."""
    dataset = DATASETS[name]
    try:
        folder, graph = _read(dataset)
    except (KeyError, IndexError, ValueError, pl.exceptions.PolarsError) as error:
        raise GraphdoorError(f"The files of {name} are damaged; copy them again.") from error
    found = Statistics(graph.num_nodes, graph.num_edges, graph.num_features, graph.num_classes)
    if found != dataset.statistics:
        raise GraphdoorError(
            f"{folder / dataset.file} has {found}, but {name} was published with "
            f"{dataset.statistics}; delete the file, or replace it from {dataset.url}."
        )
    class_names = dataset.class_names or graph.class_names
    return graph.replace(name=name, class_names=class_names, label_rate=dataset.label_rate)


def _read(dataset: Dataset) -> tuple[Path, Graph]:
    if dataset.file.startswith("ind."):
        folder = _locate(dataset, planetoid_files(dataset.file))
        return folder, read_planetoid(folder, dataset.file)
    if dataset.file in GEOM_GCN_FILES:
        folder = _locate(dataset, dict.fromkeys(GEOM_GCN_FILES))
        return folder, _read_geom_gcn(folder)
    folder = _locate(dataset, {dataset.file: None})
    if dataset.folder.startswith("Heterophilous"):
        names = "edges", "node_features", "node_labels"
        arrays = read_arrays(folder / dataset.file, names)
        return folder, Graph.from_edges(*(arrays[name] for name in names))
    # The field uses these sets' word counts and weights as present or absent.
    return folder, read_npz(folder / dataset.file, binary=True)


def _read_geom_gcn(folder: Path) -> Graph:
    """Pei et al. (2020). A node's features are all its values, or else the columns that are 1."""
    nodes, edges = (pl.read_csv(folder / name, separator="\t") for name in GEOM_GCN_FILES)
    _, listed, labels = nodes.sort("node_id")
    lists = listed.str.split(",").cast(pl.List(pl.Int64))
    rows = np.repeat(np.arange(len(lists)), lists.list.len().to_numpy())
    values = np.concatenate(lists.to_list())
    is_sparse = "amount" in listed.name
    features = (
        csr_array((rows >= 0, (rows, values))) if is_sparse else values.reshape(len(lists), -1)
    )
    return Graph.from_edges(edges.to_numpy(), features, labels.to_numpy())


def _locate(dataset: Dataset, checksums: dict[str, str | None]) -> Path:
    below_root = Path(dataset.folder, "raw")
    downloads = cache.folder() / "data" / below_root
    own_root = os.environ.get("GRAPHDOOR_DATA")
    own = Path(own_root).expanduser() / below_root if own_root else downloads
    for folder in (own, downloads):
        if all((folder / file).is_file() for file in checksums):
            return folder

    import pooch

    for file, checksum in checksums.items():
        try:
            pooch.retrieve(dataset.url + file, checksum, fname=file, path=downloads)
        except (OSError, ValueError) as error:
            raise GraphdoorError(
                f"Could not download {dataset.url}{file} ({type(error).__name__}); put "
                f"{', '.join(checksums)} in {own}, or set GRAPHDOOR_DATA to a folder that has "
                f"them in {below_root}."
            ) from error
    return downloads
