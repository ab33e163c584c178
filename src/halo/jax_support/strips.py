"""Reads and writes thin strips of large arrays at the cost of the strips, in reverse mode too."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from .fusion import as_operand
from .linear import linear_map

Arrays = dict[str, Array]

_FEW_STRIPS = 16  # beyond this, a kernel for each would take XLA too long to compile


class Window(NamedTuple):
    """Where a strip lies in the array of some name."""

    array: str
    corner: tuple[Any, ...]
    shape: tuple[int, ...]


def read_window(arrays: Mapping[str, Array], window: Window) -> Array:
    """The strip in a window, whose corner may be traced."""
    array, corner, shape = arrays[window.array], window.corner, window.shape
    if any(isinstance(index, Array) for index in corner):
        return lax.dynamic_slice(array, _indices(corner), shape, allow_negative_indices=False)
    return lax.slice(array, corner, [at + n for at, n in zip(corner, shape, strict=True)])


def write_in_place(
    arrays: Mapping[str, Array], windows: Sequence[Window], strips: Sequence[Array]
) -> tuple[Arrays, list[Array]]:
    """Write strips of one dtype into their windows, whose corners may be traced.

    XLA copies a whole array if it fuses a read of it into a write. Passing all strips through one
    flat buffer makes every write depend on every read, and leaves nothing to fuse. Strips beyond
    the last window only pass through that buffer, and are returned with the arrays.
    """
    if len(strips) == 1:  # a buffer with one reader is fused away, so write one point again
        windows, strips = [*windows, *windows], [*strips, strips[0][(slice(1),) * strips[0].ndim]]
    written = {window.array: arrays[window.array] for window in windows}
    flat, written = lax.optimization_barrier((pack(strips), written))
    strips = unpack(flat, strips)
    for window, strip in zip(windows, strips, strict=False):
        written[window.array] = _updated(written[window.array], window, strip)
    return {**arrays, **written}, strips[len(windows) :]


def read_strips(
    arrays: Mapping[str, Array], windows: Sequence[Window]
) -> tuple[Arrays, list[Array]]:
    """The arrays, which are to be used from here on, and the strips in some fixed windows.

    JAX would transpose each read to a whole array of zeros. This adds the strips in place.
    """
    names = _names(windows)

    def read(_: Sequence[Array], whole: Sequence[Array]) -> list[Array]:
        named, _ = _split(names, whole)
        return [*whole, *(read_window(named, window) for window in windows)]

    def add(_: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        named, strips = _split(names, given)
        for window, strip in zip(windows, strips, strict=True):
            total = read_window(named, window) + strip
            named[window.array] = _updated(named[window.array], window, total)
        return list(named.values())

    whole = [arrays[name] for name in names]
    like = [jax.ShapeDtypeStruct(each.shape, arrays[each.array].dtype) for each in windows]
    named, strips = _split(names, linear_map(read, add, [], whole, [*whole, *like]))
    return {**arrays, **named}, strips


def write_strips(
    arrays: Mapping[str, Array], windows: Sequence[Window], strips: Sequence[Array]
) -> Arrays:
    """As `write_in_place`, with a transpose that works in place too.

    The windows must be fixed, and must not overlap.
    """
    names = _names(windows)

    def write(_: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        named, strips = _split(names, given)
        return list(write_in_place(named, windows, strips)[0].values())

    def clear(_: Sequence[Array], whole: Sequence[Array]) -> list[Array]:
        named, _ = _split(names, whole)
        old = [read_window(named, window) for window in windows]
        named, old = write_in_place(named, windows, [*map(jnp.zeros_like, old), *old])
        return [*named.values(), *old]

    whole = [arrays[name] for name in names]
    return {**arrays, **_split(names, linear_map(write, clear, [], [*whole, *strips], whole))[0]}


def pack(strips: Sequence[Array]) -> Array:
    return jnp.concatenate([strip.ravel() for strip in strips])


def unpack(flat: Array, like: Sequence[Array]) -> list[Array]:
    strips, start = [], 0
    for each in like:
        size = math.prod(each.shape)
        at = as_operand(start, jnp.int32) if len(like) > _FEW_STRIPS else start
        strips.append(read_window({"": flat}, Window("", (at,), (size,))).reshape(each.shape))
        start += size
    return strips


def _names(windows: Sequence[Window]) -> list[str]:
    return list(dict.fromkeys(window.array for window in windows))


def _split(names: Sequence[str], given: Sequence[Array]) -> tuple[Arrays, list[Array]]:
    """The first of a list of arrays under these names, and the rest."""
    return dict(zip(names, given, strict=False)), list(given[len(names) :])


def _updated(array: Array, window: Window, strip: Array) -> Array:
    corner = _indices(window.corner)
    return lax.dynamic_update_slice(array, strip, corner, allow_negative_indices=False)


def _indices(corner: Sequence[Any]) -> list[Any]:
    """The indices in one dtype, which is that of a traced one if there is any."""
    dtype = next((index.dtype for index in corner if isinstance(index, Array)), jnp.int32.dtype)
    return [index if isinstance(index, Array) else dtype.type(index) for index in corner]
