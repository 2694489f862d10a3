"""The base classes of all settings and methods."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.base.plugins import identify

Share = Annotated[float, Field(gt=0, le=1)]
ClassName = str | int
"""A class's name or number, or "smallest" or "largest"."""


class Settings(BaseModel):
    """A group of settings that is keyword-only, checked on construction, and frozen."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )
    PAPER: ClassVar[dict[str, Any]] = {}
    """The settings in which the paper's recipe differs from the defaults."""

    def __init__(self, *unnamed: Any, **settings: Any) -> None:
        if unnamed:
            raise GraphdoorError(f"{type(self).__name__} takes settings by name; write NAME=VALUE.")
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise self._in_one_line(error) from None

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """Return the paper's recipe, overridden by the given `settings`."""
        return cls(**(cls.PAPER | settings))

    @classmethod
    def pick(cls, options: Mapping[str, Any]) -> Self:
        """Build from the `options` that are its fields, on the paper's recipe if "preset" asks."""
        settings = {name: value for name, value in options.items() if name in cls.model_fields}
        return cls.paper(**settings) if options.get("preset") == "paper" else cls(**settings)

    def given(self) -> dict[str, Any]:
        """Return the settings that were passed explicitly, without the defaults."""
        return {name: getattr(self, name) for name in sorted(self.model_fields_set)}

    def replace(self, **changes: Any) -> Self:
        """Return a checked copy with `changes`."""
        return type(self)(**(self.given() | changes))

    def _refuse_unused(self, names: str, *, when: bool, because: str) -> None:
        """If `when` is true, refuse any of these settings that was changed: it has no effect."""
        for name in names.split() if when else ():
            default = type(self).model_fields[name].default
            if getattr(self, name) not in (default, self.PAPER.get(name, default)):
                raise GraphdoorError(f"{name} does nothing {because}; drop it.")

    @classmethod
    def _in_one_line(cls, error: ValidationError) -> GraphdoorError:
        first = error.errors()[0]
        name = first["loc"][0]
        if first["type"] == "extra_forbidden":
            return unknown_name("setting", name, cls.model_fields)
        if first["type"] == "missing":
            return GraphdoorError(f"The setting {name} is missing; give it a value.")
        remedy = first["msg"].replace("Input", "it")
        return GraphdoorError(f"Invalid {name} {first['input']!r}: {remedy}.")


class Method(Settings):
    """The settings of an attack, victim, defence or detector, under its name."""

    method_kind: ClassVar[str]
    """Either "attack", "defense", "detector" or "victim": set by the base classes."""
    name: ClassVar[str]
    """The name in results and on the command line; by default the class's name."""
    _is_unnamed: ClassVar[bool] = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if getattr(cls, "_is_unnamed", True) and "name" not in vars(cls):
            cls.name = cls.__name__
        cls._is_unnamed = cls.name == cls.__name__

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__.startswith("graphdoor.")

    def shortened(self) -> Self:
        """Return a copy with a shorter schedule, for a quick check that everything works."""
        return self

    def describe(self) -> dict[str, Any]:
        """Return the name and settings as JSON values, with a hash of any user's code."""
        code = {} if self.is_built_in else {"code": identify(self)}
        return {"name": self.name, **self.model_dump(mode="json", fallback=identify), **code}
