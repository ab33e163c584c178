"""Reads a model's data. Each process reads only what its own blocks store."""

from __future__ import annotations

import functools
import logging
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..data.folding import FoldRow, crosses_fold, fold_row_of, read_folded
from ..declare.time import time_tolerance
from ..model import Model, program_of
from ..parallel.blocks import Blocks
from ..parallel.collective import together

# Records after the run's end let `advance` go further, so they are read too if they are few.
_MOST_SPARE_VALUES = 2**24


class Loaded(NamedTuple):
    """An input as the blocks store it."""

    array: Array
    """A block's dimensions are (time, point, *axes). Beyond a wall, the nearest value repeats.

    Beyond a fold lie the values from across it.
    """
    has_gaps: bool
    """Whether any record that the run reads has a missing value, on any process."""


def load_inputs(model: Model, blocks: Blocks, names: Iterable[str]) -> dict[str, Loaded]:
    """Reads these inputs onto the blocks. Every process must call it."""
    with model._source.blame(), jax.ensure_compile_time_eval():
        return {name: _load(model, blocks, name) for name in names}


def records_needed(model: Model, name: str) -> int:
    """How many of an input's records the run reads."""
    times = program_of(model).inputs[name].dimensions.times
    until = program_of(model).needed_until.get(name, 0) - time_tolerance(model._time)
    return min(len(times), max(2, int(np.searchsorted(times, until)) + 1))


def _load(model: Model, blocks: Blocks, name: str) -> Loaded:
    matched, storage = program_of(model).inputs[name], blocks.storage
    needed = records_needed(model, name)
    times, place = matched.dimensions.times, matched.dimensions.place
    per_record = math.prod(map(len, matched.indices)) // max(1, len(times))
    records = len(times) if (len(times) - needed) * per_record <= _MOST_SPARE_VALUES else needed
    tables = [storage.nearest_indices(axis, bool(on_faces)) for axis, on_faces in enumerate(place)]
    grid, is_folded = storage.grid, crosses_fold(storage.grid, matched)
    found: set[str | FoldRow] = set()

    def block_of(rank: int) -> NDArray[Any]:
        position = storage.decomposition.position(rank)
        along = [table[block] for table, block in zip(tables, position, strict=True)]
        if is_folded:
            y = grid.names.index("y")
            along[y] = storage.global_indices(y)[position[y]]
            values = read_folded(grid, matched, along, slice(records), model.dtype)
            found.update(fold_row_of(grid, matched, along, slice(needed)))
        else:
            values = matched.read(along, slice(records), model.dtype)
        gaps = np.isnan(values)
        if (gaps[:needed] if times else gaps).any():
            found.add("gaps")
        if times and (gaps[needed:] & ~gaps[needed - 1]).any():
            found.add("later gaps")
        return values

    placed: list[Array] = []

    def read() -> set[str | FoldRow]:
        placed.append(blocks.transport.place(block_of))
        return found

    anywhere = functools.reduce(set.union, together(blocks.transport, read, f"read {name}"))
    looks_scalar = FoldRow.EQUAL in anywhere and FoldRow.UNEQUAL not in anywhere
    if looks_scalar and blocks.transport.process == 0:
        logging.getLogger("halo").warning(
            f"halo: the input {name} is at v, so it is taken as part of a vector, and changes sign "
            "across the fold. But the two halves of its last row are equal, as a scalar's are. "
            "If it is a scalar, give it `scalar: true`."
        )
    array = placed[0]
    if "later gaps" in anywhere:  # nothing checks whether they matter, so `advance` stops there
        array = array[:needed]
    return Loaded(array, "gaps" in anywhere)
