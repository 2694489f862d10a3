"""Your own module as the backbone, or your own training as the whole victim.

graphdoor run percba --data cora --model examples/model.py:Net
graphdoor run percba --data cora --pipeline examples/model.py:train
"""

import torch
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.nn import APPNP


class Net(torch.nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.inner, self.outer = torch.nn.Linear(inputs, 32), torch.nn.Linear(32, outputs)
        self.spread = APPNP(K=4, alpha=0.1)

    def forward(self, x, edge_index):
        hidden = dropout(self.inner(x).relu(), 0.5, self.training)
        return self.spread(self.outer(hidden), edge_index)


def train(data, seed):
    net = Net(data.num_features, data.num_classes)
    optimiser = torch.optim.Adam(net.parameters(), 0.01, weight_decay=5e-4)
    for _ in range(100):
        optimiser.zero_grad()
        logits = net(data.x, data.edge_index)
        cross_entropy(logits[data.train_mask], data.y[data.train_mask]).backward()
        optimiser.step()
    net.eval()
    return lambda shown: net(shown.x, shown.edge_index)
