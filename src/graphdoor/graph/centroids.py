"""Krait's measures of how near an embedding lies to a class's centre (Song et al., Eq. 7)."""

from typing import NamedTuple

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.graph.homophily import cosine


class CentroidSimilarity(NamedTuple):
    """Each row's cosine with two class centroids, and their difference."""

    alignment: Floats
    """The cosine with the centroid of the row's own class."""
    misalignment: Floats
    """The cosine with the centroid of the other class."""
    difference: Floats


def class_centroids(embeddings: Floats, labels: Ints, classes: int) -> Floats:
    """Return each class's mean embedding, or zeros if it has none. Labels of -1 are skipped."""
    centroids = np.zeros((classes, embeddings.shape[1]), embeddings.dtype)
    for label in np.unique(labels[labels >= 0]):
        centroids[label] = embeddings[labels == label].mean(axis=0)
    return centroids


def centroid_similarity(embeddings: Floats, labels: Ints, other: Ints | int) -> CentroidSimilarity:
    """Compute Eq. 7 for labelled rows, against one `other` class or one for each row.

    >>> found = centroid_similarity(np.array([[1.0, 0], [0, 1]]), np.array([0, 1]), other=1)
    >>> found.difference.tolist()
    [1.0, 0.0]
    """
    centroids = class_centroids(embeddings, labels, int(max(np.max(labels), np.max(other))) + 1)
    alignment, misalignment = (
        cosine(embeddings, centroids[labels]),
        cosine(embeddings, centroids[other]),
    )
    return CentroidSimilarity(alignment, misalignment, alignment - misalignment)
