"""The victims: ways to train a model on a graph."""
