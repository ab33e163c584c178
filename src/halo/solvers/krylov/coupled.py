"""A preconditioner for any system: block elimination, with approximate Schur complements."""

from __future__ import annotations

import functools
import operator as operators
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ...backends.backend import Backend
from ..matrix import Matrix, Vector
from ..system import Coupling, System
from . import stars
from .modes import modes_of
from .operators import Coefficients, Operator, Values, diagonal, entries
from .scalar import ScalarInverse, reciprocal, scalar_inverse
from .vectors import multiply, only_active, plus, zeros_like

Preconditioner = Callable[[Vector, bool], Vector]
"""(residual, whether of the adjoint) -> correction"""


def preconditioner_of(operator: Operator, backend: Backend) -> Preconditioner:
    modes = modes_of(operator)
    if modes is None:
        return _BackSubstitution(operator, backend)
    in_modes = _BackSubstitution(modes.operator, backend)

    def precondition(residual: Vector, adjoint: bool) -> Vector:
        correction = in_modes(modes.from_equations(residual, adjoint), adjoint)
        return only_active(operator.matrix, modes.to_unknowns(correction, adjoint))

    return precondition


def elimination_order(system: System) -> list[int]:
    """Velocities come first, and last those that their own equation lacks, such as a pressure."""

    def rank(n: int) -> tuple[bool, ...]:
        return not _reads(system, n, n), not _is_component(system, n), _reads_around(system, n)

    return sorted(range(len(system.unknowns)), key=rank)


def _reads(system: System, row: int, column: int) -> bool:
    return any(each[:2] == (row, column) for each in system.couplings)


def _reads_around(system: System, n: int) -> bool:
    return any(each[:2] == (n, n) and any(each.offset) for each in system.couplings)


def _is_component(system: System, n: int) -> bool:
    return sum(system.unknowns[n].location) == 1


class _BackSubstitution:
    """Solves for each unknown in turn, from the last that is eliminated to the first."""

    def __init__(self, operator: Operator, backend: Backend) -> None:
        matrix, order = operator.matrix, elimination_order(operator.system)
        self._steps: list[tuple[int, ScalarInverse, Matrix]] = []
        for place, n in enumerate(order):
            later = {
                key: each
                for key, each in matrix.coefficients.items()
                if key.row == n and key.column in order[place + 1 :]
            }
            inverse = _inverse_of_complement(operator, n, order[:place], backend)
            self._steps.append((n, inverse, replace(matrix, coefficients=later)))

    def __call__(self, residual: Vector, adjoint: bool) -> Vector:
        correction = list(zeros_like(residual))
        if adjoint:
            for n, inverse, later in self._steps:
                correction[n] = inverse(residual[n], True)
                if later.coefficients:
                    residual = plus(residual, -1, multiply(later, tuple(correction), True))
        else:
            for n, inverse, later in reversed(self._steps):
                known = later.multiply(tuple(correction))[n] if later.coefficients else 0
                correction[n] = inverse(residual[n] - known, False)
        return tuple(correction)


def _inverse_of_complement(
    operator: Operator, n: int, earlier: Sequence[int], backend: Backend
) -> ScalarInverse:
    """For an unknown's own equation, once the earlier unknowns are eliminated from it."""
    system = operator.system
    if len(system.unknowns) == 1:
        return scalar_inverse(operator, backend)
    others = [m for m in earlier if _reads(system, m, m)]
    others = [m for m in others if _reads(system, n, m) and _reads(system, m, n)]
    if _is_component(system, n) and _reads(system, n, n):
        others = [m for m in others if _reads_around(system, m) and _reads_around(system, n)]
    if _reads_around(system, n):
        others = [m for m in others if not _reads_around(system, m)]

    def complement(pivot: Callable[[Values, int], Any]) -> Operator:
        return operator.derived(functools.partial(_complement, system, n, others, pivot), [n])

    for_long_waves = scalar_inverse(complement(functools.partial(_row_sum, system)), backend)
    if not any(_reads_around(system, m) for m in others):
        return for_long_waves
    # After Cahouet and Chabard: viscosity rules the short waves, and gives a local complement.
    local = complement(lambda values, m: diagonal(values.coefficients, m))
    weights = reciprocal(diagonal(local.matrix.coefficients, 0))
    return lambda residual, adjoint: plus(for_long_waves(residual, adjoint), weights, residual)


def _complement(
    system: System,
    n: int,
    others: Sequence[int],
    pivot: Callable[[Values, int], Any],
    values: Values,
) -> Coefficients:
    """The Schur complement, if each other unknown's own matrix were only its pivot."""
    xp, zero = values.xp, (0,) * len(system.grid)
    found = {key.offset: each for key, each in _own(values, n).items()}
    found[zero] = found.get(zero, 0 * values.volumes(n)) + _rotation(system, n, values)
    for m in others:
        divisor = pivot(values, m)
        divisor = xp.where(divisor == 0, xp.inf, divisor)
        onward = {at: each / divisor for at, each in entries(values.coefficients, m, n).items()}
        nearby = values.nearby(m, n, onward)
        for first, outer in entries(values.coefficients, n, m).items():
            inner = nearby(first)
            found[zero] = found[zero] - values.rounded(outer * sum(inner.values()))
            for second, each in inner.items():
                if any(offset := tuple(map(operators.add, first, second))):
                    found[offset] = found.get(offset, 0) - values.rounded(outer * each)
    return {Coupling(0, 0, offset): each for offset, each in found.items()}


def _own(values: Values, n: int) -> Coefficients:
    return {key: each for key, each in values.coefficients.items() if key[:2] == (n, n)}


def _row_sum(system: System, values: Values, n: int) -> Any:
    """What an unknown's own matrix does to long waves, but never zero if it reads neighbours."""
    xp, own = values.xp, _own(values, n)
    if not _reads_around(system, n):
        return stars.row_sum_of(own)
    links = {at: abs(each) for at, each in stars.links_of(own).items()}
    size = xp.maximum(abs(stars.row_sum_of(own)), stars.least_shift(values, links, system.grid))
    return xp.copysign(size, diagonal(values.coefficients, n))


def _rotation(system: System, n: int, values: Values) -> Any:
    """A row sum that stands for a skew coupling of diffused unknowns, as in an Ekman layer."""
    xp, coefficients, zero = values.xp, values.coefficients, (0,) * len(system.grid)
    total = 0
    for m in range(len(system.unknowns)):
        forth, back = (coefficients.get(Coupling(*pair, zero)) for pair in ((n, m), (m, n)))
        if m == n or forth is None or back is None:
            continue
        if _reads_around(system, n) and _reads_around(system, m):
            own, other = diagonal(coefficients, n), diagonal(coefficients, m)
            square = xp.where((own != 0) & (other != 0), -(forth / own) * (back / other), 0)
            total = total + values.rounded(own * xp.sqrt(xp.maximum(square, 0)))
    return total
