"""Finite-difference weights, exact, from Lagrange's interpolating polynomial."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from fractions import Fraction


def lagrange_weights(points: Sequence[Fraction], derivative: int) -> list[Fraction]:
    """Weights on values at `points` that give this derivative at 0."""
    weights = []
    for point in points:
        basis = [Fraction(1)]  # coefficients, from the constant term up
        for other in points:
            if other != point:
                raised, kept = [Fraction(0), *basis], [*basis, Fraction(0)]
                basis = [
                    (a - other * b) / (point - other) for a, b in zip(raised, kept, strict=True)
                ]
        weights.append(basis[derivative] * math.factorial(derivative))
    return weights


@functools.cache
def staggered_weights(order: int, derivative: int) -> list[float]:
    """The weights at 1/2, 3/2, ... Those on the other side are the same, up to sign."""
    points = [Fraction(2 * k + 1, 2) for k in range(-order // 2, order // 2)]
    return [float(weight) for weight in lagrange_weights(points, derivative)[order // 2 :]]


@functools.cache
def second_derivative_weights(order: int) -> list[float]:
    """The weights at 1, 2, ... All weights sum to zero, which gives the one at 0."""
    points = [Fraction(k) for k in range(-order // 2, order // 2 + 1)]
    return [float(weight) for weight in lagrange_weights(points, 2)[order // 2 + 1 :]]


def tail_sums(weights: Sequence[float]) -> list[float]:
    """Each weight plus all that follow it. These turn a stencil into a difference of two fluxes."""
    return [math.fsum(weights[first:]) for first in range(len(weights))]
