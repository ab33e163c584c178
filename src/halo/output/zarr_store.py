"""Output as a Zarr store. All records exist from the start, and read as NaN until written."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from ..errors import InputError
from ..parallel.storage import Storage
from .conventions import TIME, Layout, Pending, Variable
from .files import flush_to_disk, read_json, write_json
from .run_folder import NAME_IN_STORE, RunFolder
from .shares import SLAB_POINTS, Region, Share, overlap, within

# Format 2 is the one that netCDF's tools and older readers open too.
_FORMAT: Any = 2
_COMPRESSOR: Any = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1}
_SAMPLES_PER_CHUNK = 2**14
_CHUNK = re.compile(r"(\d+)(\.\d+)*")
_OWN_FILE = re.compile(rf"({_CHUNK.pattern}|\.z(array|attrs|group|metadata))(\.(\w+\.)?partial)?")


class ZarrStore:
    def __init__(self, folder: RunFolder, storage: Storage) -> None:
        self._folder, self._path, self._storage = folder, folder.output, storage
        self._arrays: dict[str, zarr.Array[Any]] = {}
        self._turns: tuple[int, ...] = ()
        self._flushed_records = 0

    # On the first process.

    def exists(self) -> bool:
        if not self._path.is_dir():
            return self._path.exists()
        return any(name != NAME_IN_STORE for name in os.listdir(self._path))

    def is_halos(self) -> bool:
        # Attributes prove nothing: xarray copies them into stores of the user's own.
        return "arrays" in self._folder.read_notes()

    def require_room_for(self, names: Iterable[str]) -> None:
        own = self._folder.read_notes().get("arrays", [])
        for name in names:
            if name not in own and (self._path / name).exists():
                raise InputError(
                    f"{self._path / name} is in the way, and halo did not write it",
                    "Choose another path, or move it away.",
                )

    def create(self, layout: Layout, notes: dict[str, Any]) -> None:
        """Replaces what halo wrote here before, and nothing else."""
        old = self._folder.read_notes().get("arrays", [])
        new = [*layout.fixed, *layout.records, *layout.series]
        self._folder.write_notes(notes | {"arrays": sorted({*old, *new})})
        self._remove(old)
        write_json(self._path / ".zgroup", {"zarr_format": _FORMAT})
        group = zarr.open_group(self._path, mode="r+", zarr_format=_FORMAT, use_consolidated=False)
        group.attrs.put(layout.attributes)
        for name, variable in layout.fixed.items():
            length = min(max(variable.values.size, _SAMPLES_PER_CHUNK), SLAB_POINTS)
            chunks = (length,) * variable.values.ndim
            array = _create(group, name, variable, variable.values.dtype, chunks)
            array[...] = variable.values
        for name, pending in layout.records.items():
            _create(group, name, pending, layout.dtype, (1, *_chunk_shape(self._storage)))
        for name, pending in layout.series.items():
            samples = max(1, min(_SAMPLES_PER_CHUNK, SLAB_POINTS // math.prod(pending.shape[1:])))
            _create(group, name, pending, layout.dtype, (samples, *pending.shape[1:]))
        self._consolidate()
        self._folder.write_notes(notes | {"arrays": new})

    def times(self) -> NDArray[np.float64]:
        return np.asarray(self._array(TIME)[:])

    def extend(self, layout: Layout, records: int, samples: int) -> None:
        """Keep so many records and samples, and make room for those of `layout`."""
        for name, pending in layout.records.items():
            self._drop_chunks(name, records)
            self._resize(name, pending.shape)
        for name, pending in layout.series.items():
            array = self._array(name)
            whole_chunks = -(-samples // array.chunks[0])
            self._drop_chunks(name, whole_chunks)
            array[samples : whole_chunks * array.chunks[0]] = np.nan
            self._resize(name, pending.shape)
        for name, variable in layout.fixed.items():
            if variable.values.ndim:
                self._resize(name, variable.values.shape)
                self._array(name)[...] = variable.values
        group = zarr.open_group(self._path, mode="r+", zarr_format=_FORMAT, use_consolidated=False)
        group.attrs.update(layout.attributes)
        self._consolidate()
        self._flushed_records = records

    def write_series(self, first: int, samples: dict[str, NDArray[Any]]) -> None:
        for name, values in samples.items():
            self._array(name)[first : first + len(values)] = values

    def flush(self, layout: Layout, records: int) -> None:
        """Make what is written outlast a power cut, as a checkpoint that counts on it must."""
        for name in (*layout.records, *layout.series):
            since = self._flushed_records if name in layout.records else 0
            for number, file in self._chunk_files(name):
                if number >= since:
                    flush_to_disk(file)
            flush_to_disk(self._path / name)
        self._flushed_records = records

    def _remove(self, arrays: Collection[str]) -> None:
        for folder in (self._path, *(self._path / name for name in arrays)):
            if folder.is_dir() and self._path in (folder, folder.parent) and folder.name != "..":
                for name in os.listdir(folder):
                    is_own = _OWN_FILE.fullmatch(name) and (folder != self._path or name[0] == ".")
                    if is_own:
                        (folder / name).unlink()
                with contextlib.suppress(OSError):  # the user has put something in it
                    folder.rmdir()

    def _chunk_files(self, name: str) -> Iterator[tuple[int, Path]]:
        """Each chunk, with its place along the first dimension."""
        for file in os.listdir(self._path / name):
            if match := _CHUNK.fullmatch(file):
                yield int(match[1]), self._path / name / file

    def _drop_chunks(self, name: str, first: int) -> None:
        for number, file in self._chunk_files(name):
            if number >= first:
                file.unlink()
        for file in (self._path / name).glob("*.partial"):  # left by a kill
            file.unlink()

    def _resize(self, name: str, shape: tuple[int, ...]) -> None:
        """The library's own way visits every chunk that could exist."""
        file = self._path / name / ".zarray"
        write_json(file, read_json(file) | {"shape": shape})
        self._arrays.pop(name, None)

    def _consolidate(self) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of files that are no part of the hierarchy
            zarr.consolidate_metadata(self._path, zarr_format=_FORMAT)

    # On every process.

    def open(self, layout: Layout) -> None:
        self._arrays.clear()
        for name in layout.records:
            self._turns = _turns(self._storage, self._array(name).chunks[1:])

    def turns(self, processes: int) -> int:
        """Two processes that write one chunk at once lose data, so neighbours take turns."""
        return math.prod(self._turns) if processes > 1 else 1

    def turn_of(self, rank: int, process: int) -> int:
        position = self._storage.decomposition.position(rank)
        return int(np.ravel_multi_index(position, self._turns, mode="wrap"))

    def write_record(self, layout: Layout, record: int, shares: Iterable[Share]) -> None:
        for name, _, region, values in shares:
            array = self._array(name)
            # One chunk at a time, so that the only copy is of one chunk.
            for part in _cut_at_chunks(region, array.chunks[1:]):
                place: Any = (record, *part)
                array[place] = values[within(part, region)]

    def _array(self, name: str) -> zarr.Array[Any]:
        if name not in self._arrays:
            array = zarr.open_array(self._path / name, mode="r+", zarr_format=_FORMAT)
            self._arrays[name] = _writing_every_chunk(array)
        return self._arrays[name]


