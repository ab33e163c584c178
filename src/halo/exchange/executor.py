"""Runs a plan on one block, inside a mapped function."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..boundary.condition import Keep
from ..grid.topology import LOW
from ..jax_support.strips import pack, unpack
from ..parallel.blocks import Blocks
from .plan import Copy, Message, Operation, Plan, Strip, WallFill
from .walls import Value, wall_layers

WallValues = Callable[[WallFill], Mapping[str, Value]]
"""A rule's expressions on its wall: numbers, or arrays that broadcast against a block."""


class _Write(NamedTuple):
    strip: Strip
    at: Any
    values: Array


def execute(
    plan: Plan, blocks: Blocks, arrays: Mapping[str, Array], wall_values: WallValues
) -> dict[str, Array]:
    """The arrays with their ghosts filled."""
    exchange = _Exchange(blocks, dict(arrays), wall_values)
    for phase in plan.phases:
        exchange.commit([write for operation in phase for write in exchange.prepare(operation)])
    return exchange.arrays


class _Exchange:
    def __init__(self, blocks: Blocks, arrays: dict[str, Array], wall_values: WallValues) -> None:
        self.blocks, self.arrays, self.wall_values = blocks, arrays, wall_values
        self.given = dict(arrays)

    def prepare(self, operation: Operation) -> Iterator[_Write]:
        if isinstance(operation, Message):
            yield from self._receive(operation)
        elif isinstance(operation, Copy):
            yield self._copy(operation)
        else:
            yield self._fill_wall(operation)

    def commit(self, writes: Sequence[_Write]) -> None:
        """Write in place.

        XLA copies a whole array if it fuses a read of it into a write. Passing all strips through
        one flat buffer makes every write depend on every read, and leaves nothing to fuse.
        """
        for group in _by_dtype(writes, lambda write: write.values):
            if len(group) == 1:  # a buffer with one reader is fused away, so write a point again
                (only,) = group
                group.append(only._replace(values=only.values[(slice(1),) * only.values.ndim]))
            names = list(dict.fromkeys(write.strip.array for write in group))
            strips = [write.values for write in group]
            flat, held = lax.optimization_barrier((pack(strips), [self.arrays[n] for n in names]))
            self.arrays.update(zip(names, held, strict=True))
            for write, values in zip(group, unpack(flat, strips), strict=True):
                array = self.arrays[write.strip.array]
                corner = _corner(array, write.strip, write.at)
                self.arrays[write.strip.array] = lax.dynamic_update_slice(
                    array, values, corner, allow_negative_indices=False
                )

    def _read(self, strip: Strip, at: Any, layers: int | None = None) -> Array:
        return _read(self.arrays[strip.array], strip, at, layers)

    def _receive(self, message: Message) -> Iterator[_Write]:
        axis, look_up = message.axis, self.blocks.look_up
        for parcels in _by_dtype(message.parcels, lambda parcel: self.arrays[parcel.strip.array]):
            sent = [self._read(parcel.strip, look_up(axis, parcel.read_at)) for parcel in parcels]
            received = self.blocks.transport.permute(pack(sent), message.sources)
            for parcel, values in zip(parcels, unpack(received, sent), strict=True):
                at = look_up(axis, parcel.write_at)
                if not self.blocks.storage.grid.axes[axis].periodic:
                    at_wall = self._touches_wall(axis, message.side)
                    values = jnp.where(at_wall, self._read(parcel.strip, at), values)
                yield _Write(parcel.strip, at, values)

    def _copy(self, copy: Copy) -> _Write:
        strip, first = copy.strip, int(copy.layers.min())
        window = self._read(strip, first, int(copy.layers.max()) - first + 1)
        if not np.array_equal(copy.layers - first, [np.arange(strip.layers)]):
            layers = self.blocks.look_up(strip.axis, copy.layers - first)
            window = jnp.take(window, layers, strip.axis - len(strip.shape), mode="clip")
        return _Write(strip, copy.write_at, window)

    def _fill_wall(self, fill: WallFill) -> _Write:
        strip, storage = fill.strip, self.blocks.storage
        current = self._read(strip, fill.write_at)
        if isinstance(fill.rule, Keep):  # undo what the earlier axes' strips ran over
            new = _read(self.given[strip.array], strip, fill.write_at)
        else:
            read = functools.partial(self._read, strip)
            new = wall_layers(storage.grid, fill, self.wall_values(fill), read, current)
        if storage.decomposition.counts[strip.axis] > 1:
            new = jnp.where(self._touches_wall(strip.axis, fill.side), new, current)
        return _Write(strip, fill.write_at, new)

    def _touches_wall(self, axis: int, side: int) -> Array:
        last = self.blocks.storage.decomposition.counts[axis] - 1
        return self.blocks.position(axis) == (0 if side == LOW else last)


def _read(array: Array, strip: Strip, at: Any, layers: int | None = None) -> Array:
    shape = list(strip.shape)
    shape[strip.axis] = layers or strip.layers
    shape[:0] = array.shape[: -len(shape)]
    corner = _corner(array, strip, at)
    if isinstance(at, Array):
        return lax.dynamic_slice(array, corner, shape, allow_negative_indices=False)
    return lax.slice(array, corner, np.add(corner, shape).tolist())


def _corner(array: Array, strip: Strip, at: Any) -> list[Any]:
    corner: list[Any] = [0] * (array.ndim - len(strip.start)) + list(strip.start)
    if isinstance(at, Array):
        corner = [at.dtype.type(index) for index in corner]
    corner[strip.axis - len(strip.start)] = at if isinstance(at, Array) else int(at)
    return corner


def _by_dtype(items: Sequence[Any], array_of: Callable[[Any], Array]) -> list[list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[array_of(item).dtype].append(item)
    return list(groups.values())
