"""Planetoid's files (Yang et al. 2016). They are pickles, so only the exact originals are read."""

import pickle
import warnings
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from graphdoor.base.errors import GraphdoorError

PARTS = ("allx", "ally", "graph", "test.index", "tx", "ty")
CHECKSUMS = {
    "ind.cora": (
        "9419ba2f26f5c35243db64aba110e0f35a04851609e0dc5433450676ca6b8543",
        "2b998f5cc7fedc86e7f97ca2498f47a1ffc1462c29e2d578b23bf3f62b6e7d71",
        "58f13302f39dde8852dad6fe6d15b89b077b6d7f837626bce671ef80344b383d",
        "297ce89af2b51a6a194181c7dbe1796c6a1cf9cd9349a88383b1b1e227867875",
        "b9afbaa4a400df991f6f02ef677e1e44da55ffc04801fd02f9e673987829226a",
        "41f5ac76596a1699cc33f53084a2419e92961c42bb75f36fc38e616d348532ad",
    ),
    "ind.citeseer": (
        "2ac30345d95c9ec933a817ee0bdd6a5f077f8c184a20e696910192d534414668",
        "f704b2d986dde6c2669934de1f3ae5696a6cf9455c0f6b2646a2d135ea0a1c95",
        "d79a4ef9d3e7169aee8946145f6b7306e35bc79bffad26346cfb94e10e9912a7",
        "2af990671580b6b2df5d158d1038f8292e30c9cd821b5453f399659b25b723d4",
        "539a8906a2da97628d212f2fdd668c109a8b3f0d36574b59e5d3fd5b5303da21",
        "55e5bd1ba1e733a04598753ad1a8d57957f4b8f89e74519f41f4f4938767e4ce",
    ),
    "ind.pubmed": (
        "508e538e2abdccdd54c4d3e9f49d638b4af7107d85845f66ddea5a5152658b7e",
        "0c37bbe3b5014ec365e9d393cf4791925e5ed94fb194305d74f064a8d7b50f0e",
        "5b89f0036ca22909471f1e6558eb42fa06e0c730a577bde5b058b40638f81dc9",
        "b101d421688bbaecbd82e8a18f1e282378d6830f3a37666f28ebc47f844341b5",
        "4eb5f5d0f30f26497eb0ac6ac9719d09c67e284f1ed0385c93f3ef27a671da3d",
        "ee2e0d4819d9fbcc403689c3bf2e49face401b605932f093bc58ab6461130fdd",
    ),
}


def planetoid_files(stem: str) -> dict[str, str | None]:
    """Return the name and SHA-256 of each file that a set needs."""
    return {f"{stem}.{part}": sha for part, sha in zip(PARTS, CHECKSUMS[stem], strict=True)}


def read_planetoid(folder: Path, stem: str) -> tuple[Any, ...]:
    """Read the pairs, features and labels, in the node order that PyG gives them."""
    files = planetoid_files(stem)
    allx, ally, graph, index, tx, ty = (_verified(folder / name, files[name]) for name in files)
    with warnings.catch_warnings(action="ignore"):  # They name modules that have since moved.
        allx_rows, ally_rows, neighbours, tx_rows, ty_rows = (
            pickle.loads(content, encoding="latin1") for content in (allx, ally, graph, tx, ty)
        )
    # CiteSeer's test ids have 15 gaps. As is usual, those nodes get no words and class 0.
    test_nodes = np.array(index.split(), int)
    node_of_row = np.concatenate([np.arange(len(ally_rows)), test_nodes])
    rows = vstack([allx_rows, tx_rows]).tocoo()
    shape = (test_nodes.max() + 1, rows.shape[1])
    features = csr_array((rows.data, (node_of_row[rows.row], rows.col)), shape=shape)
    labels = np.zeros(shape[0], int)
    labels[node_of_row] = np.concatenate([ally_rows, ty_rows]).argmax(axis=1)
    pairs = [(node, other) for node, others in neighbours.items() for other in others]
    return np.array(pairs), features, labels


def _verified(path: Path, checksum: str | None) -> bytes:
    content = path.read_bytes()
    if sha256(content).hexdigest() != checksum:
        raise GraphdoorError(
            f"{path} is not the published file (its SHA-256 differs); delete it, or copy it again."
        )
    return content