def _create(
    group: zarr.Group, name: str, variable: Variable | Pending, dtype: Any, chunks: Sequence[int]
) -> zarr.Array[Any]:
    is_fixed = isinstance(variable, Variable)
    array = group.create_array(
        name,
        shape=variable.values.shape if isinstance(variable, Variable) else variable.shape,
        chunks=tuple(chunks),
        dtype=dtype,
        compressors=_COMPRESSOR,
        fill_value=None if is_fixed else np.nan,  # with 0, xarray would take zeros for missing
        attributes={**variable.attributes, "_ARRAY_DIMENSIONS": list(variable.dimensions)},
    )
    return _writing_every_chunk(array)


def _writing_every_chunk(array: zarr.Array[Any]) -> zarr.Array[Any]:
    return array.with_config({"write_empty_chunks": True})


def _cut_at_chunks(region: Region, chunks: Sequence[int]) -> Iterator[Region]:
    along = [
        [slice(at, at + size) for at in range(span.start // size * size, span.stop, size)]
        for span, size in zip(region, chunks, strict=True)
    ]
    return filter(None, (overlap(chunk, region) for chunk in itertools.product(*along)))


def _chunk_shape(storage: Storage) -> tuple[int, ...]:
    """A block, or an equal part of a large one. An unsplit axis has room for its wall's face."""
    chunks = [
        cells + (count == 1 and not axis.periodic)
        for count, axis, cells in zip(
            storage.decomposition.counts, storage.grid.axes, storage.most_cells, strict=True
        )
    ]
    for axis in range(len(chunks)):
        parts = -(-math.prod(chunks) // SLAB_POINTS)
        chunks[axis] = -(-chunks[axis] // parts)
    return tuple(chunks)


def _turns(storage: Storage, chunks: Sequence[int]) -> tuple[int, ...]:
    """For each axis, the most blocks that share one chunk."""
    turns = []
    for offsets, chunk in zip(storage.decomposition.offsets, chunks, strict=True):
        inside = offsets[offsets % chunk > 0]
        turns.append(1 + int(np.bincount(inside // chunk).max(initial=0)))
    return tuple(turns)
