"""Output as one NetCDF file, which the processes write in turn.

It has the classic layout, not HDF5's: every value has a fixed place, so a kill can spoil none but
the record being written, and other programs can read the file during the run.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from numpy.typing import NDArray

from ..declare.model import TOPOLOGY
from ..errors import InputError
from ..files.completeness import check_netcdf
from ..parallel.storage import Storage
from ..program.windows import Window
from .additions import Additions, first_misfit
from .conventions import (
    AXES_ATTRIBUTE,
    CELLS_ATTRIBUTE,
    COORDINATES_ATTRIBUTE,
    FORMAT_ATTRIBUTE,
    SERIES_TIME,
    TIME,
    VARIABLES_ATTRIBUTE,
    Contents,
    Variable,
)
from .files import flush_to_disk, written_whole
from .netcdf_names import as_characters, as_names
from .run_folder import RunFolder
from .shares import Region, Share, region_from, slabs, within

_FILL = "_FillValue"
_END = b"ends"  # marks the end of a file made in memory, since the library adds slack to it


class NetcdfStore:
    def __init__(self, folder: RunFolder, storage: Storage, process: int, processes: int) -> None:
        self._folder, self._path = folder, folder.output
        self._process, self._processes = process, processes
        self._file: Any = None
        self._record_bytes = 0

    # On the first process.

    def exists(self) -> bool:
        return self._path.exists()

    def is_halos(self) -> bool:
        # The attribute alone proves nothing: xarray copies it into files of the user's own.
        if self._folder.read_notes():
            with contextlib.suppress(OSError, KeyError), _dataset(self._path, "r") as file:
                is_classic = file.data_model.startswith("NETCDF3")
                can_grow = file.dimensions[TIME].isunlimited()
                return bool(is_classic and can_grow and FORMAT_ATTRIBUTE in file.ncattrs())
        return False

    @contextlib.contextmanager
    def stored(self) -> Iterator[Contents]:
        """What the file holds now. The values can be read until the block ends."""
        if not self.exists():
            yield Contents({}, {})
            return
        with _dataset(self._path, "r") as file:
            yield _contents(file)

    def require_whole(self) -> None:
        """The library would read zeros beyond the end of a file that is cut short."""
        try:
            check_netcdf(self._path, "it")
        except InputError as error:
            raise OSError(error.cause) from None

    def own_variables(self, stored: Contents) -> set[str]:
        """The variables that halo wrote. The file's attributes name them."""
        computed = stored.attributes.get(VARIABLES_ATTRIBUTE, "").split()
        faces = stored.attributes_by_owner().get(TOPOLOGY, {}).get("node_dimensions", "").split()
        axes = [name.removesuffix("_f") for name in faces]
        own = {TIME, SERIES_TIME, TOPOLOGY, *computed, *faces, *axes}
        for key in (CELLS_ATTRIBUTE, COORDINATES_ATTRIBUTE):
            own.update(stored.attributes.get(key, "").split())
        axes += stored.attributes.get(AXES_ATTRIBUTE, "").split()
        for name, each in stored.variables.items():
            if name in computed and each.dimensions[:1] == (SERIES_TIME,):
                own |= {f"{points}_{axis}" for points in each.dimensions[1:] for axis in axes}
        return own

    def require_room(self, new: Contents, stored: Contents, added: Additions, resume: bool) -> None:
        """Refuse to write `new` if what the user has added could not stay."""
        if not resume and (named := added.describe()):
            raise InputError(
                f"{self._path} holds {named[0]}, which halo did not write",
                "Choose another path, or move the file away.",
            )
        if misfit := first_misfit(added, stored, new, may_grow=True):
            raise InputError(
                f"{self._path} holds the variable {misfit[0]}, which halo did not write, "
                f"and this run would change its {misfit[1]}",
                "Keep output.every as it was, and end no earlier than the file's last time.",
            )

    def create(self, new: Contents, notes: dict[str, Any]) -> None:
        self._folder.write_notes(notes)
        self._replace(new, Contents({}, {}), {TIME: 0, SERIES_TIME: 0})

    def extend(
        self, new: Contents, stored: Contents, kept: dict[str, int], is_changed: bool
    ) -> None:
        """Make room for `new`, and keep so many values along `TIME` and along `SERIES_TIME`."""
        old_attributes = stored.attributes_by_owner()
        is_as_stored = all(
            str(old_attributes.get(owner, {}).get(key)) == str(value)
            for owner, attributes in new.attributes_by_owner().items()
            for key, value in attributes.items()
        )
        have, want = stored.sizes(), new.sizes()
        fits = have[TIME] <= want[TIME] and have.get(SERIES_TIME) == want.get(SERIES_TIME)
        # If all is so, what lies beyond the checkpoint will be written again with the same values.
        if is_changed or not (is_as_stored and fits):
            self._replace(new, stored, kept)

    def _replace(self, new: Contents, stored: Contents, kept: dict[str, int]) -> None:
        """Write the file anew. Variables that only `stored` has are the user's, and stay whole."""
        added = {n: each for n, each in stored.variables.items() if n not in new.variables}
        records = min(kept[TIME], stored.sizes().get(TIME, 0))
        times = max([records, *(each.shape[0] for each in added.values() if _is_record(each))])
        variables = {name: as_characters(each) for name, each in new.variables.items()}
        whole = Contents(new.attributes, variables | added)
        with written_whole(self._path.resolve()) as partial:  # a link stays a link
            _define(partial, whole, times)
            with _dataset(partial, "r+") as file:
                for name, each in whole.variables.items():
                    if each.read:
                        shape = (times,) if name == TIME else each.shape
                        _copy(each, file[name], shape)
                    elif name in stored.variables:
                        lengths = kept | {TIME: records}
                        shape = tuple(map(lengths.get, each.dimensions, each.shape))
                        _copy(stored.variables[name], file[name], shape)
            self._folder.add_revision({}, replaces_all=True)

    def write_rows(self, first: int, rows: dict[str, NDArray[Any]]) -> None:
        with self._writing() as file:
            for name, values in rows.items():
                file[name][first : first + len(values)] = values

    # On every process.

    def read_back(self, name: str, region: Region) -> Iterator[tuple[Region, NDArray[Any]]]:
        """This process's share of a region of a variable, in parts."""
        with _dataset(self._path, "r") as file:
            for part in itertools.islice(slabs(region), self._process, None, self._processes):
                yield part, file[name][part]

    def open(self, shared: Iterable[str], window: Window) -> None:
        """The file stays open, since the library reads 4 MB of it whenever it opens it."""
        with _as_os_error():
            # With "s", the library keeps no copy of what another process may have changed.
            mode: Any = "r+s" if self._processes > 1 else "r+"
            self._file = netCDF4.Dataset(self._path.absolute(), mode)
            self._file.set_auto_maskandscale(False)
            self._file.set_auto_chartostring(False)
            if self._process:  # the first process fills each new record with NaN
                self._file.set_fill_off()
            variables = _contents(self._file).variables.values()
            self._record_bytes = sum(_bytes(each) for each in variables if _is_record(each))

    def close(self) -> None:
        if self._file is not None:
            with contextlib.suppress(RuntimeError):  # each write has reported its own failure
                self._file.close()
            self._file = None

    def turns(self) -> int:
        return self._processes

    def turn_of(self, rank: int) -> int:
        return self._process

    def write_record(self, record: int, time: float, shares: Iterable[Share]) -> None:
        with self._writing() as file:
            if self._process == 0:
                if len(file[TIME]) <= record:
                    _reserve(self._path, self._record_bytes)
                file[TIME][record] = time
            for name, _, region, values in shares:
                for part in slabs(region):
                    file[name][(record, *part)] = values[within(part, region)]

    def write_masks(self, shares: Iterable[Share]) -> None:
        with self._writing() as file:
            for name, _, region, values in shares:
                for part in slabs(region):
                    file[name][part] = values[within(part, region)]

    def flush(self) -> None:
        flush_to_disk(self._path)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[Any]:
        # A network file system passes changes between hosts only when a file is opened or closed.
        with self._path.open("r+b"), _as_os_error():
            yield self._file
            self._file.sync()


