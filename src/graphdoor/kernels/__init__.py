"""Compiled loops on plain arrays. They know nothing of graphs, labels or models."""
