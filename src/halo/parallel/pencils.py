"""Makes the lines along one axis whole, by sharing them out among the blocks along that axis.

Each block cuts its lines into one share for each block, and swaps the shares that are not its own.
With two blocks, whose points are 0 1 2 and 3 4, and with the lines a and b:

    block 0    a0 b0 a1 b1 a2 b2    becomes    a0 a3 a1 a4 a2 --
    block 1    a3 b3 a4 b4 -- --               b0 b3 b1 b4 b2 --

The share that stays is never copied. In return the points are out of order, and `rows` finds them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.typing import NDArray

from ..backends.backend import Backend
from ..backends.native.library import c_source, call_c
from ..grid.grid import Location
from .blocks import Blocks


class Layout(NamedTuple):
    """Where whole lines lie in the memory of an array, in elements."""

    counts: tuple[int, int]
    """The lines form a table of this shape."""
    steps: tuple[int, int]
    """From the start of one line to that of the next, along each dimension of the table."""
    offsets: NDArray[np.int64]
    """From the start of a line to each of its points."""


@dataclass(frozen=True)
class Pencils:
    """Where the lines do not share out evenly, the last ones are repeated."""

    blocks: Blocks
    backend: Backend
    axis: int
    shape: tuple[int, ...]
    """Of a block's array, which has no ghosts."""

    @property
    def length(self) -> int:
        """Of a whole line, with the slack of every block."""
        return self.shape[self.axis] * self._count

    # Whole lines as the middle dimension of an array of three. The other two count the lines.

    @property
    def lines(self) -> tuple[int, int]:
        """The lengths of the first and the last dimension."""
        return math.prod(self._share[: self.axis]), math.prod(self._share[self.axis + 1 :])

    def rows(self, first: int, last: int) -> NDArray[np.int32]:
        """Where along a whole line the points lie whose global indices are `first` to `last`."""
        offsets = self.blocks.storage.decomposition.offsets[self.axis]
        indices = np.arange(first, last + 1)
        owners = np.searchsorted(offsets, indices, side="right") - 1
        return ((indices - offsets[owners]) * self._count + owners).astype(np.int32)

    def gather(self, array: Array) -> Array:
        """This block's whole lines. Where the array has length 1, so may the result."""
        if array.shape[self.axis] < self.shape[self.axis]:
            return self.share(array)
        if self._count == 1:
            return self._in_three_dimensions(array)
        if array.size == self.shape[self.axis]:
            copies = jnp.broadcast_to(array.reshape(-1, 1), (array.size, self._count))
            return self._swap(copies, 1).reshape(1, -1, 1)
        shares = self.swap_in(array).reshape(np.insert(self._share, self._cut, self._count))
        lines = jnp.moveaxis(shares, self._cut, self.axis + 1)
        return lines.reshape(self.lines[0], self.length, self.lines[1])

    def share(self, array: Array) -> Array:
        """As `gather`, for one value on each line that all the blocks along the axis know."""
        if self._count > 1 and array.size > 1:
            width = self._share[self._cut]
            start = self.blocks.position(self.axis) * width
            array = lax.dynamic_slice_in_dim(self._filled(array, 1), start, width, self._cut)
        return self._in_three_dimensions(array)

    def scatter(self, lines: Array) -> Array:
        """The block's array again, from whole lines."""
        if self._count == 1:
            return lines.reshape(self.shape)
        shares = lines.reshape(np.insert(self._share, self.axis + 1, self._count))
        shares = jnp.moveaxis(shares, self.axis + 1, self._cut)
        return self.swap_out(shares.reshape(self._even))

    # Whole lines where the swaps leave them. This spares the copies that XLA makes of an array
    # that is reshaped and then changed in place.

    def swap_in(self, array: Array) -> Array:
        """An array that holds this block's whole lines, as `layout` says."""
        if self._count == 1:
            return array
        return self._swap(self._filled(array, self.shape[self.axis]), self._cut)

    def swap_out(self, array: Array) -> Array:
        """Undoes `swap_in`."""
        if self._count == 1:
            return array
        array = lax.slice(self._swap(array, self._cut), [0] * array.ndim, self._dimensions)
        return array.reshape(self.shape)

    def layout(self, first: int, last: int) -> Layout:
        """For the points of `rows`. The lines are in the same order as those of `gather`."""
        strides = [math.prod(self._even[axis + 1 :]) for axis in range(len(self._even))]
        points, owners = np.divmod(self.rows(first, last).astype(np.int64), self._count)
        offsets = points * strides[self.axis] + owners * self._share[self._cut] * strides[self._cut]
        others = [(self._share[n], strides[n]) for n in self._others if self._share[n] > 1]
        (outer, outer_step), (inner, inner_step) = [(1, 0), (1, 0), *others][-2:]
        if outer_step == inner * inner_step:
            outer, inner = 1, outer * inner
        return Layout((outer, inner), (outer_step, inner_step), offsets)

    @property
    def _count(self) -> int:
        return self.blocks.storage.decomposition.counts[self.axis]

    @property
    def _dimensions(self) -> tuple[int, ...]:
        """The shape, with a second axis if it has only one."""
        return self.shape if len(self.shape) > 1 else (*self.shape, 1)

    @property
    def _others(self) -> list[int]:
        return [axis for axis in range(len(self._dimensions)) if axis != self.axis]

    @cached_property
    def _cut(self) -> int:
        """The axis along which the shares lie. The next one is best, if it repeats no more."""
        sizes = self._dimensions
        in_turn = sorted(self._others, key=lambda axis: axis < self.axis)
        return min(in_turn, key=lambda axis: -sizes[axis] % self._count / sizes[axis])

    @property
    def _share(self) -> tuple[int, ...]:
        width = -(-self._dimensions[self._cut] // self._count)
        return _replaced(self._dimensions, self._cut, width)

    @property
    def _even(self) -> tuple[int, ...]:
        """The shape of all the shares together."""
        return _replaced(self._dimensions, self._cut, self._share[self._cut] * self._count)

    def _filled(self, array: Array, points: int) -> Array:
        """The array with a value on every line of every share."""
        array = jnp.expand_dims(array, range(array.ndim, len(self._dimensions)))
        array = jnp.broadcast_to(array, _replaced(self._dimensions, self.axis, points))
        missing = np.subtract(self._even, self._dimensions).tolist()
        return jnp.pad(array, [(0, n) for n in missing], "edge") if any(missing) else array

    def _in_three_dimensions(self, array: Array) -> Array:
        def filled(axes: slice) -> tuple[int, ...]:
            return self._share[axes] if math.prod(array.shape[axes]) > 1 else array.shape[axes]

        before, after = filled(slice(self.axis)), filled(slice(self.axis + 1, None))
        array = jnp.broadcast_to(array, (*before, array.shape[self.axis], *after))
        return array.reshape(math.prod(before), -1, math.prod(after))

    def _swap(self, array: Array, cut: int) -> Array:
        """Share q of block p and share p of block q change places."""
        decomposition = self.blocks.storage.decomposition
        ranks = np.arange(decomposition.size).reshape(decomposition.counts)
        positions, width = np.arange(self._count), array.shape[cut] // self._count
        for turn in range(self._count):
            partners = (turn - positions) % self._count
            if (partners == positions).all():
                continue
            start = self.blocks.look_up(self.axis, (partners * width).astype(np.int32))
            sent = self._take(array, cut, start)
            received = self.blocks.transport.permute(sent, ranks.take(partners, self.axis).ravel())
            array = self._put(array, cut, start, received)
        return array

    # Before a call of C, XLA's own update would copy the whole array.

    def _take(self, array: Array, cut: int, start: Array) -> Array:
        width = array.shape[cut] // self._count
        if self.backend.name != "native":
            return lax.dynamic_slice_in_dim(array, start, width, cut)
        share = jax.ShapeDtypeStruct(_replaced(array.shape, cut, width), array.dtype)
        return call_c(
            _source(array.itemsize), "take_share", [array, np.int32(cut), start], [share]
        )[0]

    def _put(self, array: Array, cut: int, start: Array, share: Array) -> Array:
        if self.backend.name != "native":
            return lax.dynamic_update_slice_in_dim(array, share, start, cut)
        arguments: list[ArrayLike] = [array, np.int32(cut), start, share]
        return call_c(_source(array.itemsize), "put_share", arguments, [array], {0: 0})[0]


def shape_for_pencils(blocks: Blocks, location: Location) -> tuple[int, ...]:
    """A shape that holds any block's points, and whose lines share out evenly if that is cheap."""
    storage = blocks.storage
    shape = [int(storage.points(*along).max()) for along in enumerate(location)]
    multiples = [1] * len(shape)
    for axis, count in enumerate(storage.decomposition.counts):
        others = [other for other in range(len(shape)) if other != axis]
        if others and all(shape[other] % count for other in others):
            longest = max(others, key=shape.__getitem__)
            multiples[longest] = math.lcm(multiples[longest], count)
    return tuple(n + -n % m if 4 * m <= n else n for n, m in zip(shape, multiples, strict=True))


@cache
def _source(itemsize: int) -> str:
    return f"#define ITEM {itemsize}\n" + c_source(__package__, "pencils.c")


def _replaced(shape: tuple[int, ...], axis: int, length: int) -> tuple[int, ...]:
    return (*shape[:axis], length, *shape[axis + 1 :])
