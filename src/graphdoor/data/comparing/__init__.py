"""Every difference between two copies of a graph, on the values as their owner gave them."""
