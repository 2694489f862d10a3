"""What Section III and the appendices measure inside a trial."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.base.threads import single_threaded
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.graph.centroids import centroid_similarity
from graphdoor.graph.graph import Graph, Role
from graphdoor.graph.homophily import global_view_homophily

SCENES = ("original", "prompted", "poisoned", "poisoned, prompted")
NEIGHBOURS = 10


class Scene(NamedTuple):
    """Cora's training nodes at one of four stages: with or without the prompt and the trigger."""

    name: str
    embeddings: Floats
    labels: Ints
    is_host: Mask
    local: Floats
    global_view: Floats
    victim: int
    target: int


@dataclass(frozen=True)
class Anatomy(Cell):
    """A cell that measures homophily, centroid similarity and clustering in each scene."""

    def measure(self, graph: Graph, seed: int) -> dict[str, Any]:
        return {scene.name: self._measure(scene) for scene in self.scenes(graph, seed)}

    def scenes(self, graph: Graph, seed: int) -> Iterator[Scene]:
        setup = self.setup(graph, seed)
        graph = setup.truth.with_labels_hidden()
        planted = setup.attack.plant(graph, setup.pipeline, setup.targets, seed)
        control: Any = setup.pipeline.control(graph, seed)
        hosts, bare = planted.hosts, control.with_prompt(control.prompt[:0])
        trigger = planted.tampers[0].attachment
        train, victim = graph.nodes(Role.TRAIN), int(graph.labels[hosts[0]])
        is_host, target = np.isin(train, hosts), int(setup.targets[victim])
        models: list[Any] = [bare, control, bare, planted.model]
        for name, model in zip(SCENES, models, strict=True):
            embeddings = model.embed(graph, np.arange(graph.num_nodes))
            local, labels = model.homophily(graph, train), graph.labels[train]
            if name.startswith("poisoned"):
                embeddings[hosts] = model.embed(graph, hosts, trigger)
                local[is_host], labels[is_host] = model.homophily(graph, hosts, trigger), target
            global_view = global_view_homophily(graph, embeddings)[train]
            yield Scene(
                name, embeddings[train], labels, is_host, local, global_view, victim, target
            )

    def _measure(self, scene: Scene) -> dict[str, Any]:
        other = scene.victim if scene.name.startswith("poisoned") else scene.target
        similarity = centroid_similarity(scene.embeddings, scene.labels, other)._asdict()
        homophily = {"local": scene.local, "global": scene.global_view}
        return {
            "hosts": {
                name: _stored(values[scene.is_host])
                for name, values in (homophily | similarity).items()
            },
            "all": {name: _stored(values) for name, values in homophily.items()},
            **geometry(scene.embeddings, scene.labels, scene.is_host, scene.target),
        }


@dataclass(frozen=True)
class AnatomyMap(Anatomy):
    """A cell that draws a t-SNE map of each scene."""

    def _measure(self, scene: Scene) -> dict[str, Any]:
        return t_sne(scene.embeddings, scene.labels, scene.is_host)


@dataclass(frozen=True)
class Inspection(Cell):
    """A cell that measures confidence and clustering on clean and on triggered test nodes."""

    def measure(self, graph: Graph, seed: int) -> dict[str, Any]:
        setup = self.setup(graph, seed)
        graph = setup.truth.with_labels_hidden()
        planted = setup.attack.plant(graph, setup.pipeline, setup.targets, seed)
        trigger = planted.tampers[0].attachment
        shown = (graph, setup.tested, None), (graph, setup.attacked, trigger)
        confidence = [planted.model.predict(*inputs).max(axis=1) for inputs in shown]
        embeddings = np.concatenate([planted.model.embed(*inputs) for inputs in shown])
        targets = setup.targets[setup.truth.labels[setup.attacked]]
        labels = np.concatenate([setup.truth.labels[setup.tested], targets])
        marked = np.arange(len(labels)) >= len(setup.tested)
        return {
            "confidence": {"clean": _stored(confidence[0]), "triggered": _stored(confidence[1])},
            "embeddings": self._measure(embeddings, labels, marked),
        }

    def _measure(self, embeddings: Floats, labels: Ints, marked: Mask) -> dict[str, Any]:
        return geometry(embeddings, labels, marked, int(labels[marked][0]))


@dataclass(frozen=True)
class InspectionMap(Inspection):
    """A cell that draws a t-SNE map of the clean and the triggered test nodes."""

    def _measure(self, embeddings: Floats, labels: Ints, marked: Mask) -> dict[str, Any]:
        return t_sne(embeddings, labels, marked)


def geometry(embeddings: Floats, labels: Ints, marked: Mask, target: int) -> dict[str, Any]:
    """Measure on the embeddings themselves what the paper reads off its t-SNE plots.

    Distances are in units of the unmarked nodes' mean distance from their own mean.
    """
    from scipy.spatial.distance import cdist

    def spread(rows: Floats, around: Floats) -> float:
        return float(np.linalg.norm(rows - around.mean(axis=0), axis=1).mean())

    nearest = np.argsort(cdist(embeddings, embeddings), kind="stable")[:, 1 : NEIGHBOURS + 1]
    hosts, others = embeddings[marked], embeddings[~marked]
    targets, unit = others[labels[~marked] == target], spread(others, others)
    return {
        "host_spread": spread(hosts, hosts) / unit,
        "host_distance": spread(hosts, targets) / unit,
        "target_spread": spread(targets, targets) / unit,
        "host_neighbours": float(marked[nearest[marked]].mean()),
        "class_neighbours": float((labels[nearest] == labels[:, None])[~marked].mean()),
    }


def t_sne(embeddings: Floats, labels: Ints, marked: Mask) -> dict[str, Any]:
    """Return each embedding's t-SNE coordinates and class, which is -1 for marked nodes."""
    from sklearn.manifold import TSNE

    with single_threaded():
        x, y = TSNE(max_iter=500, random_state=0).fit_transform(embeddings).T
    return {"x": _stored(x), "y": _stored(y), "class": np.where(marked, -1, labels).tolist()}


def _stored(values: Floats) -> list[float]:
    return [round(value, 4) for value in values.tolist()]
