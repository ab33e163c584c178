"""Turns layers that are coupled point by point into their vertical modes, which are not."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ..matrix import Vector
from ..system import Coupling
from .operators import Coefficients, Operator, Values
from .vectors import added, scaled

_WORST_CONDITION = 1e3
_LARGEST_DIFFERENCE = 0.01  # between layers' stencils, as a share of their diagonal


@dataclass(frozen=True)
class Modes:
    """The system `left` A `right`, whose modes are expected to be uncoupled."""

    operator: Operator
    left: NDArray[np.float64]
    right: NDArray[np.float64]

    def from_equations(self, residual: Vector, adjoint: bool) -> Vector:
        return _mixed(self.right.T if adjoint else self.left, residual)

    def to_unknowns(self, correction: Vector, adjoint: bool) -> Vector:
        return _mixed(self.left.T if adjoint else self.right, correction)


def modes_of(operator: Operator) -> Modes | None:
    """None unless the unknowns have one stencil, but for a factor, and real modes."""
    unknowns, typical = operator.system.unknowns, operator.typical
    if len(unknowns) == 1 or len({each._replace(name="") for each in unknowns}) > 1:
        return None
    factors, exchange = np.zeros(len(unknowns)), np.zeros((len(unknowns),) * 2)
    for (row, column, offset), coefficient in typical.items():
        if not any(offset):
            exchange[row, column] = coefficient
        elif row == column:
            factors[row] -= coefficient
        else:
            return None
    is_mutual = np.array_equal(exchange != 0, exchange.T != 0)
    if not factors.all() or not is_mutual or not _are_alike(operator, factors):
        return None
    eigenvalues, right = np.linalg.eig(exchange / factors[:, None])
    if np.iscomplexobj(eigenvalues) or np.linalg.cond(right) > _WORST_CONDITION:
        return None
    # The barotropic mode is solved for last. It stays uncoupled if the parameters change.
    right = right[:, np.argsort(abs(eigenvalues))]
    left = np.linalg.inv(right) / factors

    anywhere = functools.reduce(jnp.logical_or, operator.matrix.active)
    widened = replace(operator, matrix=replace(operator.matrix, active=(anywhere,) * len(unknowns)))
    rule = functools.partial(_transformed, left, right)
    return Modes(widened.derived(rule, range(len(unknowns))), left, right)


def _are_alike(operator: Operator, factors: NDArray[np.float64]) -> bool:
    """Whether the layers have the same stencil, in the middle and at the walls."""
    span = operator.system.unknowns[0].span
    expected = operator.expected(np.ix_(*([a, (a + b) // 2, b] for a, b in span)))

    def stencil(n: int, offset: Any) -> Any:
        key = Coupling(n, n, offset)
        local = 0 if any(offset) else operator.typical.get(key, 0)
        return (expected.get(key, 0) - local) / factors[n]

    return all(
        np.all(abs(stencil(n, offset) - stencil(0, offset)) <= _LARGEST_DIFFERENCE)
        for offset in {each.offset for each in expected}
        for n in range(1, len(factors))
    )


def _transformed(
    left: NDArray[np.float64], right: NDArray[np.float64], values: Values
) -> Coefficients:
    found: dict[Coupling, Any] = {}
    for (row, column, offset), coefficient in values.coefficients.items():
        for (m, n), share in np.ndenumerate(np.outer(left[:, row], right[column])):
            if m == n or (m < n and not any(offset)):
                key = Coupling(m, n, offset)
                found[key] = found.get(key, 0) + values.rounded(float(share) * coefficient)
    return found


def _mixed(shares: NDArray[np.float64], vector: Vector) -> Vector:
    return tuple(added(scaled(row, vector)) for row in shares.tolist())
