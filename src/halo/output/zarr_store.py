"""Output as a Zarr store. Records exist before they are written, and until then read as NaN."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from ..errors import InputError
from ..files.completeness import blosc_is_cut_short
from ..parallel.storage import Storage
from ..program.windows import Window
from .additions import Additions, describe_attribute, first_misfit
from .conventions import DATASET, TIME, TIME_BOUNDS, Contents, Variable, axes_among
from .files import PARTIAL, flush_to_disk, read_json, write_json
from .run_folder import NAME_IN_STORE, RunFolder
from .shares import SLAB_POINTS, Region, Share, region_from, slabs, within
from .turns import turns_along

# Format 2 is the one that netCDF's tools and older readers open too.
_FORMAT: Any = 2
_COMPRESSOR = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1, "blocksize": 0}
_DIMENSIONS = "_ARRAY_DIMENSIONS"
_SAMPLES_PER_CHUNK, _BOUNDS_PER_CHUNK = 2**14, 2**10
_CHUNK = re.compile(r"(\d+)(\.\d+)*")
_PARTIAL_FILE = re.compile(rf"({_CHUNK.pattern}|\.z\w+)(\.\w+)?{re.escape(PARTIAL)}")


class ZarrStore:
    def __init__(self, folder: RunFolder, storage: Storage, process: int, processes: int) -> None:
        self._folder, self._path, self._storage = folder, folder.output, storage
        self._process, self._processes = process, processes
        self._arrays: dict[str, zarr.Array[Any]] = {}
        self._turns: list[list[int]] = []
        """Along each axis, that of each block."""
        self._unflushed: set[str] = set()

    # On the first process.

    def exists(self) -> bool:
        if not self._path.is_dir():
            return self._path.exists()
        return any(name != NAME_IN_STORE for name in os.listdir(self._path))

    def is_halos(self) -> bool:
        # Attributes prove nothing: xarray copies them into stores of the user's own.
        return "arrays" in self._folder.read_notes()

    @contextlib.contextmanager
    def stored(self) -> Iterator[Contents]:
        """What the store holds now, but for arrays whose descriptions cannot be read."""
        attributes, variables = {}, {}
        with contextlib.suppress(OSError, ValueError):
            attributes = read_json(self._path / ".zattrs")
        for name in os.listdir(self._path):
            with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
                array = self._array(name)
                own: Any = array.attrs.asdict().copy()
                dimensions = tuple(own.pop(_DIMENSIONS, ()))
                read = functools.partial(self._read, name)
                variables[name] = Variable(dimensions, array.shape, array.dtype, own, read)
        try:
            yield Contents(attributes, variables)
        finally:
            self._arrays.clear()

    def require_whole(self) -> None:
        """Each chunk is checked as it is read."""

    def own_variables(self, stored: Contents | None = None) -> set[str]:
        """The arrays that halo wrote. Its notes name them, whatever is stored."""
        # A name that is no identifier could lead out of the store.
        return {name for name in self._folder.read_notes().get("arrays", []) if name.isidentifier()}

    def require_room(self, new: Contents, stored: Contents, added: Additions, resume: bool) -> None:
        """Refuse to write `new` if its names clash, or what the user has added could not stay."""
        on_disk = str.casefold if self._folder.ignores_case() else str
        own = set(map(on_disk, self.own_variables()))
        taken: dict[str, str] = {}
        for name in new.variables:
            if (other := taken.setdefault(on_disk(name), name)) != name:
                raise InputError(
                    f"the disk of {self._path} takes {other} and {name} for one name",
                    "Rename one of them, or write NetCDF: end the output's path in .nc.",
                )
            if on_disk(name) not in own and (self._path / name).exists():
                raise InputError(
                    f"{self._path / name} is in the way, and halo did not write it",
                    "Choose another path, or move it away.",
                )
        if misfit := first_misfit(added, stored, new, may_grow=False):
            raise InputError(
                f"halo did not write {self._path / misfit[0]}, "
                f"and this run would change its {misfit[1]}",
                "Move that folder out of the store, or start again at another path.",
            )
        for owner, attributes in added.attributes.items():
            if owner != DATASET and owner not in new.variables:
                raise InputError(
                    f"{self._path} holds {describe_attribute(owner, next(iter(attributes)))}, "
                    f"which halo did not write, and this run would remove {owner}",
                    "Choose another path, or move the store away.",
                )

    def create(self, new: Contents, notes: dict[str, Any]) -> None:
        """Replace what halo wrote here before, and nothing else."""
        old = self.own_variables()
        self._folder.write_notes(notes | {"arrays": sorted({*old, *new.variables})})
        self._folder.add_revision(dict.fromkeys(old, 0), replaces_all=True)
        (self._path / ".zmetadata").unlink(missing_ok=True)
        for name in old:
            if (self._path / name).is_dir():
                self._drop_chunks(name, 0)
                if name not in new.variables:
                    self._remove_empty_array(name)
        # The library's own way to make an array needs hard links, which not every disk has.
        self._write_json(".zgroup", {"zarr_format": _FORMAT})
        for name, variable in new.variables.items():
            (self._path / name).mkdir(exist_ok=True)
            chunks = _chunks_of(name, variable, self._storage)
            self._write_json(f"{name}/.zarray", _description(variable, chunks))
        self._write_fixed(new)
        self._folder.write_notes(notes | {"arrays": list(new.variables)})

    def extend(
        self, new: Contents, stored: Contents, kept: dict[str, int], is_changed: bool
    ) -> None:
        """Make room for `new`, and keep so many values along `TIME` and along `SERIES_TIME`."""
        lengths = {name: kept[along] for along in kept for name in new.computed_along(along)}
        sizes = {name: self._array(name).chunks[0] for name in lengths}
        records = new.computed_along(TIME)
        replaced = [
            name for name in lengths if is_changed or (name in records and sizes[name] == 1)
        ]
        first_chunks = {name: lengths[name] // sizes[name] for name in replaced}
        self._folder.add_revision(first_chunks, replaces_all=False)
        for name, length in lengths.items():
            whole_chunks = -(-length // sizes[name])
            self._drop_chunks(name, whole_chunks)
            stop = max(length, min(whole_chunks * sizes[name], stored.variables[name].shape[0]))
            rest = (slice(length, stop), *region_from(new.variables[name].shape[1:]))
            self._write(name, rest, np.full([span.stop - span.start for span in rest], np.nan))
        notes = self._folder.read_notes()
        self._folder.write_notes(notes | {"arrays": sorted({*notes["arrays"], *new.variables})})
        for name, variable in new.variables.items():
            # The library's own way to resize visits every chunk that could exist.
            chunks = self._array(name).chunks if name in stored.variables else None
            (self._path / name).mkdir(exist_ok=True)
            description = _description(
                variable, chunks or _chunks_of(name, variable, self._storage)
            )
            self._write_json(f"{name}/.zarray", description)
        self._write_fixed(new)
        for name in kept.keys() & new.variables.keys():
            self._drop_chunks(name, -(-new.variables[name].shape[0] // self._array(name).chunks[0]))

    def write_rows(self, first: int, rows: dict[str, NDArray[Any]]) -> None:
        for name, values in rows.items():
            region = (slice(first, first + len(values)), *region_from(values.shape[1:]))
            self._write(name, region, values)

    def _write_fixed(self, new: Contents) -> None:
        """Write all that is known before the run: the attributes and the coordinates."""
        for name, variable in new.variables.items():
            attributes = variable.attributes | {_DIMENSIONS: variable.dimensions}
            self._write_json(f"{name}/.zattrs", attributes)
        self._arrays.clear()
        for name, variable in new.variables.items():
            if variable.read:
                for part in _cut_at_chunks(region_from(variable.shape), self._array(name).chunks):
                    self._write(name, part, variable.read(part))
        self._write_json(".zattrs", new.attributes)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of files that are no part of the hierarchy
            zarr.consolidate_metadata(self._path, zarr_format=_FORMAT)
        self._unflushed.add(".zmetadata")

    def _write_json(self, file: str, data: Any) -> None:
        write_json(self._path / file, data)
        self._unflushed.add(file)

    def _drop_chunks(self, name: str, first: int) -> None:
        """Remove the chunks from this place along the first dimension on, and what a kill left."""
        for file in os.listdir(self._path / name):
            chunk = _CHUNK.fullmatch(file)
            if (chunk and int(chunk[1]) >= first) or _PARTIAL_FILE.fullmatch(file):
                (self._path / name / file).unlink()

    def _remove_empty_array(self, name: str) -> None:
        for file in (".zarray", ".zattrs"):
            (self._path / name / file).unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # the user has put something in it
            (self._path / name).rmdir()

    # On every process.

    def read_back(self, name: str, region: Region) -> Iterator[tuple[Region, NDArray[Any]]]:
        """This process's share of a region of an array, in parts."""
        parts = _cut_at_chunks(region, self._array(name).chunks)
        for part in itertools.islice(parts, self._process, None, self._processes):
            yield part, self._read(name, part)

    def open(self, shared: Iterable[str], window: Window) -> None:
        """`shared` names the arrays of which each process writes a part."""
        self._arrays.clear()
        grid = self._storage.grid
        chunks: list[set[tuple[bool, int]]] = [set() for _ in grid]
        for array in map(self._array, shared):
            dimensions: Any = array.attrs[_DIMENSIONS]
            for dimension, size in zip(dimensions, array.chunks, strict=True):
                for axis in axes_among(grid, [dimension]):
                    chunks[axis].add((dimension not in grid, size))
        self._turns = [turns_along(self._storage, window, *each) for each in enumerate(chunks)]

    def close(self) -> None:
        """A chunk is open only while it is being written."""

    def turns(self) -> int:
        return math.prod(max(each) + 1 for each in self._turns) if self._processes > 1 else 1

    def turn_of(self, rank: int) -> int:
        position = self._storage.decomposition.position(rank)
        turns = [each[block] for each, block in zip(self._turns, position, strict=True)]
        return int(np.ravel_multi_index(turns, [max(each) + 1 for each in self._turns]))

    def write_record(self, record: int, time: float, shares: Iterable[Share]) -> None:
        for name, _, region, values in shares:
            self._write(name, (slice(record, record + 1), *region), values[None])

    def write_masks(self, shares: Iterable[Share]) -> None:
        for name, _, region, values in shares:
            self._write(name, region, values)

    def flush(self) -> None:
        """Make what this process has written outlast a power cut. No other host can do that."""
        folders = {os.path.dirname(file) for file in self._unflushed}
        for each in (*self._unflushed, *folders):
            flush_to_disk(self._path / each)
        self._unflushed.clear()

    def _write(self, name: str, region: Region, values: NDArray[Any]) -> None:
        """One chunk at a time, so that the only copy is of one chunk."""
        array = self._array(name)
        for part in _cut_at_chunks(region, array.chunks):
            array[part] = values[within(part, region)]
            self._unflushed.add(self._chunk_file(name, part))

    def _read(self, name: str, region: Region) -> NDArray[Any]:
        """The library would make up the values of a chunk that is missing or cut short."""
        array = self._array(name)
        for part in _cut_at_chunks(region, array.chunks):
            _require_whole_chunk(self._path / self._chunk_file(name, part))
        try:
            return np.asarray(array[region])
        except (RuntimeError, ValueError) as error:
            raise OSError(f"a chunk of {name} is damaged") from error

    def _chunk_file(self, name: str, part: Region) -> str:
        pairs = zip(part, self._array(name).chunks, strict=True)
        return f"{name}/{'.'.join(str(span.start // size) for span, size in pairs) or 0}"

    def _array(self, name: str) -> zarr.Array[Any]:
        if name not in self._arrays:
            array = zarr.open_array(self._path / name, mode="r+", zarr_format=_FORMAT)
            self._arrays[name] = array.with_config({"write_empty_chunks": True})
        return self._arrays[name]


