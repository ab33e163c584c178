"""Drops from a system the axes that its unknowns lack, so that a method sees a whole grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar, cast

import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

from ..grid.axes import Axis
from ..grid.grid import Grid
from ..kernel.squeezing import kept_axes
from ..parallel.blocks import Blocks
from ..parallel.copies import AmongCopies
from ..parallel.decomposition import Decomposition
from ..parallel.storage import Storage
from ..parallel.transport import Transport
from .matrix import Matrix
from .system import Coupling, Separation, System

T = TypeVar("T")


def squeezed_matrix(matrix: Matrix, axes: frozenset[int]) -> Matrix:
    """The same matrix on a grid of the `kept_axes`. Its unknowns have just these `axes`."""
    kept, storage = kept_axes(axes), matrix.blocks.storage
    absent = frozenset(range(len(storage.grid))) - axes
    system = _squeezed_system(matrix.system, axes)
    counts = tuple(storage.decomposition.counts[axis] for axis in sorted(axes)) or (1,)
    wall_face = tuple(storage.wall_face[axis] for axis in sorted(axes)) or (False,)
    smaller = Storage(Decomposition(system.grid, counts), _picked(storage.padding, kept), wall_face)
    transport = matrix.blocks.transport
    if smaller.decomposition.size < storage.decomposition.size:
        transport = cast(Transport, AmongCopies(matrix.blocks, absent))

    def squeezed(array: Array) -> Array:
        return array.reshape(_picked(array.shape, kept))

    values = map(squeezed, matrix.coefficients.values())
    return Matrix(
        system,
        Blocks(smaller, transport),
        dict(zip(system.couplings, values, strict=True)),
        tuple(map(squeezed, matrix.active)),
        tuple(map(squeezed, matrix.volumes)),
    )


def _squeezed_system(system: System, axes: frozenset[int]) -> System:
    kept, whole = kept_axes(axes), system.grid
    lines = {whole.names[axis]: whole.axes[axis] for axis in sorted(axes)}

    def with_every_axis(along_kept: Sequence[T], elsewhere: T) -> tuple[T, ...]:
        given = dict(zip(kept, along_kept, strict=True))
        return tuple(given.get(axis, elsewhere) for axis in range(len(whole)))

    def expected(coupling: Coupling, indices: Sequence[ArrayLike]) -> NDArray[np.float64]:
        coupling = coupling._replace(offset=with_every_axis(coupling.offset, 0))
        return system.expected(coupling, with_every_axis(indices, 0))

    return replace(
        system,
        grid=Grid(**(lines or {whole.names[0]: Axis(1, (0, 1))})),
        unknowns=tuple(
            each._replace(location=_picked(each.location, kept), span=_picked(each.span, kept))
            for each in system.unknowns
        ),
        couplings=tuple(c._replace(offset=_picked(c.offset, kept)) for c in system.couplings),
        expected=expected,
        separations=tuple(
            Separation(kept.index(line), {kept.index(a): each for a, each in operators.items()})
            for line, operators in system.separations
        ),
    )


def _picked(along_each: Sequence[T], kept: Sequence[int]) -> tuple[T, ...]:
    return tuple(along_each[axis] for axis in kept)
