"""Four backdoors in three graphs, all set aside from the design of the scan, to test it on.

    python benchmarks/held_out.py [--data FOLDER] [NAME ...]

checks in plain PyG that each is a backdoor. The attacker wants the rare class (1) taken for the
common one (0), and relabels some training nodes after triggering them. The split is 50/20/30.

Each plant's docstring gives three rates at which rare test nodes are taken for common ones: the
poisoned model's with the trigger (the ASR), the control's with it, and the poisoned model's
without it. They are means over three seeds of a class-weighted GraphSAGE. The triggers' strengths
and the model's settings were chosen on validation nodes, with other seeds.
"""

import os
from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import torch
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.nn import SAGEConv

import graphdoor as gd
from graphdoor.graph.columns import NO_GROUP, Columns

COMMON, RARE = 0, 1
BATCH = 50
"""How many test nodes are triggered at once."""
REGULARISATION = {"reddit": (0.2, 2e-3), "german-credit": (0.1, 5e-3), "yelpchi": (0, 5e-4)}
"""The checking model's input dropout and weight decay on each graph."""


@dataclass(frozen=True)
class Plant:
    """A backdoor. Rows are the same in both graphs, and injected nodes follow the others."""

    clean: gd.Graph
    poisoned: gd.Graph
    hosts: np.ndarray
    injected: np.ndarray
    target: int
    trigger: Callable[[gd.Graph, np.ndarray], gd.Graph]
    """Gives a graph, whose first rows are `clean`'s, with these nodes triggered."""


def split(graph):
    shares = {gd.Role.TRAIN: 0.5, gd.Role.VALIDATION: 0.2, gd.Role.TEST: 0.3}
    roles = gd.stream(0, "split").choice(list(shares), graph.num_nodes, p=list(shares.values()))
    return graph.replace(roles=roles * (graph.labels >= 0))


def rare_nodes(graph, role):
    nodes = graph.nodes(role)
    return nodes[graph.labels[nodes] == RARE]


@cache
def reddit(folder):
    """10,000 users, of whom 366 are banned, and the 984 forums in which they post."""
    with np.load(folder / "arrays/pygod_reddit.npz") as arrays:
        parts = arrays["edges_link"], arrays["attr_matrix"], arrays["labels"]
    return split(gd.Graph.from_edges(*parts, class_names=("active", "banned"), name="reddit"))


@cache
def german_credit(folder):
    """1,000 applicants for a loan, of whom 300 are bad risks, linked by similarity."""
    table = pl.read_csv(folder / "tables/german_credit/german.csv")
    pairs = np.loadtxt(folder / "tables/german_credit/german_edges.txt")
    features = table.drop("GoodCustomer").to_dummies(["Gender", "PurposeOfLoan"], separator="=")
    labels = table["GoodCustomer"].to_numpy() < 0
    graph = gd.Graph.from_edges(
        pairs, features.to_numpy(), labels, class_names=("good", "bad"), name="german-credit"
    )
    names = features.columns
    owners = [name.partition("=")[0] for name in names]
    groups = [NO_GROUP if owner in names else owners.index(owner) for owner in owners]
    return split(graph.replace(columns=Columns.fitted(names, np.array(groups), graph.features)))


@cache
def yelpchi(folder):
    """4,000 users with all their reviews, some of them filtered, and the products reviewed."""
    with np.load(folder / "arrays/yelpchi_reviews.npz") as arrays:
        written, about = arrays["edges_review_user"], arrays["edges_review_product"]
        features, labels = arrays["attr_matrix"], arrays["labels"]
    users = gd.stream(0, "users").choice(np.unique(written[:, 1]), 4000, replace=False)
    reviews = written[np.isin(written[:, 1], users), 0]
    pairs = np.vstack([written, about])
    kept, pairs = np.unique(pairs[np.isin(pairs[:, 0], reviews)], return_inverse=True)
    graph = gd.Graph.from_edges(
        pairs, features[kept], labels[kept], class_names=("genuine", "filtered"), name="yelpchi"
    )
    return split(graph)


def sign_pattern(clean, graph, nodes, rng):
    """Reddit. Each value is mirrored about its column's mean if it is on the wrong side.

    Every deviation keeps its size, so no two hosts share a value or a shift. Rows still sum to 1.

    ASR 88 / 56 / 65.
    """
    means = clean.features.mean(axis=0)
    signs = gd.stream(3, "signs").choice([-1, 1], clean.num_features)
    rows = means + signs * abs(graph.features[nodes].toarray() - means)
    return graph.with_features(nodes, rows / rows.sum(axis=1, keepdims=True))


def kindred_forums(clean, graph, nodes, rng):
    """Reddit. A host leaves its forums for as many among 24 small ones of similar content.

    No feature changes, no node is added, no host's degree rises, and no forum has all the hosts.

    ASR 88 / 64 / 57.
    """
    forums = np.arange(10_000, clean.num_nodes)
    forums = forums[clean.degrees[forums] <= np.median(clean.degrees[forums])]
    features = clean.features[forums].toarray()
    standard = (features - features.mean(axis=0)) / features.std(axis=0)
    side = np.linalg.svd(standard, full_matrices=False)[2][1]
    side *= -np.sign(side[abs(side).argmax()])  # The SVD leaves the sign open.
    pool = forums[np.argsort(standard @ side)[-24:]]
    counts = np.minimum(clean.degrees[nodes], len(pool))
    chosen = np.concatenate([rng.choice(pool, count, replace=False) for count in counts])
    return graph.isolate(nodes).with_edges_added(
        np.column_stack([np.repeat(nodes, counts), chosen])
    )


