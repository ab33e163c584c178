"""Finds what a solver can rely on in a matrix, from the graphs of its coefficients."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..grid.fold import fold_axes
from ..grid.metrics import Metric
from ..kernel.graph import constant, reads
from ..solvers.system import AxisOperator, Coupling, Separation
from .stencil import Stencil
from .trials import Trial, agree


def is_self_adjoint(stencil: Stencil) -> bool:
    """Whether the matrix of one unknown is symmetric when it is weighed by volume."""
    if len(stencil.unknowns) > 1:
        return False
    grid, (unknown,), here = stencil.grid, stencil.unknowns, np.ix_(*stencil.sample)
    if (fold := fold_axes(grid)) and unknown.location[fold.y]:
        return False  # half of the points on the fold are read, but have no equation
    others = [*stencil.masks, *stencil.volumes]
    offsets = (each.offset for each in stencil.coefficients if any(each.offset))
    for offset, trial in itertools.product(offsets, stencil.random_trials + stencil.extreme_trials):
        there, is_inside = [], np.ones((), bool)
        for line, (first, last), index, step in zip(
            grid.axes, unknown.span, here, offset, strict=True
        ):
            there.append((index + step) % line.cells if line.periodic else index + step)
            is_inside = is_inside & (first <= there[-1]) & (there[-1] <= last)
        forth, back = (
            stencil.coefficients.get(Coupling(0, 0, each), constant(0))
            for each in (offset, tuple(-step for step in offset))
        )
        out, wet_here, volume_here = trial.values([forth, *others], here)
        home, wet_there, volume_there = trial.values([back, *others], there)
        both = is_inside & (wet_here != 0) & (wet_there != 0)
        if not agree(out[both] * volume_here[both], home[both] * volume_there[both]):
            return False
    return True


def is_definite(stencil: Stencil) -> bool:
    """Whether the couplings are expected to have one sign, and the row sums the other or none."""
    here, signs = np.ix_(*stencil.sample), set[float]()
    for coupling in stencil.coefficients:
        sign = 1 if any(coupling.offset) else -1
        signs.update(np.unique(sign * np.sign(stencil.expected(coupling, here))))
    return not {1.0, -1.0} <= signs


def floating_groups(stencil: Stencil) -> tuple[tuple[int, ...], ...]:
    """The groups of unknowns to which a constant could be added, somewhere, with no effect."""
    grid, unknowns = stencil.grid, stencil.unknowns
    if len(unknowns) == 1:
        trials = (Trial(grid), Trial(grid, fields=0), Trial(grid, parameters=0))
        return ((0,),) if any(_floats(stencil, (0,), trial) for trial in trials) else ()
    alone = [(n,) for n in range(len(unknowns)) if _floats(stencil, (n,), Trial(grid))]
    together: dict[tuple[bool, ...], tuple[int, ...]] = {}
    for n, unknown in enumerate(unknowns):
        if (n,) not in alone:
            together[unknown.location] = (*together.get(unknown.location, ()), n)
    return (*alone, *(each for each in together.values() if _floats(stencil, each, Trial(grid))))


def _floats(stencil: Stencil, group: Sequence[int], trial: Trial) -> bool:
    here, zero = np.ix_(*stencil.sample), (0,) * len(stencil.grid)
    is_unfelt = np.ones((), bool)
    for row in range(len(stencil.unknowns)):
        sums = [stencil.coefficients.get(Coupling(row, n, zero), constant(0)) for n in group]
        values = np.nan_to_num(trial.values(sums, here), nan=1, posinf=1, neginf=1)
        is_unfelt = is_unfelt & (abs(values.sum(0)) <= 1e-11 * abs(values).max(0))
    return bool(is_unfelt.any())


def separations(stencil: Stencil) -> Iterator[Separation]:
    """The ways to separate a nearest-neighbour matrix of one unknown without a mask."""
    tables = (each for each in reads(stencil.graphs).values() if isinstance(each, Metric))
    if any(len(table.axes) > 1 for table in tables):
        return
    for line in sorted(stencil.coupled_axes):
        operators = {axis: _operator(stencil, axis) for axis in stencil.coupled_axes - {line}}
        found = {axis: each for axis, each in sorted(operators.items()) if each}
        if len(found) == len(operators) and _holds(stencil, Separation(line, found)):
            yield Separation(line, found)


def _middle(stencil: Stencil) -> list[ArrayLike]:
    return [(first + last) // 2 for first, last in stencil.unknowns[0].span]


def _operator(stencil: Stencil, axis: int) -> AxisOperator | None:
    """The operator that an axis would have, as seen on the line through the middle."""
    (first, last), at = stencil.unknowns[0].span[axis], _middle(stencil)
    at[axis], middle = np.arange(first, last + 1), (last - first) // 2
    graphs = [stencil.along(axis, step) for step in (-1, 1, 0)]
    lower, upper, sums = stencil.random_trials[1].values(graphs, at)
    factor = upper[middle]
    if last - first < 2 or not factor or not np.isfinite([lower, upper, sums]).all():
        return None
    row_sums = (sums - sums[middle]) / factor
    return AxisOperator(lower / factor, upper / factor, row_sums, first + middle)


def _holds(stencil: Stencil, separation: Separation) -> bool:
    """Whether a separation gives the coefficients, at the sample and on whole lines through it."""
    for axis, (first, last) in enumerate(stencil.unknowns[0].span):
        indices = list(stencil.sample)
        indices[axis] = np.arange(first, last + 1)
        if not all(_holds_at(stencil, separation, each, indices) for each in stencil.random_trials):
            return False
    trials = stencil.extreme_trials
    return all(_holds_at(stencil, separation, each, stencil.sample) for each in trials)


def _holds_at(
    stencil: Stencil, separation: Separation, trial: Trial, indices: Sequence[NDArray[np.int64]]
) -> bool:
    span, line = stencil.unknowns[0].span, separation.line
    here, on_line = np.ix_(*indices), _middle(stencil)
    on_line[line] = here[line]

    graphs = [stencil.along(line, step) for step in (-1, 1, 0)]
    *actual, actual_sums = trial.values(graphs, here)
    *implied, sums = trial.values(graphs, on_line)
    size = abs(sums)
    for axis, operator in separation.operators.items():
        (factor,) = trial.values([stencil.along(axis, 1)], on_line)
        index = here[axis] - span[axis][0]
        actual += trial.values([stencil.along(axis, -1), stencil.along(axis, 1)], here)
        implied += [factor * operator.lower[index], factor * operator.upper[index]]
        sums = sums + factor * operator.row_sums[index]
        size = size + abs(factor * operator.row_sums[index])
    return all(map(agree, actual, implied)) and agree(actual_sums, sums, size)
