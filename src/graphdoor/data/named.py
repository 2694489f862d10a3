"""The named data sets: find or download their files, check them, and read them."""

import os
import zlib
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base import cache
from graphdoor.base.errors import GraphdoorError
from graphdoor.data.planetoid import planetoid_files, read_planetoid
from graphdoor.graph.graph import Graph
from graphdoor.settings.datasets import DATASETS, Dataset, Statistics


def load_named(name: str) -> Graph:
    """The set from `GRAPHDOOR_DATA` if it is there, and otherwise from its publisher, once."""
    dataset = DATASETS[name]
    is_npz = dataset.file.endswith(".npz")
    folder = _locate(dataset, {dataset.file: None} if is_npz else planetoid_files(dataset.file))
    graph = _read_npz(folder / dataset.file) if is_npz else read_planetoid(folder, dataset.file)
    found = Statistics(graph.num_nodes, graph.num_edges, graph.num_features, graph.num_classes)
    if found != dataset.statistics:
        raise GraphdoorError(
            f"{folder / dataset.file} has {found}, but {name} was published with "
            f"{dataset.statistics}; delete the file, or replace it from {dataset.url}."
        )
    class_names = dataset.class_names or graph.class_names
    return graph.replace(name=name, class_names=class_names, label_rate=dataset.label_rate)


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


def _read_npz(path: Path) -> Graph:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            adjacency, features = (
                csr_array(
                    (arrays[f"{part}_data"], arrays[f"{part}_indices"], arrays[f"{part}_indptr"]),
                    shape=tuple(arrays[f"{part}_shape"]),
                )
                for part in ("adj", "attr")
            )
            adjacency.check_format()
            features.check_format()
            labels = arrays["labels"]
            class_names = tuple(map(str, arrays.get("class_names", ())))
    except (BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise GraphdoorError(f"{path} is damaged; delete it, or copy it again.") from error
    # The field uses these sets' word counts and weights as present or absent.
    pairs = np.column_stack(adjacency.tocoo().coords)
    return Graph.from_edges(pairs, features > 0, labels, class_names=class_names)
