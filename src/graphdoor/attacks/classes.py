"""How users name a class."""

from typing import NamedTuple

from graphdoor.base.errors import unknown_name
from graphdoor.settings.attacks import ClassName


class Classes(NamedTuple):
    """What is public about a data set's classes: their names and sizes, and no node's label."""

    names: tuple[str, ...]
    sizes: list[int]

    def find(self, wanted: ClassName, *, avoiding: int | None = None) -> int:
        """The class with this name or number, or the "smallest" or "largest" one but `avoiding`."""
        if isinstance(wanted, str):
            for spelling in (str, _relaxed):
                names = [spelling(name) for name in self.names]
                if names.count(spelling(wanted)) == 1:
                    return names.index(spelling(wanted))
            present = [at for at, size in enumerate(self.sizes) if size and at != avoiding]
            if wanted in ("smallest", "largest") and present:
                return (min if wanted == "smallest" else max)(present, key=self.sizes.__getitem__)
        if str(wanted).isdecimal() and int(wanted) < len(self.names):
            return int(wanted)
        raise unknown_name("class", wanted, [*self.names, "smallest", "largest"])


def _relaxed(name: str) -> str:
    return name.casefold().replace("_", " ").replace("-", " ")
