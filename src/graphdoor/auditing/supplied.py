"""Checking a prompt that someone else tuned, and the inputs that are sent to it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphdoor.auditing.findings import Suspects
from graphdoor.auditing.results import Finding
from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.streams import stream
from graphdoor.detection.screen import Screen
from graphdoor.graph.graph import Graph
from graphdoor.victims.base import Attachment
from graphdoor.victims.prompt_model import PromptModel

MOST_INPUTS = 2000
PULL = 0.4
"""A rise in the share of nodes that go to one class."""


def prompt_findings(model: PromptModel, graph: Graph, seed: int) -> Iterator[Finding]:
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
        others = (replace(model, prompt=np.delete(model.prompt, at, axis=0)) for at in range(count))
        pulls = [shares[target] - _share(at.predict(graph, nodes), target) for at in others]
        reasons.append(f"token {np.argmax(pulls) + 1} pulls most, by {100 * max(pulls):.0f} points")
    if reasons:
        yield Finding(kind="tampered prompt", target=graph.class_names[target], reasons=reasons)


def input_findings(
    model: PromptModel, graph: Graph, tokens: Attachment, suspects: Suspects, seed: int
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
            "tokens, and 1% without",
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
