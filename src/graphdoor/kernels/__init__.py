"""Compiled loops on plain arrays: the private fast path behind the models.

Nothing that adds an attack, a defence or a detector needs to read this package.
"""

import lazy_loader

# A module is imported when its first loop is called, since Numba is slow to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
