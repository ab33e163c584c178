"""Interpolates an array at traced positions. Each point is one block's, which reads its ghosts."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..backends.native.library import c_source, call_c, real_typedef
from ..grid.axes import Axis, is_stretched, smallest_spacing
from ..grid.grid import Place
from ..jax_support.double import in_double
from ..jax_support.identity import rounded
from ..parallel.blocks import Blocks
from .graphs import Graphs
from .locating import coordinates_around, locate

Lines = tuple[tuple[Axis, bool], ...]
"""Each axis of an array, and whether the array is on its faces."""


def interpolated(
    graphs: Graphs, array: Array, place: Place, positions: Mapping[int, Array], hands_on: bool
) -> list[Array]:
    """The values, and then the array again if it `hands_on`.

    `positions` has the words of a coordinate for each of the array's axes, in their order.
    """
    blocks, grid = graphs.blocks, graphs.blocks.storage.grid
    lines = tuple((grid.axes[axis], bool(place[axis])) for axis in positions)
    shares = jnp.stack([_share(blocks, axis, array.shape) for axis in positions])
    function = _in_c if graphs.backend.name == "native" and array.size < 2**31 else _in_jax
    values, *others = function(lines, hands_on, array, shares, list(positions.values()))
    if blocks.storage.decomposition.size > 1:
        for axis in set(range(len(grid))) - set(positions):  # only the array's first copy counts
            values = jnp.where(blocks.position(axis) == 0, values, 0)
        values = blocks.transport.allreduce(values, "sum")  # all but one of its terms are zero
    return [values, *others]


def _share(blocks: Blocks, axis: int, shape: Sequence[int]) -> Array:
    """The stride, the first stored index, and the range of lower neighbours that a block owns."""
    split = blocks.storage.decomposition
    first, ends = split.offsets[axis], split.offsets[axis] + split.sizes[axis]
    strides = np.full_like(first, math.prod(shape[axis + 1 :]))
    rows = [strides, first - blocks.storage.start[axis], np.where(first == 0, -1, first), ends]
    return jnp.asarray(blocks.look_up(axis, np.stack(rows, 1).astype(np.int32)))


def _in_jax(
    lines: Lines, hands_on: bool, array: Array, shares: Array, positions: Sequence[Array]
) -> list[Array]:
    located = [
        in_double(functools.partial(locate, *line), words)
        for line, words in zip(lines, positions, strict=True)
    ]
    is_owned, stored = jnp.bool_(True), []
    for (below, _), (_, stored_from, owned_from, owned_to) in zip(located, shares, strict=True):
        is_owned &= (owned_from <= below) & (below < owned_to)
        stored.append(below - stored_from)
    own_axes = array.squeeze([n for n, length in enumerate(array.shape) if length == 1])

    def blended(corner: tuple[int, ...]) -> Array:
        if len(corner) == len(lines):
            at = (jnp.where(is_owned, n + step, 0) for n, step in zip(stored, corner, strict=True))
            return jnp.where(is_owned, own_axes.at[tuple(at)].get(mode="promise_in_bounds"), 0)
        low, high = blended((*corner, 0)), blended((*corner, 1))
        return low + rounded((high - low) * located[len(corner)][1])

    values = jnp.where(is_owned, blended(()), 0)
    return [values, array] if hands_on else [values]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _in_c(
    lines: Lines, hands_on: bool, array: Array, shares: Array, positions: Sequence[Array]
) -> list[Array]:
    arguments: list[Any] = [array, _described(lines), shares, *positions]
    results, in_place = [jax.ShapeDtypeStruct(positions[0].shape[1:], array.dtype)], {}
    if hands_on:
        results, in_place = [*results, jax.ShapeDtypeStruct(array.shape, array.dtype)], {0: 1}
    source = _source(array.dtype == np.float32, len(lines))
    return list(call_c(source, "interpolate", arguments, results, in_place))


@_in_c.defjvp
def _tangent(lines: Lines, hands_on: bool, arguments: Any, changes: Any) -> Any:
    return jax.jvp(functools.partial(_in_jax, lines, hands_on), arguments, changes)


def _described(lines: Lines) -> NDArray[np.uint32]:
    """The bits of a `Line` for each axis, and then of the stretched axes' coordinates."""
    numbers, tables = list[float](), list[float]()
    for line, on_faces in lines:
        (low, high), first = line.extent, 0 if on_faces else -1
        numbers += [low, high, 1 / (high - low), 1 / smallest_spacing(line), line.cells, first]
        numbers += [line.periodic, len(tables) if is_stretched(line) else -1]
        if is_stretched(line):
            tables += coordinates_around(line, on_faces).tolist()
    return np.array(numbers + tables, np.float64).view(np.uint32)


@functools.cache
def _source(is_single: bool, axes: int) -> str:
    words = 2 if is_single else 1
    definitions = real_typedef(is_single) + f"#define WORDS {words}\n#define AXES {axes}\n"
    return definitions + c_source(__package__, "interpolation.c")
