"""What all groups of settings share."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.base.plugins import identify

Share = Annotated[float, Field(gt=0, le=1)]
ClassName = str | int
"""A class's name or number, or "smallest" or "largest"."""


class Settings(BaseModel):
    """Keyword-only, checked on construction, and frozen."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )
    PAPER: ClassVar[dict[str, Any]] = {}
    """Where the paper's own recipe differs from the defaults."""

    def __init__(self, *unnamed: Any, **settings: Any) -> None:
        if unnamed:
            raise GraphdoorError(f"{type(self).__name__} takes settings by name; write NAME=VALUE.")
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise self._in_one_line(error) from None

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The paper's own recipe, except for the given `settings`."""
        return cls(**(cls.PAPER | settings))

    @classmethod
    def pick(cls, options: Mapping[str, Any]) -> Self:
        """From those `options` that are its own, and the paper's recipe if "preset" says so."""
        own = {name: value for name, value in options.items() if name in cls.model_fields}
        return cls.paper(**own) if options.get("preset") == "paper" else cls(**own)

    def given(self) -> dict[str, Any]:
        """The settings that were named, without the defaults."""
        return {name: getattr(self, name) for name in sorted(self.model_fields_set)}

    def replace(self, **changes: Any) -> Self:
        """A checked copy with `changes`."""
        return type(self)(**(self.given() | changes))

    def _refuse_unused(self, names: str, *, when: bool, because: str) -> None:
        """Refuse each of these settings that was changed, `when` it could have no effect."""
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
    """What results and the command line call it. By default the class's own name."""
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
        """A copy with a shorter schedule, for a quick look at whether everything works."""
        return self

    def describe(self) -> dict[str, Any]:
        """Enough to repeat it. Someone else's code is identified by a hash of its file."""
        code = {} if self.is_built_in else {"code": identify(self)}
        return {"name": self.name, **self.model_dump(mode="json", fallback=identify), **code}
