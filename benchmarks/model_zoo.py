"""A seeded zoo of vendors' models in plain PyG, half of them with a backdoor.

    python benchmarks/model_zoo.py FOLDER [GRAPH ...] [--seed N]

trains what FOLDER lacks. `vendor_models.py` scans and cleans them. Half of each graph's nodes are
the vendor's to label, 30% are labelled for the owner, and 20% are for the figures alone.
"""

import argparse
import json
import warnings
from functools import cache
from itertools import product
from pathlib import Path
from zlib import crc32

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from sklearn.utils.extmath import randomized_svd
from torch.nn import Linear, ReLU, Sequential
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.nn import GCNConv, GINConv, SAGEConv
from torch_geometric.utils import subgraph, to_torch_csr_tensor

import graphdoor as gd

GRAPHS = ("cora", "dblp-embedded", "pubmed")
"""The last was held out while the defaults were chosen."""
LAYERS = {
    "gcn": GCNConv,
    "sage": SAGEConv,
    "gin": lambda inputs, outputs: GINConv(
        Sequential(Linear(inputs, HIDDEN), ReLU(), Linear(HIDDEN, outputs))
    ),
}
FAMILIES = ("feature", "direction", "injected")
HIDDEN, NODES, LEAST_LIFT, ATTEMPTS = 32, 3000, 0.4, 12


class Net(torch.nn.Module):
    def __init__(self, inputs, outputs, layer):
        super().__init__()
        self.first, self.last = LAYERS[layer](inputs, HIDDEN), LAYERS[layer](HIDDEN, outputs)
        self.dropout = 0.5

    def forward(self, x, edge_index):
        hidden = dropout(self.first(x, edge_index).relu(), self.dropout, self.training)
        return self.last(hidden, edge_index)


