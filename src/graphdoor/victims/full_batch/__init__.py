"""Node classifiers that train on the whole graph at once."""