def _chunks_of(name: str, variable: Variable, storage: Storage) -> tuple[int, ...]:
    if variable.read and len(variable.shape) > 1:
        return tuple(span.stop for span in next(slabs(region_from(variable.shape))))
    if variable.read:
        return tuple(min(max(n, _SAMPLES_PER_CHUNK), SLAB_POINTS) for n in variable.shape)
    block = _chunk_shape(storage, variable)
    if name == TIME_BOUNDS and len(variable.shape) > 1 + len(block):
        return (_BOUNDS_PER_CHUNK, *variable.shape[1:])
    if variable.dimensions[:1] == (TIME,):
        return (1, *block)
    if not variable.has_gaps:  # a mask
        return block
    samples = min(_SAMPLES_PER_CHUNK, SLAB_POINTS // math.prod(variable.shape[1:]))
    return (max(1, samples), *variable.shape[1:])


def _description(variable: Variable, chunks: Sequence[int]) -> dict[str, Any]:
    """The contents of an array's .zarray file."""
    return {
        "zarr_format": _FORMAT,
        "shape": variable.shape,
        "chunks": chunks,
        "dtype": variable.dtype.str,
        "order": "C",
        "dimension_separator": ".",
        "filters": None,
        "compressor": _COMPRESSOR,
        "fill_value": "NaN" if variable.has_gaps else None,  # xarray would take a 0 for missing
    }


def _require_whole_chunk(file: Path) -> None:
    if not file.is_file():
        raise OSError(f"{file} is missing")
    if blosc_is_cut_short(file):
        raise OSError(f"{file} is cut short")


def _cut_at_chunks(region: Region, chunks: Sequence[int]) -> Iterator[Region]:
    along = [
        [
            slice(max(at, span.start), min(at + size, span.stop))
            for at in range(span.start // size * size, span.stop, size)
            if span.start < span.stop
        ]
        for span, size in zip(region, chunks, strict=True)
    ]
    return itertools.product(*along)


def _chunk_shape(storage: Storage, variable: Variable) -> tuple[int, ...]:
    """A block, or an equal part of a large one. An unsplit axis has room for its wall's face."""
    chunks = list(storage.most_cells)
    for axis, count in enumerate(storage.decomposition.counts):
        if count == 1 and not storage.grid.axes[axis].periodic:
            chunks[axis] += 1
    axes = axes_among(storage.grid, variable.dimensions)
    sizes = variable.shape[len(variable.shape) - len(axes) :]
    # A window may be smaller than a block.
    chunks = [min(chunks[axis], size + 1) for axis, size in zip(axes, sizes, strict=True)]
    for axis in range(len(chunks)):
        parts = -(-math.prod(chunks) // SLAB_POINTS)
        chunks[axis] = -(-chunks[axis] // parts)
    return tuple(chunks)