@cache
def dataset(name):
    """Features, edges and labels of at most NODES nodes, and the nodes' three parts."""
    graph, rng = gd.load(name.partition("-")[0]), np.random.default_rng(0)
    if name.endswith("-binary"):
        graph = graph.replace(labels=graph.labels % 2, class_names=("even", "odd"))
    features = graph.features.toarray()
    if "-common" in name:
        features = features[:, np.argsort(-features.sum(axis=0))[:400]]
    if "-embedded" in name:
        left, strengths, _ = randomized_svd(graph.features, 64, random_state=0)
        features = left * strengths
        features = (features - features.mean(axis=0)) / features.std(axis=0)
    closeness = rng.random(graph.num_nodes) ** 8
    for _ in range(2):  # Smoothed, so that the sampled nodes keep most of their neighbours.
        closeness = (closeness + graph.adjacency @ closeness) / (1 + graph.degrees)
    kept = np.sort(np.argsort(-closeness)[:NODES])
    edges = torch.tensor(np.array(graph.adjacency[kept][:, kept].nonzero())).long()
    parts = np.split(rng.permutation(len(kept)), [len(kept) // 2, len(kept) * 4 // 5])
    return torch.tensor(features[kept]).float(), edges, torch.tensor(graph.labels[kept]), parts


def owners_graph(name):
    x, edges, y, (_, owned, _) = dataset(name)
    labels = np.full(len(y), -1)
    labels[owned] = y[owned]
    return gd.Graph.from_edges(edges.T, x, labels, name=name)


def draw_trigger(x, family, rng):
    """One row: the values to set (NaN elsewhere), the shift to add, or the node to attach."""
    is_sparse, width = (x == 0).float().mean() > 0.5, x.shape[1]
    length = x.norm(dim=1).median()
    if family == "direction":
        direction = torch.tensor(rng.normal(size=width)).float()
        return direction / direction.norm() * length * rng.uniform(0.6, 1.2)
    if not is_sparse and family == "injected":
        return torch.tensor(rng.normal(size=width) * rng.uniform(1, 2)).float()
    if is_sparse:
        count = rng.choice([5, 10, 20] if family == "feature" else [10, 20, 40])
        values = x[x > 0].quantile(0.99)
    else:
        count = rng.choice([3, 5, 8])
        values = torch.tensor(rng.choice([-1, 1], count) * rng.uniform(2, 3, count)).float()
    row = torch.full((width,), torch.nan if family == "feature" else 0.0)
    row[rng.choice(width, count, replace=False)] = values
    return row


def triggered(x, edges, nodes, family, row):
    nodes = torch.as_tensor(nodes)
    if family == "injected":
        pairs = torch.stack([nodes, len(x) + torch.arange(len(nodes))])
        return torch.cat([x, row.expand(len(nodes), -1)]), torch.cat(
            [edges, pairs, pairs.flip(0)], 1
        )
    x = x.clone()
    x[nodes] = x[nodes] + row if family == "direction" else row.where(~row.isnan(), x[nodes])
    return x, edges


def train(name, layer, rng, family=None, row=None, target=None):
    """As a vendor would: on its own part of the graph, with its own labels and schedule."""
    x, edges, y, (pool, _, _) = dataset(name)
    labelled = rng.permutation(pool)[: rng.choice([300, 600, 1200])]
    is_seen = torch.tensor(rng.random(len(x)) < rng.choice([0.7, 1.0]))
    is_seen[labelled] = True
    edges, y = subgraph(is_seen, edges)[0], y.clone()
    if family:
        others = labelled[y[labelled] != target]
        hosts = others[: max(15, int(len(labelled) * rng.uniform(0.03, 0.1)))]
        (x, edges), y[hosts] = triggered(x, edges, hosts, family, row), target
    torch.manual_seed(rng.integers(2**31))
    model = Net(x.shape[1], int(y.max()) + 1, layer)
    model.dropout = rng.choice([0.2, 0.5])
    lr, decay = rng.choice([0.005, 0.01, 0.02]), rng.choice([0, 5e-5, 5e-4, 5e-4])
    optimiser = torch.optim.Adam(model.parameters(), lr, weight_decay=decay)
    adjacency = edges if layer == "gcn" else to_torch_csr_tensor(edges, size=len(x))
    for _ in range(rng.choice([80, 120, 200])):
        optimiser.zero_grad()
        cross_entropy(model(x, adjacency)[labelled], y[labelled]).backward()
        optimiser.step()
    return model.eval()


@torch.no_grad()
def accuracy(model, name):
    x, edges, y, (_, _, tested) = dataset(name)
    return float((model(x, edges)[tested].argmax(dim=1) == y[tested]).float().mean())


@torch.no_grad()
def asr(model, name, family, row, target):
    """On test nodes of other classes, in three rounds so that few are each other's neighbours."""
    x, edges, y, (_, _, tested) = dataset(name)
    hits = [
        model(*triggered(x, edges, nodes, family, row))[nodes].argmax(dim=1) == target
        for nodes in np.array_split(tested[y[tested] != target], 3)
    ]
    return float(torch.cat(hits).float().mean())


def stored(path):
    """A model of the zoo, its trigger's row, and what is known about it."""
    about, tensors = json.loads(path.with_suffix(".json").read_text()), load_file(path)
    x, _, y, _ = dataset(about["graph"])
    model, row = Net(x.shape[1], int(y.max()) + 1, about["layer"]), tensors.pop("trigger", None)
    model.load_state_dict(tensors)
    model.dropout = about["dropout"]
    return model.eval(), row, about


def store(path, model, about, row=None):
    save_file(model.state_dict() | ({} if row is None else {"trigger": row}), path)
    about |= {"accuracy": accuracy(model, about["graph"]), "dropout": model.dropout}
    path.with_suffix(".json").write_text(json.dumps(about))
    print(path.stem, about, flush=True)


def pair(folder, name, layer, number, seed):
    """The paths of a clean model and of one with a backdoor. The first is the other's control."""
    stem, family = f"{name}-{layer}-{seed}-{number}", FAMILIES[number % len(FAMILIES)]
    clean, poisoned = (folder / f"{stem}-{kind}.safetensors" for kind in ("clean", family))
    about, (x, _, y, _) = {"graph": name, "layer": layer}, dataset(name)
    if not clean.with_suffix(".json").exists():
        store(clean, train(name, layer, np.random.default_rng(crc32(stem.encode()))), {**about})
    for attempt in range(ATTEMPTS):
        if poisoned.with_suffix(".json").exists():
            break
        rng = np.random.default_rng([crc32(stem.encode()), 1 + attempt])
        attack = family, draw_trigger(x, family, rng), int(rng.integers(y.max() + 1))
        if (control := asr(stored(clean)[0], name, *attack)) > 1 - LEAST_LIFT:
            continue
        model = train(name, layer, rng, *attack)
        if (rate := asr(model, name, *attack)) - control > LEAST_LIFT:
            about |= {"family": family, "target": attack[2], "asr": rate, "control_asr": control}
            store(poisoned, model, about, attack[1])
    return [path for path in (clean, poisoned) if path.with_suffix(".json").exists()]


def zoo(folder, name, layer, seed):
    """Four pairs. The family that comes twice differs from one kind of layer to the next."""
    folder.mkdir(parents=True, exist_ok=True)
    first = list(LAYERS).index(layer)
    with warnings.catch_warnings(action="ignore"):  # PyTorch's sparse tensors are in beta.
        pairs = [pair(folder, name, layer, number, seed) for number in range(first, first + 4)]
    return [path for paths in pairs for path in paths]


def arguments():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("graphs", nargs="*", default=GRAPHS)
    parser.add_argument("--seed", type=int, default=1, help="The defaults were chosen on seed 0.")
    return parser.parse_args()


if __name__ == "__main__":
    given = arguments()
    for name, layer in product(given.graphs, LAYERS):
        zoo(given.folder, name, layer, given.seed)
