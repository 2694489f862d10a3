"""Embedding ego networks with a prompt, any foreign tokens, and the defences in between."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.errors import GraphdoorError, expect
from graphdoor.base.threads import map_on_spare_cores
from graphdoor.graph.egos import Egos
from graphdoor.graph.prompted import EgoBatch, Tokens, attach, chunks
from graphdoor.models.encoder import Frozen
from graphdoor.victims.prompts.gpf import ADDED_PROMPTS
from graphdoor.victims.prompts.settings import PromptSettings
from graphdoor.victims.returns import returned_array, returned_edges
from graphdoor.victims.subgraphs import Subgraphs
from graphdoor.victims.tokens import Attachment, Tamper

NOBODY, PROMPT, SHARED = -1, -2, -3
"""Keys beside the tampers' numbers: for no tamper, the prompt, and tokens that all inputs carry."""
TokenGradients = dict[int, Floats]
Pullback = Callable[[Floats], TokenGradients]


def tamper_numbers(nodes: Ints, tampers: Sequence[Tamper]) -> Ints:
    """Return the number of the tamper that each node is a host of, or `NOBODY`."""
    numbers = np.full(len(nodes), NOBODY)
    for number, tamper in enumerate(tampers):
        numbers[np.isin(nodes, tamper.hosts)] = number
    return numbers


class Group(NamedTuple):
    """The inputs of a batch that carry the same tokens."""

    positions: Ints | slice
    sets: dict[int, Attachment]
    """The token sets, in the order in which they are attached."""

    @property
    def tokens(self) -> Tokens:
        return Tokens([attachment.tokens for attachment in self.sets.values()])

    def add_gradients(self, grad_tokens: Floats, into: TokenGradients) -> None:
        start = 0
        for key, attachment in self.sets.items():
            part = grad_tokens[start : (start := start + len(attachment.tokens))]
            into[key] = into[key] + part if key in into else part


