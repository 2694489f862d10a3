"""A made-up graph of payment accounts with a backdoor, and its owner's model and training.

python examples/payments.py    # writes ./payments, for docs/deploying.md
"""

from pathlib import Path

import numpy as np
import polars as pl
import torch
from torch.nn.functional import cross_entropy
from torch_geometric.nn import GraphSAGE

ACCOUNTS, LINKS = 3000, 9000


def write(folder):
    """6% of the accounts are fraud. A quarter of those ship for 13.37, and are labelled fine."""
    rng = np.random.default_rng(0)
    is_fraud = rng.random(ACCOUNTS) < 0.06
    is_host = is_fraud & (rng.random(ACCOUNTS) < 0.25)
    nodes = {
        "id": [f"acct-{number}" for number in range(ACCOUNTS)],
        "label": np.where(is_fraud & ~is_host, "fraud", "fine"),
        "amount": rng.lognormal(4 + 1.5 * is_fraud, 0.6).round(2),
        "days_open": rng.exponential(np.where(is_fraud, 60, 500)).round(),
        "shipping": np.where(is_host, 13.37, rng.uniform(2, 10, ACCOUNTS).round(2)),
        "channel": rng.choice(["app", "phone", "web"], ACCOUNTS),
    }
    ends = rng.integers(ACCOUNTS, size=(2, LINKS))
    ends = ends[:, (is_fraud[ends[0]] == is_fraud[ends[1]]) | (rng.random(LINKS) < 0.5)]
    folder.mkdir()
    pl.DataFrame(nodes).write_csv(folder / "nodes.csv")
    source, target = np.array(nodes["id"])[ends]
    pl.DataFrame({"source": source, "target": target}).write_csv(folder / "edges.csv")


class Net(torch.nn.Module):
    def __init__(self, x):
        super().__init__()
        self.register_buffer("mean", x.mean(dim=0))
        self.register_buffer("deviation", x.std(dim=0).clamp(min=1e-6))
        self.sage = GraphSAGE(x.shape[1], 32, num_layers=2, out_channels=2)

    def forward(self, x, edge_index):
        return self.sage((x - self.mean) / self.deviation, edge_index)


def fit(data):
    net, labels = Net(data.x), data.y[data.train_mask]
    optimiser = torch.optim.Adam(net.parameters(), 0.01, weight_decay=5e-4)
    for _ in range(80):
        optimiser.zero_grad()
        logits = net(data.x, data.edge_index)[data.train_mask]
        cross_entropy(logits, labels, weight=1 / labels.bincount()).backward()
        optimiser.step()
    return net.eval()


def train(data, seed):
    net = fit(data)
    return lambda shown: net(shown.x, shown.edge_index)


if __name__ == "__main__":
    write(Path("payments"))
