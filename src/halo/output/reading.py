"""Opens a run's output for xarray and xgcm."""

from __future__ import annotations

import importlib.metadata
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .conventions import (
    FOLD_ATTRIBUTE,
    FORMAT_ATTRIBUTE,
    FORMAT_VERSION,
    MEASURES_ATTRIBUTE,
    PERIODIC_ATTRIBUTE,
    SERIES_TIME,
    TIME,
    TIME_BOUNDS,
)
from .staggering import position_of_faces, shares_inside

if TYPE_CHECKING:
    import xarray

# An output within both limits is read at once, so that no later run can take its values away.
_MOST_BYTES_AT_ONCE, _MOST_RECORDS_AT_ONCE = 2**24, 200
_INSTALL_XGCM = 'Run `pip install "xgcm>=0.10"`.'


def open_output(path: str | os.PathLike[str]) -> xarray.Dataset:
    """A run's output, in either format. Times stay numbers.

    A large output is read on demand. Reading values that a later run has replaced is an error.
    """
    import xarray

    from .guarded_stores import guarded_store

    file = Path(path).expanduser()
    if not os.path.exists(file):
        raise InputError(f"there is no {file}", "Check the path, or make it with `halo run`.")
    try:
        store = guarded_store(file.absolute())
        dataset = xarray.open_dataset(store, decode_times=False, decode_timedelta=False)
        dataset = _without_spare_room(dataset)
        if TIME_BOUNDS in dataset.coords:
            dataset[TIME_BOUNDS].variable.load()
        version = int(dataset.attrs.get(FORMAT_ATTRIBUTE, 0))
        records = sum(each.sizes.get(TIME, 0) for each in dataset.data_vars.values())
        if dataset.nbytes <= _MOST_BYTES_AT_ONCE and records <= _MOST_RECORDS_AT_ONCE:
            dataset.load()
    except (OSError, ValueError, KeyError, TypeError, RuntimeError):
        raise InputError(
            f"{file} is not a run's output, or is damaged",
            "Name the .zarr store or .nc file that the run wrote.",
        ) from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{file} has format {version}, and this halo reads up to {FORMAT_VERSION}",
            "Upgrade halo.",
        )
    dataset.encoding["source"] = str(file.absolute())
    return dataset


def _without_spare_room(dataset: xarray.Dataset) -> xarray.Dataset:
    """An open-ended run that is going on, or was killed, has room whose times are still NaN."""
    for clock in (TIME, SERIES_TIME):
        if clock in dataset.indexes and (unknown := dataset[clock].isnull().values).any():
            whole, dataset = dataset, dataset.isel({clock: slice(int(unknown.argmax()))})
            dataset.set_close(whole.close)
    return dataset


def xgcm_grid(output: xarray.Dataset | str | os.PathLike[str]) -> Any:
    """An `xgcm.Grid` for a run's output, which knows its periodic axes, fold and metrics."""
    try:
        import xgcm
    except ImportError:
        raise InputError("xgcm is not installed", _INSTALL_XGCM) from None
    version = importlib.metadata.version("xgcm")
    if tuple(map(int, version.split(".")[:2])) < (0, 10):
        raise InputError(f"xgcm {version} is too old", _INSTALL_XGCM)

    dataset = open_output(output) if isinstance(output, str | os.PathLike) else output
    if PERIODIC_ATTRIBUTE not in dataset.attrs:
        raise InputError(
            "this dataset lacks halo's attributes", "Pass the output's path, or the whole dataset."
        )
    periodic = dataset.attrs[PERIODIC_ATTRIBUTE].split()
    coords: dict[str, dict[str, str]] = {}
    padding: dict[str, Any] = {}
    for name, centres in dataset.coords.items():
        if f"{name}_f" not in dataset.dims or name not in dataset.dims:
            continue
        letter, faces = centres.axis, f"{name}_f"
        coords[letter] = {"center": str(name), position_of_faces(dataset, str(name)): faces}
        padding[letter] = "periodic" if name in periodic else "extend"
        if name == dataset.attrs.get(FOLD_ATTRIBUTE) and "x" in dataset.dims:
            padding[letter] = {"fold": "corner", "south": "extend"}
    if MEASURES_ATTRIBUTE in dataset.attrs:
        from .measured_grid import MeasuredGrid

        return MeasuredGrid(dataset, coords, padding=padding, autoparse_metadata=False)

    metrics, widths = {}, {}
    for letter, dimensions in coords.items():
        metrics[letter,] = [f"d{dimension}" for dimension in dimensions.values()]
        for dimension in dimensions.values():
            width = dataset[dimensions["center"]].cell_width * shares_inside(dataset, dimension)
            widths[f"d{dimension}"] = (dimension, width)
    return xgcm.Grid(
        dataset.assign_coords(widths),
        coords=coords,
        padding=padding,
        metrics=metrics,
        autoparse_metadata=False,
    )
