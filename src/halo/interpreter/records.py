"""Finds and reads the records of an input."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..grid.metrics import edge_index
from ..kernel.ties import TIE
from ..parallel.blocks import Blocks
from ..program.operations import FindRecord, ReadRecord
from .double import evaluate_in_double
from .graphs import Graphs, Values


def first_held(name: str) -> str:
    """If only a window of an input's records is held, the name for the index of its first."""
    return f"the first record of {name}"


def find(operation: FindRecord, graphs: Graphs, values: Values) -> list[Array]:
    """The index among the held records of that before a time, and the weight of the next."""
    source, first = operation.source, values.get(first_held(operation.source.name))
    times = source.times[: len(values[source.name])] if first is None else source.times
    search = functools.partial(_search, times, source.period, graphs.dtype)
    index, weight = evaluate_in_double([operation.time], graphs.blocks, values, search)
    if first is None:
        return [index, weight]
    if source.period:  # rounding may put the time just before the window, with no weight there
        return [(index - first + 1) % (len(times) - 1) - 1, weight]
    return [index - first, weight]


def _search(times: Sequence[float], period: float | None, dtype: Any, time: Array) -> list[Array]:
    table, rounding = jnp.asarray(np.array(times)), TIE * abs(time)
    if period:
        time = times[0] + (time - times[0]) % period
    # Before the second record it is the first pair, and after the last but one the last.
    index = jnp.searchsorted(table[1:-1], time, side="right", method="scan_unrolled")
    since, until = lax.dynamic_slice_in_dim(table, index, 2)
    weight = (time - since) / (until - since)
    # A time that is a record's own, but for rounding, must not need the other record.
    weight = jnp.where(time - since <= rounding, 0, weight)
    weight = jnp.where(until - time <= rounding, 1, weight)
    return [index.astype(jnp.int32), weight.astype(dtype)]


def read(operation: ReadRecord, blocks: Blocks, values: Mapping[str, Array]) -> Array:
    """The input is stored by time and by point, if it has those, and then by axis."""
    part, storage = values[operation.source.name], blocks.storage
    if operation.index:
        index = values[operation.index.name] + int(operation.is_later)
        part = lax.dynamic_index_in_dim(part, index, keepdims=False)
    if operation.point is not None:
        part = part[operation.point]
    if operation.wall:
        axis, side = operation.wall
        wall = edge_index(storage.grid, axis, side, True) - storage.global_indices(axis)[:, 0]
        at = blocks.look_up(axis, np.clip(wall, 0, storage.shape[axis] - 1))
        part = lax.dynamic_slice_in_dim(part, at, 1, axis)
    return part if operation.result.axes else part.reshape(part.shape[: -len(storage.grid)])
