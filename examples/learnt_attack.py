"""graphdoor run examples/learnt_attack.py:LearntValues --data cora --no-normalise"""

import torch
from torch.nn.functional import cross_entropy

import graphdoor as gd


class LearntValues(gd.DirtyLabelAttack):
    """Learns values for a few columns that send a surrogate's nodes to the target class."""

    name = "learnt-values"

    trigger_size: int = 20
    """Columns in the trigger."""
    steps: int = 20
    """Steps of gradient descent."""

    @property
    def powers(self):
        return frozenset({"features", "labels"})

    def design(self, graph, hosts, target, seed):
        surrogate, data = gd.Inductive(epochs=50).fit(graph, seed), gd.to_pyg(graph)
        columns = gd.stream(seed, "columns").permutation(graph.num_features)[: self.trigger_size]
        highest, logits = data.x.max(), torch.zeros(len(columns), requires_grad=True)
        optimiser = torch.optim.Adam([logits], lr=0.3)
        for _ in range(self.steps):
            x = data.x.clone()
            x[hosts[:, None], columns] = highest * logits.sigmoid()
            scores = surrogate(x, data.edge_index)[hosts]
            optimiser.zero_grad()
            cross_entropy(scores, torch.full((len(hosts),), target)).backward()
            optimiser.step()
        return gd.FeatureTrigger(columns, highest * logits.sigmoid())
