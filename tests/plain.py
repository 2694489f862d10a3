"""The networks written the usual way in PyG, in double precision: the tuned paths' oracle."""

import numpy as np
import torch
from hypothesis import strategies as st
from scipy.sparse import csr_array
from torch_geometric import nn
from torch_geometric.utils import subgraph

from graphdoor.models.backbones import BACKBONES
from graphdoor.models.weights import initial_weights

LAYERS = {"gcn": nn.GCNConv, "gat": nn.GATConv, "sage": nn.SAGEConv, "gt": nn.TransformerConv}


def gin(inputs, outputs):
    linear, inner = torch.nn.Linear, max(outputs, 32)
    return nn.GINConv(
        torch.nn.Sequential(linear(inputs, inner), torch.nn.ReLU(), linear(inner, outputs))
    )


class Layers(torch.nn.Module):
    def __init__(self, model, weights):
        super().__init__()
        self.convs, self.ours = torch.nn.ModuleDict(), {}
        for name in [*sorted({name.partition(".")[0] for name in weights} - {"last"}), "last"]:
            values = weights[f"{name}.values"]
            widths = len(values), weights.get(f"{name}.outer", values).shape[1]
            self.convs[name] = (gin if model == "gin" else LAYERS[model])(*widths).double()
        for name, array in weights.items():
            layer, _, ours = name.partition(".")
            parameter = self.convs.get_parameter(f"{layer}.{BACKBONES[model].pyg_names[ours]}")
            parameter.data = torch.tensor(array.T).double().reshape(parameter.shape)
            self.ours[name] = parameter, array.shape

    def hidden(self, x, *edges, masks=(1, 1, 1)):
        for conv, mask in zip(list(self.convs.values())[:-1], masks, strict=False):
            x = torch.nn.functional.leaky_relu(conv(x, *edges)) * mask
        return x

    def forward(self, x, *edges, masks=(1, 1, 1)):
        return self.convs["last"](self.hidden(x, *edges, masks=masks), *edges)

    def gradients(self):
        return {
            name: parameter.grad.reshape(shape[::-1]).T.numpy()
            for name, (parameter, shape) in self.ours.items()
        }


def edge_index(adjacency):
    targets, sources = adjacency.nonzero()
    return torch.tensor(np.stack([sources, targets])).long()


def prompted(x, edges, token_sets):
    """All-in-One's insertion, once for each set of tokens."""
    for tokens in token_sets:
        shift = torch.tensor([[0], [len(tokens)]])
        inner = ((tokens @ tokens.T).sigmoid() >= 0.3).nonzero().T
        cross = ((tokens @ x.T).sigmoid() >= 0.1).nonzero().T + shift
        x, edges = torch.cat([tokens, x]), torch.cat([inner, edges + len(tokens), cross], dim=1)
    return x, edges


def embed(network, adjacency, features, members, token_sets):
    """The mean state of one prompted ego network."""
    members = torch.tensor(members.astype(int))
    edges, _ = subgraph(members, edge_index(adjacency), relabel_nodes=True, num_nodes=len(features))
    x = torch.tensor(features).double()[members]
    return network(*prompted(x, edges, token_sets)).mean(dim=0)


def random_weights(model, widths, rng):
    """With no bias left at zero, where a missing one would go unnoticed."""
    weights = initial_weights(BACKBONES[model], widths, rng)
    return {name: w + rng.normal(0, 0.1, w.shape).astype("f4") for name, w in weights.items()}


@st.composite
def awkward_graphs(draw):
    """A symmetric adjacency matrix with an isolated node, perhaps a hub and self-loops; a seed."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    size = draw(st.sampled_from([2, 7, 30, 120]))
    dense = np.triu(rng.random((size, size)) < draw(st.sampled_from([0, 0.02, 0.3])), 1)
    dense[0, 1:] |= draw(st.booleans())
    dense[np.diag_indices(size)] = rng.random(size) < draw(st.sampled_from([0, 0.3]))
    dense[:, -1] = dense[-1] = False
    return csr_array((dense | dense.T).astype("f4")), rng


def assert_close(ours, theirs):
    theirs = theirs.detach().numpy() if isinstance(theirs, torch.Tensor) else theirs
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-5 * max(1, np.abs(theirs).max()))
