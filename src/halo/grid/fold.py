"""The north fold of a tripolar grid, which joins the two halves of x along the high side of y.

    ghosts   | d | c | b | a |
    fold     +---+---+---+---+
    cells    | a | b | c | d |

Points on the fold itself are stored twice, and there the eastern half copies the western.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .grid import Grid, Location


class FoldAxes(NamedTuple):
    """The positions of x and y among the grid's axes."""

    x: int
    y: int


def fold_axes(grid: Grid) -> FoldAxes | None:
    """None if the grid has no fold."""
    if "y" in grid and grid["y"].fold:
        return FoldAxes(grid.names.index("x"), grid.names.index("y"))
    return None


def stored_axes(grid: Grid, axes: Iterable[int]) -> frozenset[int]:
    """The axes that data along these needs. Beyond a fold, a column has the values of another."""
    fold, axes = fold_axes(grid), frozenset(axes)
    return axes | {fold.y} if fold and fold.x in axes else axes


def fold_sign(grid: Grid, location: Location, scalar: bool = False) -> int:
    """-1 for a vector's component at u or v, since both axes turn round across the fold."""
    fold = fold_axes(grid)
    is_component = fold and sum(location) == 1 and (location[fold.x] or location[fold.y])
    return -1 if is_component and not scalar else 1


def opposite_column(grid: Grid, on_faces: bool, indices: Any) -> Any:
    """The indices along x of the points across the fold."""
    return (-indices - (0 if on_faces else 1)) % grid["x"].cells


def opposite_row(grid: Grid, on_faces: bool, indices: Any) -> Any:
    """The indices along y of the points across the fold."""
    return 2 * grid["y"].cells - (0 if on_faces else 1) - indices


def is_eastern(grid: Grid, on_faces: bool, indices: Any) -> Any:
    """Whether the points of the fold at these indices along x copy their opposites."""
    return opposite_column(grid, on_faces, indices) < indices % grid["x"].cells


class Originals(NamedTuple):
    indices: list[NDArray[np.int64]]
    is_copy: NDArray[np.bool_]
    """Which points take their values, with the fold's sign, from across it."""


def originals(
    grid: Grid, location: Location, indices: Sequence[ArrayLike], xp: Any = np
) -> Originals:
    """The points whose values these have. `indices` holds, by axis, arrays that broadcast.

    For traced indices, `xp` is jax.numpy.
    """
    found = [xp.asarray(along) for along in indices]
    if not (fold := fold_axes(grid)):
        return Originals(found, np.zeros((), bool))
    i, j = found[fold.x], found[fold.y]
    row = opposite_row(grid, location[fold.y], j)
    is_copy = (row < j) | ((row == j) & is_eastern(grid, location[fold.x], i))
    found[fold.x] = xp.where(is_copy, opposite_column(grid, location[fold.x], i), i)
    found[fold.y] = xp.minimum(row, j)
    return Originals(found, is_copy)
