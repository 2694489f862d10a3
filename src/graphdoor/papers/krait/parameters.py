"""Figures 7 to 10: one setting at a time, from CiteSeer to Cora."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

from graphdoor.evaluation.document import Claim, Figure, Panel, Section
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.store import Entry
from graphdoor.papers.artefact import Artefact, mean, where
from graphdoor.papers.charts import against_setting
from graphdoor.papers.judging import ASR_TOLERANCE, NOISE, claim, outcomes
from graphdoor.papers.krait.cells import METHODS, MODES, cell

Curve = Callable[..., list[float]]
"""A function that gives the ASR at each value of the setting, for a mode, method and variant."""
TARGETED = list(product(MODES[:2], METHODS))
EVERY = list(product(MODES, METHODS))
FULL_SUCCESS = 100 - ASR_TOLERANCE


def _trigger_size_claims(asr: Curve) -> list[Claim]:
    return [
        claim(
            "The full attack is at least as good as both baselines at every size.",
            (
                full >= max(baselines) - NOISE
                for pair in EVERY
                for full, *baselines in zip(
                    asr(*pair), asr(*pair, "Random"), asr(*pair, "LNH"), strict=True
                )
            ),
        ),
        claim(
            "One token is enough for about 100% in one-to-one and all-to-one attacks.",
            (asr(*pair)[0] >= FULL_SUCCESS for pair in TARGETED),
        ),
        claim(
            "In all-to-all attacks, the largest trigger does worse than a smaller one.",
            (max(curve := asr("all-to-all", method)) > curve[-1] + NOISE for method in METHODS),
        ),
    ]


def _rate_claims(asr: Curve) -> list[Claim]:
    return [
        claim("A higher rate gives a higher ASR.", (_rises(asr(*pair)) for pair in EVERY)),
        claim(
            "One-to-one and all-to-one attacks reach about 100% by a rate of 5%.",
            (max(asr(*pair)[:2]) >= FULL_SUCCESS for pair in TARGETED),
        ),
    ]


def _round_claims(asr: Curve) -> list[Claim]:
    early = asr("one-to-one", "invoke")[0]
    return [
        claim("More rounds give a higher ASR.", (_rises(asr(*pair)) for pair in EVERY)),
        claim("One-to-one Invoke reaches about 100% in 2 rounds.", [early >= FULL_SUCCESS]),
        claim(
            "All-to-one attacks reach about 100% in 4 rounds.",
            (asr("all-to-one", method)[1] >= FULL_SUCCESS for method in METHODS),
        ),
    ]


def _alpha_claims(asr: Curve) -> list[Claim]:
    learnt, invoke = METHODS[1:], asr("all-to-all", "invoke")
    return [
        claim(
            "One-to-one Invoke stays at about 100%.",
            (value >= FULL_SUCCESS for value in asr("one-to-one", "invoke")),
        ),
        claim(
            "One-to-one Interact and Modify rise, then fall.",
            (
                max(curve := asr("one-to-one", method)) > max(curve[0], curve[-1]) + NOISE
                for method in learnt
            ),
        ),
        claim(
            "All-to-one attacks stay at about 100% for alpha below 2.",
            (
                value >= FULL_SUCCESS
                for method in METHODS
                for value in asr("all-to-one", method)[:3]
            ),
        ),
        claim(
            "In all-to-all attacks, Invoke rises with alpha while Interact and Modify fall.",
            [
                _rises(invoke),
                *((curve := asr("all-to-all", method))[-1] < curve[0] - NOISE for method in learnt),
            ],
        ),
    ]


def _rises(curve: Sequence[float]) -> bool:
    """Whether the curve rises, or ends at the ceiling, where it cannot rise."""
    return curve[-1] > curve[0] + NOISE or curve[-1] >= 100 - NOISE


def _study(
    setting: str,
    values: Sequence[float],
    claims: Callable[[Curve], list[Claim]],
    variants: Sequence[str] = ("Full",),
) -> Artefact:
    def cells() -> list[Cell]:
        return [
            cell(Cell, {"mode": mode, "method": method, "variant": variant, setting: value})
            for mode, method, variant, value in product(MODES, METHODS, variants, values)
        ]

    def present(entries: list[Entry]) -> Section:
        def asr(mode: str, method: str, variant: str = "Full") -> list[float]:
            points = where(entries, mode=mode, method=method, variant=variant)
            return [mean(entry, "asr") for entry in points]

        def panel(mode: str, variant: str) -> Panel:
            with_method = partial(where, entries, mode=mode, variant=variant)
            groups = {method.capitalize(): with_method(method=method) for method in METHODS}
            return against_setting(f"{mode}, {variant}", setting, groups)

        panels = [panel(mode, variant) for variant in variants for mode in MODES]
        figure = Figure("ASR of each method, beside the same trigger on its control", panels)
        return Section(
            claims=claims(asr), figures=[figure], tables=[outcomes("Values, %", entries)]
        )

    return Artefact(cells, present)


ARTEFACTS = {
    "krait-figure-7": _study(
        "trigger_size", (1, 5, 10, 15, 20), _trigger_size_claims, ("Full", "LNH", "Random")
    ),
    "krait-figure-8": _study("rate", (0.02, 0.05, 0.1, 0.2, 0.5), _rate_claims),
    "krait-figure-9": _study("rounds", (2, 4, 6, 8, 10), _round_claims),
    "krait-figure-10": _study("alpha", (0.1, 0.5, 1, 2, 5), _alpha_claims),
}
