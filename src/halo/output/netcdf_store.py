"""Output as one NetCDF file, which the processes write in turn.

It has the classic layout, not HDF5's: every value has a fixed place, so a kill can spoil none but
the record being written, and other programs can read the file during the run.
"""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from numpy.typing import NDArray

from ..parallel.storage import Storage
from .conventions import FORMAT_ATTRIBUTE, TIME, Layout
from .files import flush_to_disk, written_whole
from .run_folder import RunFolder
from .shares import Share, slabs, within


class NetcdfStore:
    def __init__(self, folder: RunFolder, storage: Storage) -> None:
        self._folder, self._path = folder, folder.output

    # On the first process.

    def exists(self) -> bool:
        return self._path.exists()

    def is_halos(self) -> bool:
        # xarray copies attributes into files of the user's own, and those are HDF5.
        with contextlib.suppress(OSError), _opened(self._path, "r") as file:
            return FORMAT_ATTRIBUTE in file.ncattrs() and file.data_model.startswith("NETCDF3")
        return False

    def require_room_for(self, names: Iterable[str]) -> None:
        """The file is halo's as a whole."""

    def create(self, layout: Layout, notes: dict[str, Any]) -> None:
        self._folder.write_notes(notes)
        with written_whole(self._path) as partial:
            _define(partial, layout)

    def times(self) -> NDArray[np.float64]:
        with _opened(self._path, "r") as file:
            return np.asarray(file[TIME][:])

    def extend(self, layout: Layout, records: int, samples: int) -> None:
        """Keep so many records and samples, and make room for those of `layout`."""
        with _opened(self._path, "r") as old:
            if old.halo_model == layout.attributes["halo_model"]:
                return  # whatever lies beyond will be written again, with the same values
            records = min(records, len(old[TIME]))
            with written_whole(self._path) as partial:
                _define(partial, layout)
                _reserve(partial, records * _record_bytes(layout))
                with _opened(partial, "r+") as new:
                    new[TIME][:records] = layout.fixed[TIME].values[:records]
                    for name, pending in layout.records.items():
                        whole = tuple(slice(0, size) for size in pending.shape[1:])
                        for record in range(records):
                            for part in slabs(whole):
                                new[name][(record, *part)] = old[name][(record, *part)]
                    for name in layout.series:
                        new[name][:samples] = old[name][:samples]

    def write_series(self, first: int, samples: dict[str, NDArray[Any]]) -> None:
        with _opened(self._path, "r+") as file:
            for name, values in samples.items():
                file[name][first : first + len(values)] = values

    def flush(self, layout: Layout, records: int) -> None:
        flush_to_disk(self._path)

    # On every process.

    def open(self, layout: Layout) -> None:
        """The file is open only while it is being written."""

    def turns(self, processes: int) -> int:
        return processes

    def turn_of(self, rank: int, process: int) -> int:
        return process

    def write_record(self, layout: Layout, record: int, shares: Iterable[Share]) -> None:
        with _opened(self._path, "r") as file:
            is_new = len(file[TIME]) <= record
        if is_new:
            _reserve(self._path, _record_bytes(layout))
        with _opened(self._path, "r+") as file:
            file[TIME][record] = layout.fixed[TIME].values[record]
            for name, _, region, values in shares:
                for part in slabs(region):
                    file[name][(record, *part)] = values[within(part, region)]


@contextlib.contextmanager
def _opened(path: Path, mode: Any, **options: Any) -> Iterator[Any]:
    try:
        with netCDF4.Dataset(path.absolute(), mode, **options) as file:
            file.set_auto_maskandscale(False)
            yield file
    except RuntimeError as error:  # how the library reports a failed write
        raise OSError(str(error)) from error


def _record_bytes(layout: Layout) -> int:
    points = sum(math.prod(pending.shape[1:]) for pending in layout.records.values())
    return layout.fixed[TIME].values.itemsize + points * np.dtype(layout.dtype).itemsize


def _reserve(path: Path, size: int) -> None:
    """Claim room at the file's end first: a record that is cut short would read as zeros."""
    with path.open("r+b") as file:
        end = file.seek(0, os.SEEK_END)
        try:
            if size and hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), end, size)
            else:
                file.truncate(end + size)
        except OSError:
            file.truncate(end)
            raise


def _define(path: Path, layout: Layout) -> None:
    pending = layout.records | layout.series
    fixed_bytes = sum(each.values.nbytes for each in layout.fixed.values())
    fixed_bytes += sum(8 * math.prod(each.shape) for each in layout.series.values())
    is_large = max(_record_bytes(layout), fixed_bytes) >= 2**31
    kind: Any = "NETCDF3_64BIT_DATA" if is_large else "NETCDF3_64BIT_OFFSET"
    # The library does not survive a failure while it lays out a file, so it does that in memory.
    file: Any = netCDF4.Dataset(path.name, "w", format=kind, memory=1)
    file.setncatts(layout.attributes)
    shapes = {each.dimensions: each.values.shape for each in layout.fixed.values()}
    sizes = {name: size for key in shapes for name, size in zip(key, shapes[key], strict=True)}
    for name, size in sizes.items():
        file.createDimension(name, None if name == TIME else size)
    for name, variable in layout.fixed.items():
        made = file.createVariable(name, variable.values.dtype, variable.dimensions)
        made.setncatts(variable.attributes)
        if name != TIME:
            made[...] = variable.values
    for name, each in pending.items():
        made = file.createVariable(name, layout.dtype, each.dimensions, fill_value=np.nan)
        made.setncatts(each.attributes)
    path.write_bytes(file.close())
