"""Reads a model's data. Each process reads only what its own blocks store."""

from __future__ import annotations

import functools
import logging
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..data.folding import FoldRow, crosses_fold, fold_row_of, read_folded
from ..declare.time import time_tolerance
from ..grid.fold import stored_axes
from ..model import Model, program_of
from ..parallel.blocks import Blocks
from ..parallel.collective import together

MOST_HELD_BYTES = 2**25
"""For each process. An input whose records are more than this is streamed."""
_BYTES_AT_ONCE = 2**23  # reading takes several times as much

ByRank = dict[int, NDArray[Any]]


class Loaded(NamedTuple):
    """An input as the blocks store it."""

    array: Array
    """A block's dimensions are (time, point, *axes). Beyond a wall, the nearest value repeats.

    Beyond a fold lie the values from across it.
    """
    has_gaps: bool
    """Whether any record that the run reads has a missing value, on any process."""
    first_new_gap: int | None = None
    """The first of those records that has a gap where record 0 has none."""


def first_new_gap(gaps: NDArray[np.bool_], known: NDArray[np.bool_], start: int = 0) -> list[int]:
    """The number of the first record with a gap that is not `known`, if there is one.

    `gaps` are those of the records from `start` on.
    """
    is_new = (gaps & ~known).reshape(len(gaps), -1).any(axis=1)
    return [start + int(np.argmax(is_new))] if is_new.any() else []


class InputReader:
    """Reads one input for the blocks of this process."""

    def __init__(self, model: Model, blocks: Blocks, name: str) -> None:
        self.model, self.blocks, self.name = model, blocks, name
        self.matched = program_of(model).inputs[name]
        self.times, self.period = self.matched.dimensions.times, self.matched.dimensions.period
        storage, dimensions = blocks.storage, self.matched.dimensions
        self.ranks = _own_ranks(blocks)
        self.record_shape = storage.shape_along(stored_axes(storage.grid, dimensions.axes))
        if dimensions.points:
            count = program_of(model).equations.scope.points[dimensions.points].count
            self.record_shape = (count, *self.record_shape)
        itemsize = np.dtype(model.dtype).itemsize
        self.record_bytes = math.prod(self.record_shape) * itemsize * len(self.ranks)

    @functools.cached_property
    def needed(self) -> int:
        """How many of its records the run reads."""
        until = program_of(self.model).needed_until.get(self.name, 0)
        if self.period:
            return len(self.times)
        until -= time_tolerance(self.model._time)
        return min(len(self.times), max(2, int(np.searchsorted(self.times, until)) + 1))

    @property
    def is_streamed(self) -> bool:
        return self.needed > 8 and self.needed * self.record_bytes > MOST_HELD_BYTES

    @property
    def held(self) -> int:
        """How many records are held, unless it is streamed. Later ones let `advance` go on."""
        is_small = len(self.times) * self.record_bytes <= 2 * MOST_HELD_BYTES
        return len(self.times) if is_small else self.needed

    def parts(self, first: int, stop: int) -> Iterator[tuple[slice, ByRank]]:
        """These records, a few at a time."""
        at_once = max(1, _BYTES_AT_ONCE // self.record_bytes)
        for start in range(first, stop, at_once):
            records = slice(start, min(start + at_once, stop))
            yield records, self._read(records)

    def read(self, count: int) -> ByRank:
        """The first so many records, or all of an input that has none."""
        if not self.times:
            return self._read(slice(0))
        arrays = self.blank(count)
        self.read_into(arrays, 0, range(count))
        return arrays

    def blank(self, count: int) -> ByRank:
        return {
            rank: np.zeros((count, *self.record_shape), self.model.dtype) for rank in self.ranks
        }

    def read_into(self, arrays: ByRank, row: int, records: range) -> None:
        for part, values in self.parts(records.start, records.stop):
            rows = slice(row + part.start - records.start, row + part.stop - records.start)
            for rank, array in arrays.items():
                array[rows] = values[rank]

    def placed(self, arrays: Mapping[int, NDArray[Any]]) -> Array:
        with jax.ensure_compile_time_eval():
            return self.blocks.transport.place(arrays.__getitem__)

    def together(self, action: Any) -> list[Any]:
        """Each process's result of an action that reads. If one fails, all raise its error."""
        with self.model._source.blame():
            return together(self.blocks.transport, action, f"read {self.name}")

    def load(self) -> Loaded:
        """All the records that are held. Every process must call it."""
        arrays: ByRank = {}

        def read() -> set[str]:
            arrays.update(self.read(self.held))
            return set().union(*map(self._gaps_in, arrays.values()))

        found = set().union(*self.together(read))
        self.warn_of_a_scalar(self.needed)
        if "later" in found:  # nothing checks whether they matter, so `advance` stops there
            arrays = {rank: array[: self.needed] for rank, array in arrays.items()}
        new: list[int] = []
        if self.times and "needed" in found:
            gaps = (np.isnan(each[: self.needed]) for each in arrays.values())
            new = [record for each in gaps for record in first_new_gap(each, each[0])]
            new = [record for part in self.blocks.transport.allgather(new) for record in part]
        return Loaded(self.placed(arrays), "needed" in found, min(new, default=None))

    def _gaps_in(self, values: NDArray[Any]) -> set[str]:
        gaps, found = np.isnan(values), set()
        if (gaps[: self.needed] if self.times else gaps).any():
            found.add("needed")
        if self.times and (gaps[self.needed :] & ~gaps[self.needed - 1]).any():
            found.add("later")
        return found

    def warn_of_a_scalar(self, records: int) -> None:
        """Warn if an input at v looks like no vector on the fold, in its first records."""
        grid = self.blocks.storage.grid
        if not crosses_fold(grid, self.matched):
            return

        def compare() -> set[FoldRow]:
            own = (
                fold_row_of(grid, self.matched, self._along(r), slice(records)) for r in self.ranks
            )
            return set().union(*own)

        found = set().union(*self.together(compare))
        if found == {FoldRow.EQUAL} and self.blocks.transport.process == 0:
            logging.getLogger("halo").warning(
                f"halo: the input {self.name} is at v, so it is taken as part of a vector, and "
                "changes sign across the fold. But the two halves of its last row are equal, as a "
                "scalar's are. If it is a scalar, give it `scalar: true`."
            )

    def _read(self, records: slice) -> ByRank:
        grid, read = self.blocks.storage.grid, self.matched.read
        if crosses_fold(grid, self.matched):
            read = functools.partial(read_folded, grid, self.matched)
        return {rank: read(self._along(rank), records, self.model.dtype) for rank in self.ranks}

    def _along(self, rank: int) -> list[NDArray[np.int64]]:
        """For each axis, the global indices of what a block stores."""
        storage, place = self.blocks.storage, self.matched.dimensions.place
        tables = [storage.nearest_indices(axis, bool(faces)) for axis, faces in enumerate(place)]
        if crosses_fold(storage.grid, self.matched):
            y = storage.grid.names.index("y")
            tables[y] = storage.global_indices(y)
        position = storage.decomposition.position(rank)
        return [table[block] for table, block in zip(tables, position, strict=True)]


def _own_ranks(blocks: Blocks) -> list[int]:
    transport, one_point = blocks.transport, np.zeros((1,) * len(blocks.storage.grid), np.float32)
    with jax.ensure_compile_time_eval():
        return sorted(transport.fetch(transport.place(lambda _: one_point)))