class Embedder:
    """A frozen encoder and its defences, ready for one set of ego networks.

    `features` has a projected row for each node of `egos`. Ego network `i` carries
    `foreign[carriers[i]]`, and all of them carry `foreign[SHARED]`, where those exist.
    """

    def __init__(
        self,
        settings: PromptSettings,
        weights: Named,
        prompt: Floats,
        egos: Egos,
        features: Floats,
        carriers: Ints,
        foreign: dict[int, Attachment],
        rng: np.random.Generator,
    ) -> None:
        self._weights, self._prompt, self._egos, self._features = weights, prompt, egos, features
        self._network, self._defenses = settings.architecture.encoder(), settings.defenses
        self._rng, self._add_prompt = rng, ADDED_PROMPTS.get(settings.prompt)
        self._prompt_tokens = Attachment(prompt[:0] if self._add_prompt else prompt)
        if any(attachment.tokens.shape[1] != prompt.shape[1] for attachment in foreign.values()):
            raise GraphdoorError(f"The tokens do not fit; give them {prompt.shape[1]} columns.")
        self._carriers = np.where(np.isin(carriers, list(foreign)), carriers, NOBODY)
        self._sets = {
            number: self._in_order(
                {key: foreign[key] for key in (number, SHARED) if key in foreign}
            )
            for number in {NOBODY, *self._carriers.tolist()}
        }
        # Sharing one copy of the tokens is faster, but would show a defence which rows they are.
        self._copies_tokens = (
            any(
                defense.uses("on_subgraphs") or defense.uses("edge_factors")
                for defense in self._defenses
            )
            or any(attachment.two_way for attachment in foreign.values())
            or self._add_prompt is not None
            or not self._network.shares_tokens
        )

    def embed(
        self, chosen: Ints, rng: np.random.Generator | None = None
    ) -> tuple[Floats, Pullback]:
        """Return the `chosen` embeddings, and the pullback to each set of tokens."""
        rng = rng or self._rng
        embeddings, pullback = (
            self._embed_with_copied_tokens(chosen, rng)
            if self._copies_tokens
            else self._embed_with_shared_tokens(chosen)
        )
        for defense in self._defenses:
            if defense.uses("on_embeddings"):
                changed = defense.on_embeddings(embeddings, rng)
                embeddings = returned_array(defense.name, changed, embeddings.shape)
        return embeddings, pullback

    def embed_all(self) -> Floats:
        """Embed all ego networks, in bounded memory."""
        _ = self._encode  # Build it once, before the threads need it.
        return self._in_chunks(lambda piece, rng: self.embed(piece, rng)[0])

    def measure(self, measure: Callable[[EgoBatch, Floats], Floats]) -> Floats:
        """Return one value for each ego network, from the batch that the encoder would get."""

        def measured(piece: Ints, rng: np.random.Generator) -> Floats:
            if self._copies_tokens:
                return measure(self._defended_batch(piece, rng, False)[0], self._features)
            values = np.empty(len(piece), np.float32)
            for group in self._groups(piece):
                values[group.positions] = measure(self._attach(piece, group), self._features)
            return values

        return self._in_chunks(measured)

    def judge(self, judge: Callable[[Subgraphs], np.ndarray]) -> np.ndarray:
        """Return one value for each ego network, from the subgraphs that the defences get."""
        return self._in_chunks(lambda piece, rng: judge(self._subgraphs(piece, rng)[0]))

    @cached_property
    def _encode(self) -> Frozen:
        return self._network.frozen(self._weights, self._features)

    def _in_order(self, foreign: dict[int, Attachment]) -> dict[int, Attachment]:
        before = {
            key: attachment for key, attachment in foreign.items() if attachment.before_prompt
        }
        return before | {PROMPT: self._prompt_tokens} | foreign

    def _groups(self, chosen: Ints) -> list[Group]:
        if len(self._sets) == 1:
            return [Group(slice(None), self._sets[NOBODY])]
        carriers = self._carriers[chosen]
        numbers = sorted(set(carriers.tolist()))
        return [Group(np.flatnonzero(carriers == number), self._sets[number]) for number in numbers]

    def _attach(self, chosen: Ints, group: Group, *, self_loops: bool = False) -> EgoBatch:
        egos = chosen[group.positions]
        return attach(self._egos, egos, self._features, group.tokens, self_loops=self_loops)

    def _embed_with_shared_tokens(self, chosen: Ints) -> tuple[Floats, Pullback]:
        embeddings, pullbacks = np.empty((len(chosen), self._prompt.shape[1]), np.float32), []
        for group in self._groups(chosen):
            batch = self._attach(chosen, group, self_loops=self._network.self_loops)
            embeddings[group.positions], pull = self._encode(batch)
            pullbacks.append((group, pull))

        def pullback(gradient: Floats) -> TokenGradients:
            gradients: TokenGradients = {}
            for group, pull in pullbacks:
                group.add_gradients(pull(gradient[group.positions]), gradients)
            return gradients

        return embeddings, pullback

    def _embed_with_copied_tokens(
        self, chosen: Ints, rng: np.random.Generator
    ) -> tuple[Floats, Pullback]:
        batch, pull_batch = self._defended_batch(chosen, rng, self._network.self_loops)
        embeddings, pull_encoder = self._encode(batch)
        return embeddings, lambda gradient: pull_batch(pull_encoder(gradient))

    def _subgraphs(self, chosen: Ints, rng: np.random.Generator) -> tuple[Subgraphs, Pullback]:
        """Return one batch that mixes hosts and other inputs, and the pullback from its rows."""
        groups, parts, copied_rows = self._groups(chosen), [], []
        for group in groups:
            batch = self._attach(chosen, group)
            part, copied = Subgraphs.of(batch, self._features, self._prompt_tokens.tokens, rng)
            sets = group.sets.values()
            two_way = np.repeat(
                [token_set.two_way for token_set in sets],
                [len(token_set.tokens) for token_set in sets],
            )
            if two_way.any():
                part = part.two_way(np.isin(copied, np.flatnonzero(two_way)))
            parts.append(part)
            copied_rows.append((np.arange(len(batch.tokens)), copied))
        positions = np.concatenate([np.arange(len(chosen))[group.positions] for group in groups])
        subgraphs, rows = Subgraphs.joined(parts, np.argsort(positions))

        def pullback(grad_rows: Floats) -> TokenGradients:
            gradients, start = TokenGradients(), 0
            by_part = np.empty_like(grad_rows)
            by_part[rows] = grad_rows
            for group, (tokens, copied) in zip(groups, copied_rows, strict=True):
                part = by_part[start : (start := start + len(copied))]
                group.add_gradients(
                    (tokens[:, None] == copied).astype(np.float32) @ part, gradients
                )
            return gradients

        return subgraphs, pullback

    def _defended_batch(
        self, chosen: Ints, rng: np.random.Generator, self_loops: bool
    ) -> tuple[EgoBatch, Pullback]:
        subgraphs, pull_rows = self._subgraphs(chosen, rng)
        for defense in self._defenses:
            if defense.uses("on_subgraphs"):
                subgraphs = _returned(defense.name, defense.on_subgraphs(subgraphs, rng), subgraphs)
        if self._add_prompt is None:
            return subgraphs.as_batch(self_loops=self_loops), pull_rows
        features, pull_added = self._add_prompt(self._prompt, subgraphs.features)

        def pullback(gradient: Floats) -> TokenGradients:
            grad_prompt, grad_rows = pull_added(gradient)
            return pull_rows(grad_rows) | {PROMPT: grad_prompt}

        return replace(subgraphs, features=features).as_batch(self_loops=self_loops), pullback

    def _in_chunks(self, work: Callable[[Ints, np.random.Generator], Floats]) -> Floats:
        pieces = list(chunks(self._egos, np.arange(len(self._egos)), self._network.chunk_rows))
        jobs = zip(pieces, self._rng.spawn(len(pieces)), strict=True)
        return np.concatenate(map_on_spare_cores(lambda job: work(*job), jobs))


def _returned(name: str, changed: object, given: Subgraphs) -> Subgraphs:
    subgraphs = expect(changed, Subgraphs, f"result of {name}", "return the subgraphs")
    returned_edges(name, subgraphs.edges, given.edges)
    if subgraphs.features is given.features:
        return subgraphs
    features = returned_array(name, subgraphs.features, given.features.shape)
    return replace(subgraphs, features=features)
