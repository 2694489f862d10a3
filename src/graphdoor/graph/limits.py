"""The largest input that is taken, far above real use. Anything larger is refused at once."""

from graphdoor.base.errors import GraphdoorError

LIMITS = {
    "nodes": 50_000_000,
    "edges": 1_000_000_000,
    "feature columns": 1_000_000,
    "classes": 10_000,
    "edge types": 1_000_000,
    "bytes when unpacked": 32 * 2**30,
}


def check_limit(kind: str, count: int, source: object) -> None:
    """Refuse a count of this kind that is over its limit, naming the `source`."""
    if count > LIMITS[kind]:
        raise GraphdoorError(
            f"{source} has {count:,} {kind}, but the limit is {LIMITS[kind]:,}; use a part of it."
        )
