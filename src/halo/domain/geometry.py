"""A grid's coordinates and metrics, as one block of a domain sees them."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import DTypeLike

from ..errors import InputError, under
from ..grid.axes import coordinates_at
from ..grid.fold import fold_axes, opposite_column, opposite_row
from ..grid.geometry import expressions_in
from ..grid.grid import Grid, Location
from ..grid.metrics import Metric
from ..grid.scales import require_valid_scales
from ..parallel.blocks import Blocks
from ..syntax.pointwise import names_in


def require_measurable(grid: Grid) -> None:
    """Refuse a geometry that reads data which the grid lacks, or that gives a cell no size."""
    for path, text in expressions_in(grid.geometry).items():
        with under("geometry", *path):
            if missing := [n for n in names_in(text) if n not in grid and n not in grid._inputs]:
                raise InputError(
                    f"this reads '{missing[0]}', and a domain has no inputs",
                    "Write it in the coordinates, or pass the `grid` of a model with that input.",
                )
    require_valid_scales(grid)


def block_coordinates(blocks: Blocks, location: Location, dtype: DTypeLike) -> list[Array]:
    """The coordinates along each axis. Beyond a fold, those of the point that lies there."""
    grid = blocks.storage.grid
    found = [blocks.coordinates(axis, on_faces, dtype) for axis, on_faces in enumerate(location)]
    if fold := fold_axes(grid):
        columns, rows = (blocks.storage.global_indices(axis) for axis in fold)
        opposite = {
            fold.x: opposite_column(grid, location[fold.x], columns),
            fold.y: opposite_row(grid, location[fold.y], rows),
        }
        is_beyond = blocks.profile(fold.y, opposite[fold.y] < rows)
        for axis, indices in opposite.items():
            table = coordinates_at(grid.axes[axis], location[axis], indices).astype(dtype)
            found[axis] = jnp.where(is_beyond, blocks.profile(axis, table), found[axis])
    return found


def block_metric(blocks: Blocks, metric: Metric, dtype: DTypeLike) -> Array:
    """A metric at each point that the block stores, shaped to broadcast against it."""
    stored = {axis: blocks.storage.global_indices(axis) for axis in metric.axes}
    every = [
        np.arange(stored[axis].min(), stored[axis].max() + 1) if axis in stored else [0]
        for axis in range(len(blocks.storage.grid))
    ]
    whole = metric.at(dict(enumerate(np.ix_(*every))))
    values = jnp.asarray(np.broadcast_to(whole, [len(along) for along in every]).astype(dtype))
    for axis, indices in stored.items():
        values = jnp.take(values, blocks.look_up(axis, indices - indices.min()), axis, mode="clip")
    return values
