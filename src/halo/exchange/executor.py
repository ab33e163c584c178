"""Follows a plan on one block, inside a mapped function."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..boundary.condition import Keep
from ..grid.topology import LOW, is_end
from ..jax_support.reordering import Order, each_reordered, inverse, reordered
from ..jax_support.strips import Window, pack, read_window, unpack, write_in_place
from ..parallel.blocks import Blocks
from .fold_executor import across_fold
from .plan import Plan
from .transfers import Copy, Fold, Message, Parcel, Strip, Transfer, WallFill
from .windows import by_dtype, strip_window

ReadLayers = Callable[[int, int], Array]
"""(first, count) -> those layers of an array, beside the strip that is being filled."""
FillWall = Callable[[WallFill, ReadLayers], Array]
"""Computes the strip that a wall's rule writes."""


class _Write(NamedTuple):
    strip: Strip
    at: Any
    values: Array


def execute(
    plan: Plan,
    blocks: Blocks,
    arrays: Mapping[str, Array],
    fill_wall: FillWall | None = None,
    order: Order = None,
) -> dict[str, Array]:
    """The arrays with their ghosts filled. Only a plan that has walls needs `fill_wall`.

    One with only messages and copies can work on arrays that are held in another `order`.
    """
    held = each_reordered({name: arrays[name] for name in plan.written}, order)
    executor = _Executor(blocks, {**arrays, **held}, fill_wall, order)
    for phase in plan.phases:
        executor.commit([write for transfer in phase for write in executor.prepare(transfer)])
    held = {name: executor.arrays[name] for name in held}
    return executor.arrays | each_reordered(held, inverse(order))


class _Executor:
    def __init__(
        self, blocks: Blocks, arrays: dict[str, Array], fill_wall: FillWall | None, order: Order
    ) -> None:
        self.blocks, self.arrays, self.fill_wall, self.order = blocks, arrays, fill_wall, order
        self.given = dict(arrays)
        # Most arrays ask the same of a block, so each answer is traced only once.
        self._walls: dict[tuple[int, int], Array] = {}
        self._rows: dict[tuple[int, tuple[int, ...], bytes], Any] = {}

    def prepare(self, transfer: Transfer) -> Iterator[_Write]:
        """Read, send and compute what a transfer writes, but change no array yet."""
        if isinstance(transfer, Message):
            yield from self._receive(transfer)
        elif isinstance(transfer, Copy):
            yield self._copy(transfer)
        elif isinstance(transfer, Fold):
            new = across_fold(transfer, self.blocks, self.arrays)
            for folded, values in zip(transfer.strips, new, strict=True):
                yield _Write(folded.strip, folded.write_at, values)
        else:
            yield self._fill_wall(transfer)

    def commit(self, writes: Sequence[_Write]) -> None:
        for group in by_dtype(writes, lambda write: write.values):
            windows = [self._window(write.strip, write.at) for write in group]
            strips = [reordered(write.values, self.order) for write in group]
            self.arrays = write_in_place(self.arrays, windows, strips)[0]

    def _read(self, strip: Strip, at: Any, layers: int | None = None) -> Array:
        values = read_window(self.arrays, self._window(strip, at, layers))
        return reordered(values, inverse(self.order))

    def _window(self, strip: Strip, at: Any, layers: int | None = None) -> Window:
        window = strip_window(self.arrays[strip.array], strip, at, layers)
        if self.order is None:
            return window
        corner, shape = (tuple(each[axis] for axis in self.order) for each in window[1:])
        return Window(window.array, corner, shape)

    def _receive(self, message: Message[Parcel]) -> Iterator[_Write]:
        axis, look_up = message.axis, self._look_up
        for parcels in by_dtype(message.parcels, lambda parcel: self.arrays[parcel.strip.array]):
            sent = [self._read(parcel.strip, look_up(axis, parcel.read_at)) for parcel in parcels]
            received = self.blocks.transport.permute(pack(sent), message.sources)
            for parcel, values in zip(parcels, unpack(received, sent), strict=True):
                at = look_up(axis, parcel.write_at)
                if is_end(self.blocks.storage.grid.axes[axis], message.side):
                    at_wall = self._touches_wall(axis, message.side)
                    values = jnp.where(at_wall, self._read(parcel.strip, at), values)
                yield _Write(parcel.strip, at, values)

    def _copy(self, copy: Copy) -> _Write:
        strip, first = copy.strip, int(copy.layers.min())
        values = self._read(strip, first, int(copy.layers.max()) - first + 1)
        if not np.array_equal(copy.layers - first, [np.arange(strip.layers)]):
            layers = self._look_up(strip.axis, copy.layers - first)
            values = jnp.take(values, layers, strip.axis - len(strip.shape), mode="clip")
        return _Write(strip, copy.write_at, values)

    def _fill_wall(self, fill: WallFill) -> _Write:
        strip = fill.strip
        if isinstance(fill.rule, Keep):  # undo what the earlier axes' strips ran over
            new = read_window(
                self.given, strip_window(self.given[strip.array], strip, fill.write_at)
            )
        else:
            assert self.fill_wall
            new = self.fill_wall(fill, functools.partial(self._read, strip))
        if self.blocks.storage.decomposition.counts[strip.axis] > 1:
            current = self._read(strip, fill.write_at)
            new = jnp.where(self._touches_wall(strip.axis, fill.side), new, current)
        return _Write(strip, fill.write_at, new)

    def _touches_wall(self, axis: int, side: int) -> Array:
        if (axis, side) not in self._walls:
            last = self.blocks.storage.decomposition.counts[axis] - 1
            self._walls[axis, side] = self.blocks.position(axis) == (0 if side == LOW else last)
        return self._walls[axis, side]

    def _look_up(self, axis: int, table: NDArray[Any]) -> Any:
        key = (axis, table.shape, table.tobytes())
        if key not in self._rows:
            self._rows[key] = self.blocks.look_up(axis, table)
        return self._rows[key]
