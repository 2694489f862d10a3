"""Triggers as safetensors files."""

from pathlib import Path

from graphdoor.attacks.base import Trigger
from graphdoor.attacks.triggers import FeatureTrigger, SubgraphTrigger, TokenTrigger
from graphdoor.base.errors import GraphdoorError, as_path
from graphdoor.base.tensors import read_tensors, write_tensors
from graphdoor.graph.layout import Layout
from graphdoor.victims.tokens import Attachment

Storable = FeatureTrigger | TokenTrigger | SubgraphTrigger


def save_trigger(trigger: Trigger, path: str | Path) -> None:
    """Write a feature, token or subgraph trigger to a new safetensors file."""
    layout: Layout | None = None
    match trigger:
        case FeatureTrigger(columns, values, schema):
            arrays, layout = {"columns": columns, "values": values}, Layout(schema)
        case TokenTrigger(attachment, projection):
            arrays = vars(attachment) | {"projection": projection}
        case SubgraphTrigger(weights, layout):
            arrays = dict(weights)
        case _:
            raise GraphdoorError(
                "This trigger is code; only feature, token and subgraph ones are saved."
            )
    write_tensors(as_path(path, "file"), "trigger", arrays, layout.metadata() if layout else {})


def load_trigger(path: str | Path) -> Storable:
    """Read what `save_trigger` wrote."""
    arrays, metadata = read_tensors(as_path(path, "file"), "trigger")
    try:
        layout = Layout.from_metadata(metadata) if "columns" in metadata else None
        if "links" in arrays:
            return SubgraphTrigger(arrays, layout)
        if "tokens" not in arrays:
            return FeatureTrigger(arrays["columns"], arrays["values"], layout and layout.columns)
        flags = bool(arrays["before_prompt"]), bool(arrays.get("two_way", False))
        return TokenTrigger(Attachment(arrays["tokens"], *flags), arrays["projection"])
    except (KeyError, TypeError, ValueError) as error:
        raise GraphdoorError(f"{path} is damaged ({error!r}); save or copy it again.") from error
