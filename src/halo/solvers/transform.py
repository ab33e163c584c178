"""The direct method for a separable matrix: transform to its modes, solve for each, and go back."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..backends.backend import Backend
from ..jax_support.identity import rounded
from ..parallel.pencils import Pencils, shape_for_pencils
from .lines.lines import Bands, Lines
from .matrix import Matrix, Vector
from .singular import rounding_of
from .solver import Solver
from .spectral.compiled import apply_in_c, radices
from .spectral.modes import Factor, fourier_length, modes_of, waves_of
from .spectral.products import Divide, apply_in_jax
from .system import AxisOperator, Separation
from .tridiagonal import bands_along


class Transform(Solver):
    """Modes take the place of points, so they are split among the blocks as the points are.

    One axis, the line, is left to the last. If it has a fast transform too, its modes are simply
    divided by their eigenvalues. Otherwise each mode of the other axes has a tridiagonal system.
    """

    def __init__(self, matrix: Matrix, backend: Backend) -> None:
        super().__init__(matrix, backend)
        self._span = matrix.system.unknowns[0].span
        self._shape = shape_for_pencils(matrix.blocks, matrix.system.unknowns[0].location)
        self._line, operators = _choose(matrix.system.separations)
        self._modes = {axis: modes_of(operator) for axis, operator in sorted(operators.items())}
        self._across = [axis for axis in self._modes if axis != self._line]

        point = [first for first, _ in self._span]
        for axis, operator in operators.items():
            point[axis] = operator.reference
        arrays = [*bands_along(matrix, self._line), matrix.volumes[0]]
        arrays += [bands_along(matrix, axis).upper for axis in self._across]
        values = self._on_line(arrays, point)
        if self._line in self._modes:
            self._prepare_division(values[:, point[self._line]])
        else:
            self._prepare_lines(values)

    def without_means(self, vector: Vector) -> Vector:
        if not self.matrix.system.floating:
            return vector
        return (vector[0] - self._through_modes(self._means, vector[0]),)

    def solve(self, right: Vector, guess: Vector, adjoint: bool) -> tuple[Vector, None]:
        return (self._through_modes(self._solve, right[0]),), None

    # The set-up.

    def _on_line(self, arrays: Sequence[Array], point: Sequence[int]) -> Array:
        """Each array's values on the whole line through a point, on every block."""
        blocks, storage = self.matrix.blocks, self.matrix.blocks.storage
        location = self.matrix.system.unknowns[0].location
        places, is_here = [], jnp.array(True)
        for axis, index in enumerate(point):
            wanted = np.arange(self._span[axis][1] + 1) if axis == self._line else np.array([index])
            local = wanted - storage.decomposition.offsets[axis][:, None]
            is_owned = (local >= 0) & (local < storage.points(axis, location[axis])[:, None])
            places.append(blocks.look_up(axis, np.where(is_owned, local, 0).astype(np.int32)))
            is_here &= blocks.look_up(axis, is_owned)
        values = [jnp.broadcast_to(each, storage.capacity)[tuple(places)] for each in arrays]
        total = blocks.transport.allreduce(jnp.where(is_here, jnp.stack(values), 0), "sum")
        total = jnp.where(jnp.isfinite(total).all(), total, jnp.nan)
        # XLA would simplify around constants, and what is a constant depends on the split.
        return lax.optimization_barrier(total)

    def _in_block(self, axis: int, values: Array) -> Array:
        """This block's part of values that are given over the span of an axis."""
        storage, first = self.matrix.blocks.storage, self._span[axis][0]
        indices = storage.decomposition.offsets[axis][:, None] + np.arange(self._shape[axis])
        indices = np.clip(indices - first, 0, len(values) - 1).astype(np.int32)
        return values[self.matrix.blocks.profile(axis, indices)]

    def _eigenvalues(self, axis: int) -> Array:
        return lax.optimization_barrier(self._modes[axis].eigenvalues.astype(self.matrix.dtype))

    def _terms(self, factors: Sequence[Array]) -> list[Array]:
        """What each axis across the line adds to the eigenvalue of each mode."""
        return [
            rounded(factor * self._in_block(axis, self._eigenvalues(axis)))
            for axis, factor in zip(self._across, factors, strict=True)
        ]

    def _prepare_division(self, values: Array) -> None:
        _, upper, row_sum, _, *factors = values
        terms = [row_sum, *self._terms(factors)]
        pencils = self._pencils(self._line)
        by_line = pencils.share(functools.reduce(jnp.add, terms))
        size = pencils.share(functools.reduce(jnp.add, map(abs, terms)))
        self._division = Divide(upper * self._eigenvalues(self._line), by_line, rounding_of(size))

    def _prepare_lines(self, values: Array) -> None:
        system, span = self.matrix.system, self._span[self._line]
        lower, upper, sums, volumes, *factors = (
            self._in_block(self._line, each[span[0] :]) for each in values
        )
        shift = functools.reduce(jnp.add, self._terms(factors), jnp.zeros_like(sums))

        def lines(shape: tuple[int, ...], shift: Array) -> Lines:
            return Lines(
                Pencils(self.matrix.blocks, self.backend, self._line, shape),
                span,
                Bands(lower, upper, sums),
                volumes,
                may_float=bool(system.floating),
                is_self_adjoint=True,
                shift=shift,
            )

        # Free constants are slow to deal with, and as a rule only the first mode has one.
        first_shape = tuple(1 if axis in self._across else n for axis, n in enumerate(self._shape))
        self._first, self._first_lines = tuple(map(slice, first_shape)), None
        if system.floating and self._across:
            self._first_lines = lines(first_shape, shift[self._first])
            shift = shift.at[self._first].set(1 + 2 * abs(sums))
        self._lines = lines(self._shape, shift)

    # The solve.

    def _through_modes(self, on_line: Callable[[Array], Array], array: Array) -> Array:
        capacity, array = array.shape, _resized(array, self._shape)
        for axis in reversed(self._across):
            array = self._along(axis, self._modes[axis].forward, array)
        array = on_line(array)
        for axis in self._across:
            array = self._along(axis, self._modes[axis].backward, array)
        return jnp.where(self.matrix.active[0], _resized(array, capacity), 0)

    def _solve(self, array: Array) -> Array:
        if self._line in self._modes:
            return self._divided(self._division, array)
        return self._on_lines(Lines.solve, array)

    def _means(self, array: Array) -> Array:
        if self._line not in self._modes:
            return self._on_lines(Lines.means, array)
        # The free modes are divided by 1, and all others by infinity.
        by_mode, _, rounding = self._division
        by_mode, by_line = (
            jnp.where(each == 0, 0.5, jnp.full_like(each, jnp.inf)) for each in (by_mode, rounding)
        )
        return self._divided(Divide(by_mode, by_line, jnp.zeros_like(rounding)), array)

    def _divided(self, division: Divide, array: Array) -> Array:
        modes = self._modes[self._line]
        return self._along(self._line, [*modes.forward, division, *modes.backward], array)

    def _on_lines(self, method: Callable[[Lines, Array], Array], array: Array) -> Array:
        if self._first_lines is None:
            return method(self._lines, array)
        first = method(self._first_lines, array[self._first])
        return lax.dynamic_update_slice(method(self._lines, array), first, (0,) * array.ndim)

    def _along(self, axis: int, factors: Sequence[Factor], array: Array) -> Array:
        apply = apply_in_c if self.backend.name == "native" else apply_in_jax
        return apply(factors, self._pencils(axis), self._span[axis], array)

    def _pencils(self, axis: int) -> Pencils:
        return Pencils(self.matrix.blocks, self.backend, axis, self._shape)


def _resized(array: Array, shape: Sequence[int]) -> Array:
    """The array cut off, or filled up with zeros, at the high end of each axis."""
    changes = [(0, new - old, 0) for new, old in zip(shape, array.shape, strict=True)]
    return lax.pad(array, np.zeros((), array.dtype), changes)


def _choose(separations: Sequence[Separation]) -> tuple[int, Mapping[int, AxisOperator]]:
    """The line, and the operators of the axes to transform. The split has no say in this."""
    if len(separations) == 1:
        return separations[0]
    # No factor can vary along two different lines, so here every axis has a known operator.
    operators = {axis: each for _, known in separations for axis, each in known.items()}
    line = max(sorted(each.line for each in separations), key=lambda a: _slowness(operators[a]))
    if _slowness(operators[line]):
        del operators[line]
    return line, operators


def _slowness(operator: AxisOperator) -> int:
    """Zero for a fast transform, 1 if its length has a large prime factor, and more if dense."""
    waves = waves_of(operator)
    if waves is None:
        return 1 + len(operator.upper)
    return 0 if radices(fourier_length(waves)) else 1
