"""Attacks that attach a few new nodes to each host. They share one generator and one trainer."""
