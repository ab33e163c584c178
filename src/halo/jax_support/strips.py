"""Reads and writes thin strips of large arrays at the cost of the strips, in reverse mode too.

XLA copies a whole array if it fuses a read of it into a write. Passing all strips through one flat
buffer makes every write depend on every read, and leaves nothing to fuse.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from .linear import linear_map

Arrays = dict[str, Array]


class Window(NamedTuple):
    array: str
    corner: tuple[Any, ...]
    """Its indices may be traced."""
    shape: tuple[int, ...]


def read_strips(
    arrays: Mapping[str, Array], windows: Sequence[Window]
) -> tuple[Arrays, list[Array]]:
    """The strips, after the arrays themselves, which are to be used from here on."""
    layout = _Layout(windows)

    def read(indices: Sequence[Array], whole: Sequence[Array]) -> list[Array]:
        return [*whole, *layout.read(indices, whole)]

    def add(indices: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        whole, strips = layout.split(given)
        for (n, corner, shape), strip in zip(layout.at(indices), strips, strict=True):
            whole[n] = _write(whole[n], corner, _read(whole[n], corner, shape) + strip)
        return whole

    whole = [arrays[name] for name in layout.names]
    like = [jax.ShapeDtypeStruct(each.shape, arrays[each.array].dtype) for each in windows]
    whole, strips = layout.split(linear_map(read, add, layout.indices, whole, [*whole, *like]))
    return {**arrays, **dict(zip(layout.names, whole, strict=True))}, strips


def write_strips(
    arrays: Mapping[str, Array], windows: Sequence[Window], strips: Sequence[Array]
) -> Arrays:
    """The windows must not overlap, and the arrays must have one dtype."""
    layout = _Layout(windows)

    def write(indices: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        return layout.write(indices, *layout.split(given))[0]

    def clear(indices: Sequence[Array], whole: Sequence[Array]) -> list[Array]:
        old = layout.read(indices, whole)
        whole, old = layout.write(indices, whole, [*map(jnp.zeros_like, old), *old])
        return [*whole, *old]

    whole = [arrays[name] for name in layout.names]
    whole = linear_map(write, clear, layout.indices, [*whole, *strips], whole)
    return {**arrays, **dict(zip(layout.names, whole, strict=True))}


class _Layout:
    """Windows without their traced indices, which a primitive must take as operands."""

    def __init__(self, windows: Sequence[Window]) -> None:
        self.names = list(dict.fromkeys(each.array for each in windows))
        self.indices = [i for each in windows for i in each.corner if isinstance(i, Array)]
        self._windows = [
            (self.names.index(name), [None if isinstance(i, Array) else int(i) for i in at], shape)
            for name, at, shape in windows
        ]

    def at(self, indices: Sequence[Array]) -> list[tuple[int, list[Any], tuple[int, ...]]]:
        traced = iter(indices)
        return [
            (n, [next(traced) if i is None else i for i in corner], shape)
            for n, corner, shape in self._windows
        ]

    def split(self, given: Sequence[Array]) -> tuple[list[Array], list[Array]]:
        return list(given[: len(self.names)]), list(given[len(self.names) :])

    def read(self, indices: Sequence[Array], whole: Sequence[Array]) -> list[Array]:
        return [_read(whole[n], corner, shape) for n, corner, shape in self.at(indices)]

    def write(
        self, indices: Sequence[Array], whole: Sequence[Array], strips: Sequence[Array]
    ) -> tuple[list[Array], list[Array]]:
        """Strips beyond the last window only pass through the buffer, and are returned."""
        flat, held = lax.optimization_barrier((pack(strips), list(whole)))
        strips = unpack(flat, strips)
        for (n, corner, _), strip in zip(self.at(indices), strips, strict=False):
            held[n] = _write(held[n], corner, strip)
        return held, strips[len(self._windows) :]


def _read(array: Array, corner: Sequence[Any], shape: Sequence[int]) -> Array:
    if all(isinstance(index, int) for index in corner):
        return lax.slice(array, corner, [a + n for a, n in zip(corner, shape, strict=True)])
    return lax.dynamic_slice(array, _alike(corner), shape, allow_negative_indices=False)


def _write(array: Array, corner: Sequence[Any], strip: Array) -> Array:
    return lax.dynamic_update_slice(array, strip, _alike(corner), allow_negative_indices=False)


def _alike(corner: Sequence[Any]) -> list[Array]:
    return [jnp.asarray(index, jnp.int32) for index in corner]


def pack(strips: Sequence[Array]) -> Array:
    return jnp.concatenate([strip.ravel() for strip in strips])


def unpack(flat: Array, like: Sequence[Array]) -> list[Array]:
    strips, start = [], 0
    for each in like:
        size = math.prod(each.shape)
        strips.append(lax.slice(flat, (start,), (start + size,)).reshape(each.shape))
        start += size
    return strips
