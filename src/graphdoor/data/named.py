"""The named data sets: find or download their files, check them, and read them."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from graphdoor.base import cache
from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.data.datasets import DATASETS, Dataset, Statistics
from graphdoor.data.npz import read_arrays
from graphdoor.data.planetoid import planetoid_files, read_planetoid
from graphdoor.graph.graph import Graph

GEOM_GCN_FILES = ("out1_node_feature_label.txt", "out1_graph_edges.txt")


def load_named(name: str, directed: bool | None = None) -> Graph:
    """Load a named set from `GRAPHDOOR_DATA` if it is there, or else download it once."""
    dataset = DATASETS[name]
    try:
        folder, (pairs, features, labels, *class_names) = _read(dataset)
        graph = Graph.from_edges(
            _each_once(pairs, dataset) if directed else pairs,
            features,
            labels,
            class_names=dataset.class_names or class_names,
            name=name,
            directed=directed,
        )
    except (KeyError, IndexError, ValueError, pl.exceptions.PolarsError) as error:
        raise GraphdoorError(f"The files of {name} are damaged; copy them again.") from error
    actual = Statistics(graph.num_nodes, graph.num_edges, graph.num_features, graph.num_classes)
    if actual != dataset.statistics:
        raise GraphdoorError(
            f"{folder / dataset.file} has {actual}, but {name} was published with "
            f"{dataset.statistics}; delete the file, or replace it from {dataset.url}."
        )
    return graph.replace(label_rate=dataset.label_rate)


def _each_once(pairs: Ints, dataset: Dataset) -> Ints:
    """Return each directed edge once. Platonov et al. list undirected ones in one direction."""
    return np.unique(
        np.vstack([pairs, pairs[:, ::-1]]) if _is_platonovs(dataset) else pairs, axis=0
    )


def _is_platonovs(dataset: Dataset) -> bool:
    return dataset.folder.startswith("Heterophilous")


def _read(dataset: Dataset) -> tuple[Path, tuple[Any, ...]]:
    """Return the folder, and the pairs, features, labels and any class names."""
    if dataset.file.startswith("ind."):
        folder = _locate(dataset, planetoid_files(dataset.file))
        return folder, read_planetoid(folder, dataset.file)
    if dataset.file in GEOM_GCN_FILES:
        folder = _locate(dataset, dict.fromkeys(GEOM_GCN_FILES))
        return folder, _read_geom_gcn(folder)
    folder = _locate(dataset, {dataset.file: None})
    if _is_platonovs(dataset):
        names = "edges", "node_features", "node_labels"
        arrays = read_arrays(folder / dataset.file, names)
        edges, features, labels = (arrays[name] for name in names)
        return folder, (edges, features, labels)
    arrays = read_arrays(folder / dataset.file, ("adj", "attr", "labels", "class_names"))
    # The field uses these sets' word counts and weights as present or absent.
    pairs, features = np.column_stack(arrays["adj"].nonzero()), arrays["attr"] > 0
    return folder, (pairs, features, arrays["labels"], *arrays.get("class_names", ()))


def _read_geom_gcn(folder: Path) -> tuple[Any, ...]:
    """Read Pei et al.'s (2020) files, which list all of a node's values or its columns of 1."""
    nodes, edges = (pl.read_csv(folder / name, separator="\t") for name in GEOM_GCN_FILES)
    _, listed, labels = nodes.sort("node_id")
    lists = listed.str.split(",").cast(pl.List(pl.Int64))
    rows = np.repeat(np.arange(len(lists)), lists.list.len().to_numpy())
    values = np.concatenate(lists.to_list())
    is_sparse = "amount" in listed.name
    features = (
        csr_array((rows >= 0, (rows, values))) if is_sparse else values.reshape(len(lists), -1)
    )
    return edges.to_numpy(), features, labels.to_numpy()


def _locate(dataset: Dataset, checksums: dict[str, str | None]) -> Path:
    below_root = Path(dataset.folder, "raw")
    downloads = cache.folder() / "data" / below_root
    user_root = os.environ.get("GRAPHDOOR_DATA")
    wanted = Path(user_root).expanduser() / below_root if user_root else downloads
    for folder in (wanted, downloads):
        if all((folder / file).is_file() for file in checksums):
            return folder

    import pooch

    for file, checksum in checksums.items():
        try:
            pooch.retrieve(dataset.url + file, checksum, fname=file, path=downloads)
        except (OSError, ValueError) as error:
            raise GraphdoorError(
                f"Could not download {dataset.url}{file} ({type(error).__name__}); put "
                f"{', '.join(checksums)} in {wanted}, or set GRAPHDOOR_DATA to a folder that has "
                f"them in {below_root}."
            ) from error
    return downloads
