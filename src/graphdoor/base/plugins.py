"""The user's own code, named as FILE.py:NAME."""

import importlib.util
import inspect
import re
import sys
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any
from zlib import crc32

from graphdoor.base.errors import GraphdoorError, unknown_name


def is_path(name: str) -> bool:
    """Whether `name` refers to a Python file, and not to a registered method."""
    return ".py:" in name or name.endswith(".py")


def written_settings(settings: str, whole: str) -> dict[str, str]:
    """Parse text such as "nodes=500,seed=1". An error quotes `whole`, of which it is a part."""
    pairs = [setting.partition("=") for setting in settings.split(",") if setting]
    if any(not value for _, _, value in pairs):
        raise GraphdoorError(f"Cannot read {whole!r}; write it as NAME:SETTING=VALUE,OTHER=VALUE.")
    return {key.strip().replace("-", "_"): value for key, _, value in pairs}


def from_file(name: str) -> Any:
    """Run FILE.py, as an import would, and return its NAME."""
    file, _, attribute = name.rpartition(":")
    if not file.endswith(".py") or not Path(file).expanduser().is_file():
        raise GraphdoorError(f"Cannot find {name}; write it as FILE.py:NAME, with a file's path.")
    module = _module(Path(file).expanduser().resolve())
    if not hasattr(module, attribute):
        defined = [key for key, value in vars(module).items() if inspect.getmodule(value) is module]
        raise unknown_name(f"name in {file}", attribute, defined)
    return getattr(module, attribute)


def identify(code: Any) -> str:
    """Name a function, class or object, with a hash that changes when it or its file does."""
    plain = code
    while isinstance(plain, partial):
        plain = plain.func
    named = plain if hasattr(plain, "__qualname__") else type(plain)
    source = b""
    with suppress(TypeError, OSError):
        source = Path(inspect.getfile(named)).read_bytes()
    return f"{named.__qualname__}#{crc32(source + _particulars(code).encode()):08x}"


def _particulars(value: Any, depth: int = 3) -> str:
    """Describe what tells two objects of one file apart: arguments, layers and bytecode."""
    parts: list[Any] = []
    if isinstance(value, str | int | float | None) or hasattr(value, "extra_repr"):
        return re.sub(r" at 0x\w+", "", repr(value))
    if isinstance(value, partial):
        parts = [value.func, *value.args, *chain(*sorted(value.keywords.items()))]
    elif isinstance(value, tuple):
        parts = list(value)
    elif inspect.isfunction(value):
        code, captured = value.__code__, inspect.getclosurevars(value).nonlocals
        parts = [code.co_code.hex(), code.co_consts, code.co_names, value.__defaults__]
        parts += captured.values()
    inner = (_particulars(part, depth - 1) for part in parts if depth)
    return f"{getattr(value, '__qualname__', type(value).__qualname__)}({','.join(inner)})"


def _module(path: Path) -> ModuleType:
    import cloudpickle

    name = f"own_{path.stem.replace('.', '_')}_{crc32(bytes(path) + path.read_bytes()):08x}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # It may import the files beside it.
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            raise GraphdoorError(f"{path} fails with {error!r}; fix it.") from error
        cloudpickle.register_pickle_by_value(module)  # Workers cannot import it by this name.
    return sys.modules[name]
