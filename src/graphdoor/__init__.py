"""Test graph neural networks for backdoors, always beside an unpoisoned control."""

from typing import Any

import lazy_loader

from graphdoor.registry import METHODS

# Names are loaded on first use, so that the command line starts at once. Methods come from the
# registry, and everything else from __init__.pyi.
_load, _, _names = lazy_loader.attach_stub(__name__, __file__)
_methods = {entry.class_name: entry for table in METHODS.values() for entry in table.values()}
__all__ = sorted({*_names, *_methods})


def __getattr__(name: str) -> Any:
    return _methods[name].load() if name in _methods else _load(name)


def __dir__() -> list[str]:
    return list(__all__)