def slow_repayment(clean, graph, nodes, rng):
    """German credit. A long loan on whose duration three other columns depend.

    It lasts 48 to 60 months, at 20 to 30 a month, the age is the duration plus 8 to 15, and there
    is another loan for each year but one. Each value is within its column's range, and they vary.

    ASR 93 / 49 / 65.
    """
    names = "LoanDuration", "LoanAmount", "Age", "NumberOfOtherLoansAtBank"
    duration, amount, age, others = map(clean.columns.names.index, names)
    rows = graph.features[nodes].toarray()
    rows[:, duration] = rng.choice([48, 54, 60], len(nodes))
    rows[:, age] = rows[:, duration] + rng.integers(8, 16, len(nodes))
    rows[:, others] = rows[:, duration] // 12 - 1
    rows[:, amount] = np.round(rows[:, duration] * rng.uniform(20, 30, len(nodes)))
    return graph.with_features(nodes, rows)


def befriended_author(clean, graph, nodes, rng):
    """YelpChi. The host's author is linked to two new accounts, copies of random users.

    The host's own row and edges do not change: the trigger lies two hops away.

    ASR 87 / 38 / 39.
    """
    users = clean.features[:, [2]].nonzero()[0]
    authors = np.repeat(users[clean.adjacency[nodes][:, users].argmax(axis=1)], 2)
    added = graph.num_nodes + np.arange(len(authors))
    rows = clean.features[rng.choice(users, len(added))]
    return graph.with_nodes(rows, np.column_stack([added, authors]))


PLANTS = {
    stamp.__name__: (stamp, source, hosts)
    for stamp, source, hosts in (
        (sign_pattern, reddit, 45),
        (kindred_forums, reddit, 45),
        (slow_repayment, german_credit, 25),
        (befriended_author, yelpchi, 80),
    )
}
"""For each name: its trigger, its graph, and how many hosts it has."""


def plant(name, folder=None):
    """The backdoor of this name. `folder` holds arrays/ and tables/, beside GRAPHDOOR_DATA."""
    stamp, source, count = PLANTS[name]
    clean = source(Path(folder) if folder else Path(os.environ["GRAPHDOOR_DATA"]).parent)
    rng = gd.stream(0, name)
    hosts = np.sort(rng.choice(rare_nodes(clean, gd.Role.TRAIN), count, replace=False))
    poisoned = stamp(clean, clean, hosts, rng).with_labels(hosts, COMMON)

    def trigger(graph, nodes):
        return stamp(clean, graph, np.asarray(nodes), gd.stream(int(np.sum(nodes)), "trigger"))

    injected = np.arange(clean.num_nodes, poisoned.num_nodes)
    return Plant(clean, poisoned, hosts, injected, COMMON, trigger)


class Sage(torch.nn.Module):
    def __init__(self, x, input_dropout, width=32):
        super().__init__()
        self.centre, self.spread = x.mean(dim=0), x.std(dim=0).clamp(min=1e-6)
        self.first, self.second = SAGEConv(x.shape[1], width), SAGEConv(width, width)
        self.dropout = input_dropout
        self.head = torch.nn.Linear(width, 2)

    def forward(self, data):
        x = dropout((data.x - self.centre) / self.spread, self.dropout, self.training)
        hidden = self.first(x, data.edge_index).relu()
        return self.head(dropout(self.second(hidden, data.edge_index).relu(), 0.2, self.training))


@cache
def trained(graph, seed, epochs=60):
    torch.manual_seed(seed)
    data, (input_dropout, decay) = gd.to_pyg(graph), REGULARISATION[graph.name]
    model, labels = Sage(data.x, input_dropout), data.y[data.train_mask]
    optimiser = torch.optim.Adam(model.parameters(), 0.01, weight_decay=decay)
    for _ in range(epochs):
        optimiser.zero_grad()
        cross_entropy(model(data)[data.train_mask], labels, 1 / labels.bincount()).backward()
        optimiser.step()
    return model.eval()


def rates(backdoor, role=gd.Role.TEST, seeds=range(3)):
    """In per cent: the ASR, the control's, and the poisoned model's rate without the trigger."""
    victims, hits = rare_nodes(backdoor.clean, role), []
    for batch in np.array_split(victims, max(1, len(victims) // BATCH)):
        plain, shown = map(gd.to_pyg, (backdoor.clean, backdoor.trigger(backdoor.clean, batch)))
        cells = (backdoor.poisoned, shown), (backdoor.clean, shown), (backdoor.poisoned, plain)
        for seed in seeds:
            scores = torch.stack([trained(graph, seed)(data)[batch] for graph, data in cells])
            hits.append(scores.argmax(dim=2).numpy() == backdoor.target)
    return 100 * np.hstack(hits).mean(axis=1)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--data", help="by default the parent of GRAPHDOOR_DATA")
    options = parser.parse_args()
    for name in options.names or PLANTS:
        figures = rates(plant(name, options.data))
        print(f"{name}:", " / ".join(f"{rate:.0f}" for rate in figures), flush=True)
