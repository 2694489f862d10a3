"""The user's own code, named as FILE.py:NAME or through an entry point."""

import importlib.util
import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any
from zlib import crc32

from graphdoor.base.errors import GraphdoorError, unknown_name


def is_path(name: str) -> bool:
    return ".py:" in name or name.endswith(".py")


def installed(group: str) -> list[str]:
    """The names under the entry-point group `graphdoor.<group>`."""
    return sorted(_entry_points(group).names)


def find(name: str, group: str, built_in: Mapping[str, Any], base: type) -> Any:
    """The subclass of `base` that is built in, installed, or in a file under this name."""
    if name in built_in:
        return built_in[name]
    if not is_path(name) and name not in installed(group):
        raise unknown_name(group.removesuffix("s"), name, [*built_in, *installed(group)])
    found = from_file(name) if is_path(name) else _entry_points(group)[name].load()
    if not (isinstance(found, type) and issubclass(found, base)):
        raise GraphdoorError(f"{name} is no subclass of graphdoor.{base.__name__}; make it one.")
    if missing := sorted({*getattr(found, "__abstractmethods__", ()), *{"name"} - set(dir(found))}):
        raise GraphdoorError(f"{name} lacks {', '.join(missing)}; define that in the class.")
    return found


def configured(text: str, group: str, built_in: Mapping[str, Any], base: type) -> Any:
    """An instance of what `find` finds, written as NAME or as NAME:SETTING=VALUE,..."""
    name, _, settings = text.rpartition(":") if "=" in text.rpartition(":")[2] else (text, "", "")
    return find(name or text, group, built_in, base)(**written_settings(settings, text))


def written_settings(settings: str, whole: str) -> dict[str, str]:
    """From text such as "nodes=500,seed=1", which is a part of `whole`."""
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
        own = [at for at, value in vars(module).items() if inspect.getmodule(value) is module]
        raise unknown_name(f"name in {file}", attribute, own)
    return getattr(module, attribute)


def identify(code: Any) -> str:
    """A name for a function, class or object, which changes when its file does."""
    named = code if hasattr(code, "__qualname__") else type(code)
    with suppress(TypeError, OSError):
        return f"{named.__qualname__}#{crc32(Path(inspect.getfile(named)).read_bytes()):08x}"
    return str(named.__qualname__)


def _entry_points(group: str) -> Any:
    from importlib.metadata import entry_points

    return entry_points(group=f"graphdoor.{group}")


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
