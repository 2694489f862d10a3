"""Compare the audit's stand-in with a weighted GraphSAGE in plain PyG, by test PR-AUC."""

import os
from pathlib import Path

import numpy as np
import torch
from held_out import german_credit, reddit
from sklearn.metrics import average_precision_score
from torch_geometric.nn import GraphSAGE
from torch_geometric.utils import to_torch_csr_tensor

import graphdoor as gd
from graphdoor.auditing.baseline import baseline, best_on_validation, stand_ins

DATA = Path(__file__).parents[2] / "shared" / "data"
SEEDS, EPOCHS = range(5), 200


def plain_sage(graph, seed):
    """Standardised columns, class weights, and the epoch of the best validation PR-AUC."""
    torch.manual_seed(seed)
    data, rare = gd.to_pyg(graph), int(graph.class_sizes.argmin())
    x = (data.x - data.x.mean(0)) / data.x.std(0).clamp(min=1e-9)
    adjacency = to_torch_csr_tensor(data.edge_index, size=len(x))
    module, labels = GraphSAGE(x.shape[1], 64, 2, 2, dropout=0.5), data.y[data.train_mask]
    optimiser = torch.optim.Adam(module.parameters(), lr=0.01, weight_decay=5e-4)
    history = []
    for _ in range(EPOCHS):
        optimiser.zero_grad()
        logits = module.train()(x, adjacency)[data.train_mask]
        torch.nn.functional.cross_entropy(logits, labels, 1 / labels.bincount()).backward()
        optimiser.step()
        with torch.no_grad():
            scores = module.eval()(x, adjacency).softmax(1)[:, rare]
        masks = data.val_mask, data.test_mask
        history.append([average_precision_score(data.y[m] == rare, scores[m]) for m in masks])
    return max(history, key=lambda pair: pair[0])[1]


def stand_in(graph, seed):
    return baseline(best_on_validation(stand_ins(None), graph, seed), graph, (), seed).pr_auc


if __name__ == "__main__":
    os.environ.setdefault("GRAPHDOOR_DATA", str(DATA / "pyg"))
    print("| Graph | Rare class's share | Stand-in | Plain GraphSAGE |\n" + "| --- " * 4 + "|")
    for whole in (german_credit(DATA), reddit(DATA), gd.load("tolokers")):
        graphs = {seed: gd.Supervised().split(whole.replace(roles=None), seed) for seed in SEEDS}
        scores = [[run(graphs[seed], seed) for seed in SEEDS] for run in (stand_in, plain_sage)]
        cells = (f"{np.mean(row):.3f} ± {np.std(row, ddof=1):.3f}" for row in scores)
        share = whole.class_sizes.min() / whole.class_sizes.sum()
        print(f"| {whole.name} | {share:.3f} |", " | ".join(cells), "|", flush=True)
