"""xarray's stores for an output, which refuse to read values that a later run has replaced."""

from __future__ import annotations

import functools
import logging
from pathlib import Path
from typing import Any

import netCDF4
import zarr.storage
from xarray import backends

from ..errors import InputError
from ..files.completeness import check_netcdf
from .run_folder import RunFolder, is_netcdf


def guarded_store(path: Path) -> backends.AbstractDataStore:
    if not is_netcdf(path):
        return backends.ZarrStore.open_group(_GuardedFolder(path), mode="r", consolidated=None)
    try:
        check_netcdf(path, str(path))
    except InputError as error:  # the earlier records are still worth reading
        logging.getLogger("halo").warning("halo: %s. What is lost reads as zeros.", error.cause)
    # An open file keeps its values, but xarray may close it and open the same path again.
    opener = functools.partial(_open_netcdf, path, tuple(RunFolder(path).revisions()))
    return backends.NetCDF4DataStore(backends.CachingFileManager(opener, mode="r"), mode="r")


def _open_netcdf(path: Path, known: tuple[str, ...], mode: Any) -> netCDF4.Dataset:
    if tuple(RunFolder(path).revisions()) != known:
        raise _replaced(path)
    return netCDF4.Dataset(path, mode)


class _GuardedFolder(zarr.storage.LocalStore):
    def __init__(self, root: Path, *, read_only: bool = True) -> None:
        super().__init__(root, read_only=read_only)
        self._known = RunFolder(root).revisions()

    async def get(self, key: str, *arguments: Any, **options: Any) -> Any:
        value = await super().get(key, *arguments, **options)
        name, _, chunk = key.partition("/")
        place = chunk.partition(".")[0]
        if place.isdecimal() and not self._is_unchanged(name, int(place)):
            raise _replaced(self.root)
        return value

    def _is_unchanged(self, name: str, place: int) -> bool:
        """Whether the array's chunks at this place along its first dimension are as they were."""
        now = RunFolder(self.root).revisions()
        later = [first for revision, first in now.items() if revision not in self._known]
        is_same_output = self._known.keys() <= now.keys()
        return is_same_output and all(place < each[name] for each in later if name in each)


def _replaced(path: Path) -> InputError:
    return InputError(
        f"{path} has been written again since this dataset was opened",
        "Open it again for the new values. To keep the old ones, call .load() on the dataset "
        "before the next run, or give each run a path of its own.",
    )
