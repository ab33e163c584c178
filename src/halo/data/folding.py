"""Reads an input on a grid with a north fold, beyond which lie the values from across it."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..files.indexing import Indices
from ..grid.fold import fold_axes, fold_sign, opposite_column, opposite_row, originals
from ..grid.grid import Grid, Location
from .matching import Matched

_ROUND_OFF = 1e-5  # relative, with room for data in float32


class FoldRow(enum.Enum):
    """How a value on the fold compares with the one stored for the same point in the other half."""

    EQUAL = enum.auto()
    UNEQUAL = enum.auto()


def crosses_fold(grid: Grid, matched: Matched) -> bool:
    """Whether this is an input along x or y of a folded grid. Initial values cross as fields."""
    fold = fold_axes(grid)
    is_input = matched.path[0] == "inputs"
    return bool(fold and is_input and set(fold) & set(matched.dimensions.axes))


def read_folded(
    grid: Grid, matched: Matched, along: Sequence[Indices], records: slice, dtype: Any
) -> NDArray[Any]:
    """As `Matched.read`, but the indices along y may lie beyond either end.

    The result spans y even if the input lacks it, since rows beyond the fold hold other columns.
    """
    fold, location = fold_axes(grid), _location(matched)
    assert fold
    rows = along[fold.y]
    sources = np.maximum(0, np.minimum(rows, opposite_row(grid, location[fold.y], rows)))
    own = _with(along, fold.y, sources)
    values = matched.read(own, records, dtype)
    if fold.x not in matched.dimensions.axes:
        return values

    # Only the rows that hold copies are read from the opposite columns.
    is_copy = originals(grid, location, np.ix_(*along)).is_copy
    y = fold.y - len(grid)  # counted from the end, since time may come first
    first = len(rows) - int(np.moveaxis(is_copy, y, 0).reshape(len(rows), -1).any(1).sum())
    if fold.y not in matched.dimensions.axes:
        values = values.repeat(len(rows), y)
    if first < len(rows):
        columns = opposite_column(grid, location[fold.x], along[fold.x])
        opposite = _with(_with(along, fold.y, sources[first:]), fold.x, columns)
        copies = sign_across_fold(grid, matched) * matched.read(opposite, records, dtype)
        top: tuple[Any, ...] = (..., slice(first, None), *[slice(None)] * (-y - 1))
        values[top] = np.where(is_copy[top], copies, values[top])
    return values


def fold_row_of(
    grid: Grid, matched: Matched, along: Sequence[Indices], records: slice
) -> set[FoldRow]:
    """What the given columns of a vector's v hold on the fold, leaving out zeros and gaps."""
    fold = fold_axes(grid)
    assert fold
    last = grid["y"].cells
    if (
        sign_across_fold(grid, matched) > 0
        or not _location(matched)[fold.y]
        or last not in along[fold.y]
    ):
        return set()

    def read(row: int, columns: Indices) -> NDArray[Any]:
        indices = _with(_with(along, fold.y, np.array([row])), fold.x, columns)
        return matched.read(indices, records, np.float64)

    own, below = read(last, along[fold.x]), read(last - 1, along[fold.x])
    opposite = read(last, opposite_column(grid, False, along[fold.x]))
    counts = (abs(own) > _ROUND_OFF * abs(np.nan_to_num(below))) & ~np.isnan(opposite)
    are_equal = np.isclose(own, opposite, _ROUND_OFF, 0)[counts]
    return {FoldRow.EQUAL if each else FoldRow.UNEQUAL for each in np.unique(are_equal)}


def sign_across_fold(grid: Grid, matched: Matched) -> int:
    """An input that the geometry reads is a scalar, and so is one that lacks x or y."""
    has_both = set(fold_axes(grid) or ()) <= set(matched.dimensions.axes)
    is_scalar = matched.is_scalar or matched.path[-1] in grid._inputs or not has_both
    return fold_sign(grid, _location(matched), is_scalar)


def _location(matched: Matched) -> Location:
    """Along an axis that it lacks, an input is folded as centres are."""
    return tuple(map(bool, matched.dimensions.place))


def _with(along: Sequence[Indices], axis: int, indices: Indices) -> list[Indices]:
    return [*along[:axis], indices, *along[axis + 1 :]]
