"""The graph, and what can be computed from it without training."""
