"""WENO-Z's correction to the middle value, from the differences of neighbouring values.

It is proportional to those differences, so it is computed from them as shares of the largest.
Its partial derivatives are written out for the same reason: they do not depend on the scale,
whereas the chain rule would pass through numbers that overflow where the differences are tiny.

Everything here works on graphs and on arrays alike. `f(name, ...)` applies a primitive.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

Form = tuple[int, ...]
"""A coefficient for each difference."""

_EPSILON = 1e-4
"""Every roughness is raised by this share of the two outer ones."""


class Candidate(NamedTuple):
    """One of the small stencils that are blended."""

    ideal_weight: float
    correction: Form
    """In sixths."""
    roughness: tuple[tuple[float, Form], ...]
    """The sum of these squares, each with its factor."""


FIFTH_ORDER = (
    Candidate(1, (-2, 5, 0, 0), ((13 / 3, (-1, 1, 0, 0)), (1, (-1, 3, 0, 0)))),
    Candidate(6, (0, 1, 2, 0), ((13 / 3, (0, -1, 1, 0)), (1, (0, 1, 1, 0)))),
    Candidate(3, (0, 0, 4, -1), ((13 / 3, (0, 0, -1, 1)), (1, (0, 0, 3, -1)))),
)
THIRD_ORDER = (Candidate(1, (3, 0), ((1, (1, 0)),)), Candidate(2, (0, 3), ((1, (0, 1)),)))


def _total(terms: Iterable[Any]) -> Any:
    return functools.reduce(operator.add, terms)


def _combination(form: Sequence[float], values: Sequence[Any]) -> Any:
    pairs = list(zip(form, values, strict=True))
    added = _total(value * factor for factor, value in pairs if factor and factor != -1)
    return functools.reduce(operator.sub, (value for factor, value in pairs if factor == -1), added)


class _Blend:
    """The weights are ideal * (1 + (tau / roughness)**2), here over a common denominator."""

    def __init__(self, candidates: Sequence[Candidate], f: Any, differences: Sequence[Any]) -> None:
        sizes = (f("abs", each) for each in differences)
        self.largest = functools.reduce(functools.partial(f, "maximum"), sizes)
        scale = f("divide", 1, self.largest)
        varies = f("isfinite", scale)
        self.shares = [each * f("where", varies, scale, 0) for each in differences]
        self.corrections = [_combination(each.correction, self.shares) for each in candidates]

        plain = [self._roughness(each) for each in candidates]
        self.tau = plain[0] - plain[-1]
        least = f("where", varies, (plain[0] + plain[-1]) * _EPSILON, 1)
        self.roughness = [each + least for each in plain]
        squares = [each * each for each in self.roughness]
        self.weights = [
            functools.reduce(
                operator.mul,
                squares[:k] + squares[k + 1 :],
                (self.tau * self.tau + squares[k]) * candidate.ideal_weight,
            )
            for k, candidate in enumerate(candidates)
        ]
        self.total = _total(self.weights)
        weighed = _total(map(operator.mul, self.weights, self.corrections))
        self.sixths = f("divide", weighed, self.total)

    def _roughness(self, candidate: Candidate) -> Any:
        roots = ((factor, _combination(form, self.shares)) for factor, form in candidate.roughness)
        return _total(root * root * factor for factor, root in roots)


def correction(candidates: Sequence[Candidate], f: Any, *differences: Any) -> Any:
    blend = _Blend(candidates, f, differences)
    return blend.sixths * (blend.largest * (1 / 6))


def partials(candidates: Sequence[Candidate], f: Any, y: Any, *differences: Any) -> list[Any]:
    blend = _Blend(candidates, f, differences)
    weights = [weight / blend.total for weight in blend.weights]

    # The slopes of the blend by tau, and by each roughness, through that candidate's weight.
    by_tau, by_roughness = [], []
    for weight, own, rough in zip(weights, blend.corrections, blend.roughness, strict=True):
        pull = (own - blend.sixths) * weight
        by_tau.append(pull * 2 * blend.tau / (rough * rough + blend.tau * blend.tau))
        by_roughness.append(-by_tau[-1] * blend.tau / rough)
    through_epsilon = _total(by_roughness) * _EPSILON
    by_roughness[0] += through_epsilon + _total(by_tau)
    by_roughness[-1] += through_epsilon - _total(by_tau)

    slopes = [(each.correction, weight) for each, weight in zip(candidates, weights, strict=True)]
    for candidate, slope in zip(candidates, by_roughness, strict=True):
        for factor, form in candidate.roughness:
            slopes.append((form, slope * _combination(form, blend.shares) * (2 * factor)))
    return [
        _total(slope * (form[n] / 6) for form, slope in slopes if form[n])
        for n in range(len(differences))
    ]
