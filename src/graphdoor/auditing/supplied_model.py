"""Checking a model that someone else trained, and the inputs that are sent to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from graphdoor.attacks.trigger_files import load_trigger
from graphdoor.attacks.triggers import TokenTrigger
from graphdoor.auditing.model_files import opened_model
from graphdoor.auditing.results import Finding, ModelReport
from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError, expect
from graphdoor.base.streams import stream
from graphdoor.detection.scan.suspects import Suspects
from graphdoor.detection.screen import Screen
from graphdoor.graph.graph import UNKNOWN, Graph
from graphdoor.victims.capabilities import Capability
from graphdoor.victims.model import Model
from graphdoor.victims.tokens import Attachment

if TYPE_CHECKING:
    from torch.nn import Module

MOST_INPUTS = 2000
PULL = 0.4
"""A rise in the share of nodes that go to one class."""


@dataclass(frozen=True)
class Supplied:
    """What a scan is given besides the graph."""

    module: "Module | None" = None
    classifier: Model | None = None
    """The module again, if graphdoor trained it and it is no prompt."""
    prompt: Model | None = None
    tokens: Attachment | None = None

    @classmethod
    def of(cls, graph: Graph, saved_model: Any, model: Any, tokens: Any = None) -> Self:
        is_given = saved_model is not None or model is not None
        module = opened_model(saved_model, model, graph) if is_given else None
        ours = module if isinstance(module, Model) else None
        if ours is not None and Capability.PROMPT_TOKENS in ours.pipeline.offers:
            return cls(module, prompt=ours, tokens=None if tokens is None else _attachment(tokens))
        if tokens is not None:
            raise GraphdoorError("Tokens are inputs to a prompt; give its saved model too.")
        return cls(module, classifier=ours)

    def searched_weights(self, graph: Graph, seed: int) -> ModelReport:
        if self.module is None:
            return ModelReport("none-found", [])
        from graphdoor.auditing.model_findings import searched_weights  # It needs PyTorch.

        return searched_weights(self.module, graph, seed)

    @property
    def checked(self) -> list[str]:
        lines = {
            "The given model, with each trigger that this graph holds.": self.classifier,
            "The prompt, for undeclared rows and a pull towards one class.": self.prompt,
            "The inputs with the tokens that you gave, against the same without.": self.tokens,
        }
        return [line for line, given in lines.items() if given is not None]

    def with_its_classes(self, graph: Graph) -> Graph:
        """The graph with its classes in the model's order, or by position if no name is shared."""
        if (model := self.prompt if self.classifier is None else self.classifier) is None:
            return graph
        count, names = model.predict(graph, np.arange(1)).shape[1], model.classes
        if set(graph.class_names) <= set(names):
            moved = np.array([*map(names.index, graph.class_names), UNKNOWN])
            return graph.replace(labels=moved[graph.labels], class_names=names)
        if count != graph.num_classes or not set(names).isdisjoint(graph.class_names):
            raise GraphdoorError(
                "The model has other classes than the graph; give it its own data."
            )
        return graph

    def findings(self, graph: Graph, suspects: Suspects, seed: int) -> Iterator[Finding]:
        if self.prompt is not None:
            yield from _prompt_findings(self.prompt, graph, seed)
            if self.tokens:
                yield from _input_findings(self.prompt, graph, self.tokens, suspects, seed)


def _attachment(given: Any) -> Attachment:
    found = load_trigger(given) if isinstance(given, str | Path) else given
    found = found.attachment if isinstance(found, TokenTrigger) else found
    return expect(found, Attachment, "tokens", "put any other trigger into the graph itself")


def _prompt_findings(model: Any, graph: Graph, seed: int) -> Iterator[Finding]:
    """Tokens beyond the declared number, and tokens that send most nodes to one class."""
    nodes, count = _sample(graph, seed), len(model.prompt)
    shares = _class_shares(model.predict(graph, nodes))
    target = int((excess := shares - graph.class_sizes / graph.class_sizes.sum()).argmax())
    reasons = []
    if count != model.pipeline.prompt_rows:
        reasons.append(f"it has {count} tokens, but declares {model.pipeline.prompt_rows}")
    if excess[target] >= PULL:
        reasons.append(f"it sends {shares[target]:.0%} of nodes to one class")
    if reasons and model.pipeline.prompt == "all-in-one" and count > 1:
        others = (model.with_prompt(np.delete(model.prompt, n, axis=0)) for n in range(count))
        pulls = [shares[target] - _share(other.predict(graph, nodes), target) for other in others]
        reasons.append(f"token {np.argmax(pulls) + 1} pulls most, by {100 * max(pulls):.0f} points")
    if reasons:
        yield Finding(kind="tampered prompt", target=graph.class_names[target], reasons=reasons)


def _input_findings(
    model: Model, graph: Graph, tokens: Attachment, suspects: Suspects, seed: int
) -> Iterator[Finding]:
    """The graph's nodes as inputs that come with these tokens, against the same without."""
    screen, nodes = Screen(model, graph, seed=seed), _sample(graph, seed)
    flagged = nodes[screen.flags(graph, nodes, tokens)]
    plain, triggered = model.predict(graph, nodes), model.predict(graph, nodes, tokens)
    gains = _class_shares(triggered) - _class_shares(plain)
    if 2 * len(flagged) < len(nodes) and gains.max() < PULL:
        return
    target = int(gains.argmax())
    suspects.add(flagged, 1.9, "with the tokens, unlike any ordinary input")
    yield Finding(
        kind="triggered inputs",
        target=graph.class_names[target],
        reasons=[
            f"{len(flagged) / len(nodes):.1%} of {len(nodes):,} inputs are flagged with the "
            f"tokens, and {screen.flags(graph, nodes).mean():.1%} without",
            f"the class's share of predictions goes from {_share(plain, target):.0%} to "
            f"{_share(triggered, target):.0%}",
        ],
    )


def _sample(graph: Graph, seed: int) -> Ints:
    return np.sort(stream(seed, "inputs").permutation(graph.num_nodes)[:MOST_INPUTS])


def _class_shares(probabilities: Floats) -> Floats:
    return np.bincount(probabilities.argmax(axis=1), None, probabilities.shape[1]) / len(
        probabilities
    )


def _share(probabilities: Floats, target: int) -> float:
    return float(_class_shares(probabilities)[target])
