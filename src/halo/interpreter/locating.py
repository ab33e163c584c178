"""Where traced coordinates lie along an axis. All of this is for use inside `in_double`."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..grid.axes import Axis, coordinates_at, is_stretched
from ..jax_support.words import from_words
from .double import unfused


def coordinates_around(line: Axis, on_faces: bool) -> NDArray[np.float64]:
    """Rising coordinates that span the axis: of the faces, or of the centres and two ghosts."""
    indices = np.arange(0 if on_faces else -1, line.cells + 1)
    laps = indices // line.cells if line.periodic else 0
    return coordinates_at(line, on_faces, indices) + laps * (line.extent[1] - line.extent[0])


def locate(line: Axis, on_faces: bool, words: Array) -> list[Array]:
    """The index at or below each coordinate, and how far that lies towards the next."""
    low, coordinate = line.extent[0], confined(line, from_words(words))
    first = 0 if on_faces else -1
    if is_stretched(line):
        table = jnp.asarray(coordinates_around(line, on_faces))
        place = jnp.searchsorted(table[1:-1], coordinate, "right", method="scan_unrolled")
        below, above = place + first, (coordinate - table[place]) / jnp.diff(table)[place]
    else:
        position = unfused((coordinate - low) * (1 / line.spacing)) + first / 2
        floor = jnp.clip(jnp.floor(position), first, line.cells - 1)
        below, above = floor.astype(jnp.int32), position - floor
    if line.periodic:
        below = jnp.where(below < 0, line.cells - 1, below)
    return [below.astype(jnp.int32), above.astype(words.dtype)]


def confined(line: Axis, coordinate: Array) -> Array:
    """Wrapped round a periodic axis, or stopped at the walls of another."""
    low, high = line.extent
    if line.periodic:
        laps = jnp.floor((coordinate - low) * (1 / (high - low)))
        return coordinate - unfused(laps * (high - low))
    # Unlike a clip, this leaves the whole derivative to a point that lies on a wall.
    return jnp.where(coordinate < low, low, jnp.where(coordinate > high, high, coordinate))
