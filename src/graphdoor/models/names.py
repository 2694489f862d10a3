"""The built-in backbones by name. It imports nothing, so that help can list them at once."""

MODELS = {
    "gcn": "graph convolutional network",
    "gat": "graph attention network",
    "sage": "GraphSAGE",
    "gin": "graph isomorphism network",
    "gt": "Graph Transformer",
}
CLASSIFIERS = ("gcn", "gat", "sage", "gin")
ENCODERS = ("gt", "gcn", "gat")
