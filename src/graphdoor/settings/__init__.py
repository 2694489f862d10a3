"""Every setting, its default and its help, defined once for the API and the command line.

Nothing here imports NumPy or PyTorch, so help and argument errors appear at once.
"""
