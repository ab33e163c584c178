"""Writes records to one Zarr store. Each process writes its own blocks and holds nothing more."""

from __future__ import annotations

import functools
import itertools
import json
import math
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from jax import Array
from numpy.typing import NDArray

from ..declare.grid import shape_at
from ..errors import InputError
from ..exchange.blocks import Blocks
from ..exchange.storage import Storage
from ..model.model import Model
from . import conventions
from .collective import together

_MOST_CHUNK_POINTS = 2**22


class OutputStore:
    """All records exist from the start, and read as NaN until they are written."""

    def __init__(
        self, path: Path, model: Model, blocks: Blocks, steps: Sequence[int], overwrite: bool
    ) -> None:
        self.path, self._model, self._blocks = path, model, blocks
        self._locations = {name: at.location for name, at in model._program.recorded.items()}
        self._chunks = _chunk_shape(blocks.storage)
        self._turns = _turns(blocks.storage, self._chunks)
        self._arrays: dict[str, zarr.Array[Any]] = {}
        first = blocks.transport.process == 0
        self._together(lambda: first and self._create(np.asarray(steps), overwrite))
        self._together(self._open)

    def write(self, record: int, arrays: Mapping[str, Array]) -> None:
        shares = [
            (name, *share)
            for name, location in self._locations.items()
            for share in self._blocks.shares(arrays[name], location)
        ]
        # Two processes that write one chunk at once lose data, so neighbours take turns.
        for turn in itertools.product(*map(range, self._turns)):
            mine = [share for share in shares if self._turn_of(share[1]) == turn]
            self._together(functools.partial(self._write_shares, record, mine))

    def _turn_of(self, rank: int) -> tuple[int, ...]:
        position = self._blocks.storage.decomposition.position(rank)
        return tuple(block % turns for block, turns in zip(position, self._turns, strict=True))

    def _write_shares(
        self, record: int, shares: list[tuple[str, int, tuple[slice, ...], NDArray[Any]]]
    ) -> None:
        for name, _, region, values in shares:
            self._arrays[name][(record, *region)] = values

    def _together(self, action: Any) -> None:
        together(self._blocks.transport, action, f"write {self.path}")

    def _open(self) -> None:
        for name in self._locations:
            self._arrays[name] = zarr.open_array(self.path / name, mode="r+", zarr_format=2)

    def _create(self, steps: NDArray[np.int64], overwrite: bool) -> None:
        model = self._model
        _make_way(self.path, overwrite)
        # Format 2 is the one that netCDF's tools and older readers open too.
        attributes = conventions.dataset_attributes(model)
        group = zarr.create_group(self.path, zarr_format=2, attributes=attributes)
        for name, variable in conventions.fixed_variables(model, steps).items():
            group.create_array(
                name,
                data=variable.values,
                fill_value=None,
                attributes={**variable.attributes, "_ARRAY_DIMENSIONS": list(variable.dimensions)},
                config={"write_empty_chunks": True},
            )
        for name, location in self._locations.items():
            dimensions = ["time", *conventions.dimensions_at(model.grid, location)]
            attributes = conventions.field_attributes(model, name, location)
            group.create_array(
                name,
                shape=(len(steps), *shape_at(model.grid, location)),
                chunks=(1, *self._chunks),
                dtype=model.dtype,
                fill_value=np.nan,
                attributes={**attributes, "_ARRAY_DIMENSIONS": dimensions},
            )
        zarr.consolidate_metadata(self.path, zarr_format=2)


def _make_way(path: Path, overwrite: bool) -> None:
    """Leave an empty folder at `path`, removing nothing but halo's own output."""
    if path.suffix == ".nc":
        raise InputError(f"cannot write {path}: the output is Zarr", "End the path in .zarr.")
    try:
        if path.exists() and not (path.is_dir() and not any(path.iterdir())):
            own = _own_entries(path)
            if not overwrite:
                raise InputError(
                    f"{path} exists already",
                    "Choose another path, or replace it with --overwrite (overwrite=True).",
                )
            for entry in own:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        path.mkdir(parents=True, exist_ok=True)
        (path / ".zattrs").touch()
    except OSError as error:
        cause = f"cannot write {path}: {error.strerror}"
        raise InputError(cause, "Choose another path.") from None


def _own_entries(path: Path) -> list[Path]:
    """What halo wrote in a store, with the mark that tells so last."""
    try:
        ours = conventions.FORMAT_ATTRIBUTE in json.loads((path / ".zattrs").read_text())
    except (OSError, ValueError):
        ours = False
    if not ours:
        raise InputError(
            f"{path} exists, and halo did not write it", "Choose another path, or move it away."
        )
    arrays = [marker.parent for marker in path.glob("*/.zarray")]
    metadata = [path / name for name in (".zmetadata", ".zgroup", ".zattrs")]
    return arrays + [file for file in metadata if file.exists()]


def _chunk_shape(storage: Storage) -> tuple[int, ...]:
    """A block, or an equal part of a large one. An unsplit axis has room for its wall's face."""
    counts = storage.decomposition.counts
    chunks = [
        capacity if count == 1 else cells
        for count, capacity, cells in zip(counts, storage.capacity, storage.most_cells, strict=True)
    ]
    while math.prod(chunks) > _MOST_CHUNK_POINTS:
        longest = int(np.argmax(chunks))
        chunks[longest] = -(-chunks[longest] // 2)
    return tuple(chunks)


def _turns(storage: Storage, chunks: Sequence[int]) -> tuple[int, ...]:
    """For each axis, the most blocks that share one chunk."""
    turns = []
    for offsets, chunk in zip(storage.decomposition.offsets, chunks, strict=True):
        inside = offsets[offsets % chunk > 0]
        turns.append(1 + int(np.bincount(inside // chunk).max(initial=0)))
    return tuple(turns)
