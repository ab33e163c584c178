"""Follows a plan on one block, inside a mapped function."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..boundary.condition import Keep
from ..grid.topology import LOW, is_wall
from ..jax_support.strips import Window, pack, read_window, unpack, write_in_place
from ..parallel.blocks import Blocks
from .plan import Copy, Message, Plan, Strip, Transfer, WallFill

T = TypeVar("T")
ReadLayers = Callable[[int, int], Array]
"""(first, count) -> those layers of an array, beside the strip that is being filled."""
FillWall = Callable[[WallFill, ReadLayers], Array]
"""Computes the strip that a wall's rule writes."""


class _Write(NamedTuple):
    strip: Strip
    at: Any
    values: Array


def execute(
    plan: Plan, blocks: Blocks, arrays: Mapping[str, Array], fill_wall: FillWall | None = None
) -> dict[str, Array]:
    """The arrays with their ghosts filled. Only a plan that has walls needs `fill_wall`."""
    executor = _Executor(blocks, dict(arrays), fill_wall)
    for phase in plan.phases:
        executor.commit([write for transfer in phase for write in executor.prepare(transfer)])
    return executor.arrays


class _Executor:
    def __init__(
        self, blocks: Blocks, arrays: dict[str, Array], fill_wall: FillWall | None
    ) -> None:
        self.blocks, self.arrays, self.fill_wall = blocks, arrays, fill_wall
        self.given = dict(arrays)

    def prepare(self, transfer: Transfer) -> Iterator[_Write]:
        """Read, send and compute what a transfer writes, but change no array yet."""
        if isinstance(transfer, Message):
            yield from self._receive(transfer)
        elif isinstance(transfer, Copy):
            yield self._copy(transfer)
        else:
            yield self._fill_wall(transfer)

    def commit(self, writes: Sequence[_Write]) -> None:
        for group in _by_dtype(writes, lambda write: write.values):
            windows = [_window(self.arrays[w.strip.array], w.strip, w.at) for w in group]
            self.arrays = write_in_place(self.arrays, windows, [w.values for w in group])[0]

    def _read(self, strip: Strip, at: Any, layers: int | None = None) -> Array:
        return read_window(self.arrays, _window(self.arrays[strip.array], strip, at, layers))

    def _receive(self, message: Message) -> Iterator[_Write]:
        axis, look_up = message.axis, self.blocks.look_up
        for parcels in _by_dtype(message.parcels, lambda parcel: self.arrays[parcel.strip.array]):
            sent = [self._read(parcel.strip, look_up(axis, parcel.read_at)) for parcel in parcels]
            received = self.blocks.transport.permute(pack(sent), message.sources)
            for parcel, values in zip(parcels, unpack(received, sent), strict=True):
                at = look_up(axis, parcel.write_at)
                if is_wall(self.blocks.storage.grid.axes[axis], message.side):
                    at_wall = self._touches_wall(axis, message.side)
                    values = jnp.where(at_wall, self._read(parcel.strip, at), values)
                yield _Write(parcel.strip, at, values)

    def _copy(self, copy: Copy) -> _Write:
        strip, first = copy.strip, int(copy.layers.min())
        values = self._read(strip, first, int(copy.layers.max()) - first + 1)
        if not np.array_equal(copy.layers - first, [np.arange(strip.layers)]):
            layers = self.blocks.look_up(strip.axis, copy.layers - first)
            values = jnp.take(values, layers, strip.axis - len(strip.shape), mode="clip")
        return _Write(strip, copy.write_at, values)

    def _fill_wall(self, fill: WallFill) -> _Write:
        strip = fill.strip
        if isinstance(fill.rule, Keep):  # undo what the earlier axes' strips ran over
            new = read_window(self.given, _window(self.given[strip.array], strip, fill.write_at))
        else:
            assert self.fill_wall
            new = self.fill_wall(fill, functools.partial(self._read, strip))
        if self.blocks.storage.decomposition.counts[strip.axis] > 1:
            current = self._read(strip, fill.write_at)
            new = jnp.where(self._touches_wall(strip.axis, fill.side), new, current)
        return _Write(strip, fill.write_at, new)

    def _touches_wall(self, axis: int, side: int) -> Array:
        last = self.blocks.storage.decomposition.counts[axis] - 1
        return self.blocks.position(axis) == (0 if side == LOW else last)


def _window(array: Array, strip: Strip, at: Any, layers: int | None = None) -> Window:
    """The strip's place from layer `at` on, across any leading dimensions of the user's."""
    corner: list[Any] = list(strip.start)
    shape = list(strip.shape)
    corner[strip.axis] = at if isinstance(at, Array) else int(at)
    shape[strip.axis] = layers or strip.layers
    leading = array.shape[: -len(shape)]
    return Window(strip.array, (*[0] * len(leading), *corner), (*leading, *shape))


def _by_dtype(items: Sequence[T], array_of: Callable[[T], Array]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[array_of(item).dtype].append(item)
    return list(groups.values())
