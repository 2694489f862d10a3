"""Checking and cleaning a model without its training data, on a graph that the owner trusts."""