@contextlib.contextmanager
def _as_os_error() -> Iterator[None]:
    """The library reports a failed write as a RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        raise OSError(str(error)) from error


@contextlib.contextmanager
def _dataset(path: Path, mode: Any) -> Iterator[Any]:
    with _as_os_error(), netCDF4.Dataset(path.absolute(), mode) as file:
        file.set_auto_maskandscale(False)
        file.set_auto_chartostring(False)
        yield file


def _contents(file: Any) -> Contents:
    attributes, variables = file.__dict__, {}
    computed = [SERIES_TIME, *attributes.get(VARIABLES_ATTRIBUTE, "").split()]
    coordinates = attributes.get(COORDINATES_ATTRIBUTE, "").split()
    for name, each in file.variables.items():
        own = each.__dict__
        if name in computed or name in coordinates:
            own.pop(_FILL, None)
        variable = Variable(each.dimensions, each.shape, each.dtype, own, each.__getitem__)
        variables[name] = as_names(variable) if name in coordinates else variable
    return Contents(attributes, variables)


def _copy(source: Variable, target: Any, shape: tuple[int, ...]) -> None:
    assert source.read
    for part in slabs(region_from(shape)):
        target[part] = source.read(part)


def _is_record(variable: Variable) -> bool:
    return variable.dimensions[:1] == (TIME,)


def _bytes(variable: Variable) -> int:
    """The room that a variable takes in the file, or in each record if it lies along `TIME`."""
    shape = variable.shape[1:] if _is_record(variable) else variable.shape
    return -(-math.prod(shape) * variable.dtype.itemsize // 4) * 4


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


def _define(path: Path, contents: Contents, records: int) -> None:
    """Lay out an empty file, with room for so many records.

    The library crashes if the disk fills up meanwhile. So it makes a blank header in memory, and
    goes on in the file only once all the room is claimed. The header is as large as it will ever
    be, or each new attribute would move all the values.
    """
    others = {name: each for name, each in contents.variables.items() if name != TOPOLOGY}
    record_bytes = sum(_bytes(each) for each in others.values() if _is_record(each))
    fixed_bytes = sum(_bytes(each) for each in others.values() if not _is_record(each))
    is_large = max(record_bytes, fixed_bytes) >= 2**31
    kind: Any = "NETCDF3_64BIT_DATA" if is_large else "NETCDF3_64BIT_OFFSET"
    blank: Any = netCDF4.Dataset(path.name, "w", format=kind, memory=1)
    blank.setncattr("room", " " * _most_header_bytes(contents))
    blank.createVariable(TOPOLOGY, np.int32)[...] = int.from_bytes(_END, "big")
    image = bytes(blank.close())
    path.write_bytes(image[: image.index(_END) + len(_END)])
    _reserve(path, fixed_bytes + records * record_bytes)
    claimed = path.stat().st_size
    with _dataset(path, "r+") as file:
        file.delncattr("room")
        file.setncatts(contents.attributes)
        file[TOPOLOGY].setncatts(contents.variables[TOPOLOGY].attributes)
        for name, size in contents.sizes().items():
            file.createDimension(name, None if name == TIME else size)
        for name, each in others.items():
            attributes = dict(each.attributes)
            fill = attributes.pop(_FILL, np.nan if each.has_gaps else None)
            made = file.createVariable(name, each.dtype, each.dimensions, fill_value=fill)
            made.setncatts(attributes)
    os.truncate(path, claimed)  # the library writes a header in whole pages


def _most_header_bytes(contents: Contents) -> int:
    names = [*contents.variables, *contents.sizes()]
    size = sum(8 * len(each.dimensions) for each in contents.variables.values())
    for attributes in contents.attributes_by_owner().values():
        names += attributes
        for value in attributes.values():
            size += len(value.encode()) if isinstance(value, str) else np.asarray(value).nbytes
    return size + sum(len(name.encode()) + 96 for name in names)  # with types, counts and offsets
