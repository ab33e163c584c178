"""Solves tridiagonal lines in C, within the arrays that a block stores, so that none is copied."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from ...backends.native.library import c_source, whole_source
from ...backends.native.primitive import call_in_place, register
from ..singular import LEAST_SHARE
from .lines import Bands
from .sweeps import TILE, sweeps_source


@dataclass(frozen=True)
class StoredLines:
    """The lines along one axis, which the block holds whole. None may have a free constant."""

    axis: int
    rows: range
    """Where the unknowns lie along the axis."""
    is_periodic: bool
    bands: Bands
    mask: Array
    is_solved: Array
    """For each line, whether the block owns it and no wall pins it."""

    def solve(
        self, field: Array, right: Array, others: Sequence[Array], form: Callable[..., Array]
    ) -> Array:
        """The field, with the solution where there is an equation.

        `form(field, right, *others)` computes the same in a way that has derivatives.
        """
        if is_own := right is field:  # XLA would copy an array that a call both reads and updates
            right = jnp.zeros((), field.dtype)
        given = [field, right, *self.bands, self.mask, self.is_solved.astype(field.dtype)]
        arrays = [self._in_step_with(field, each) for each in given]
        dims = [[math.prod(each.shape[part]) for part in self._parts] for each in arrays]
        settings = [np.array(each, np.int32) for each in (dims, self.rows, self.is_periodic)]
        scratch = 4 * (len(self.rows) + 1) * TILE * 8 // field.itemsize

        def differentiable_form(*arguments: Array) -> list[Array]:
            field, right = arguments[:2]
            return [
                form(field, field if is_own else right, *arguments[len(given) + len(settings) :])
            ]

        arguments = [*arrays, *map(jnp.asarray, settings), *others]
        target = _target(field.dtype.name)
        (solved,) = call_in_place(
            target, arguments, [field.shape], scratch, differentiable_form, takes_batches=False
        )
        return solved

    @property
    def _parts(self) -> tuple[slice, slice, slice]:
        """The dimensions before the axis, the axis, and those after it."""
        return slice(self.axis), slice(self.axis, self.axis + 1), slice(self.axis + 1, None)

    def _in_step_with(self, field: Array, array: Array) -> Array:
        """An array that has all of the field's dimensions or none, within each of the parts."""
        shape: list[int] = []
        for part in self._parts:
            shape += (field if math.prod(array.shape[part]) > 1 else array).shape[part]
        return jnp.broadcast_to(array, shape)


@functools.cache
def _target(dtype: str) -> str:
    own = f"#define LEAST_SHARE {LEAST_SHARE[dtype]}\n" + c_source(__package__, "stored.c")
    return register(whole_source(sweeps_source(dtype == "float32") + own))
