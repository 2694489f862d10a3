"""Test graph neural networks for backdoors, always beside an unpoisoned control."""

import lazy_loader

# The names are in __init__.pyi. Loading them on first use lets the command line start at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
