"""Opens data without reading it: NetCDF, Zarr, .npy, raw binary, or an array in memory."""

from __future__ import annotations

import base64
import contextlib
import logging
import math
import os
import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, suggest, under
from .completeness import check_byte_order, check_netcdf, check_zarr
from .data import Data
from .decoding import RANGE, ZERO_IS_UNCLEAR, Decoder
from .indexing import Indices, covered, covering_runs, taken

_log = logging.getLogger("halo")
_POINTING_ATTRIBUTES = ("bounds", "climatology", "edges", "grid_mapping")
_UNREADABLE = (OSError, ValueError, RuntimeError, EOFError, KeyError, TypeError, OverflowError)


@dataclass(frozen=True)
class Opened:
    """A variable that is ready to be read, and the variables that may say where its values lie."""

    values: Any
    """The stored numbers. It has a shape, and reads only what is sliced from it."""
    dims: tuple[str, ...] | None = None
    """The model's names for its dimensions, if they have names."""
    coordinates: Mapping[str, Any] = field(default_factory=dict)
    """Its coordinates, as xarray variables under the file's own names."""
    others: Mapping[str, Any] = field(default_factory=dict)
    """The file's other variables."""
    slices_are_copies: bool = False
    """Whether what is sliced from `values` belongs to nobody else."""

    def coordinate(self, dimension: int) -> Any | None:
        """The xarray variable that has the name of this dimension, and lies along it."""
        if not self.coordinates:
            return None
        found = self.coordinates.get(own := self.values.dims[dimension])
        return found if found is not None and found.dims == (own,) else None

    def read(self, indices: Sequence[Indices], dtype: Any) -> NDArray[Any]:
        """A new array of the values at these indices of each dimension, with NaN for gaps."""
        runs, decoder = [covering_runs(each) for each in indices], decoder_of(self.values)

        def assembled(chosen: tuple[slice, ...]) -> NDArray[Any]:
            if len(chosen) == len(runs):
                return decoder.decode(np.asanyarray(self.values[chosen]), dtype)
            parts = [assembled((*chosen, run)) for run in runs[len(chosen)]]
            return parts[0] if len(parts) == 1 else np.concatenate(parts, len(chosen))

        held = assembled(())
        values = taken(held, list(map(np.searchsorted, map(covered, runs), indices)))
        is_own = self.slices_are_copies and values.flags.writeable and values.size == held.size
        return values if is_own or not np.may_share_memory(values, held) else values.copy()


def decoder_of(array: Any) -> Decoder:
    return Decoder(array.dtype, getattr(array, "attrs", {}), getattr(array, "encoding", {}))


def positions_in(coordinate: Any) -> NDArray[Any]:
    """A coordinate's values. They must fit the grid, so a careless valid range can be ignored."""
    attrs = {key: each for key, each in coordinate.attrs.items() if key not in RANGE}
    return Decoder(coordinate.dtype, attrs, coordinate.encoding).decode(coordinate.values)


def without_stale_range(array: Any, *, warn: bool = False) -> Any:
    """An xarray array with its valid range only if its values seem to be those of a file.

    Arithmetic keeps the attributes, though they then describe other values.
    """
    array = array.copy(deep=False)
    for coordinate in array.coords.values():
        coordinate.attrs = {key: each for key, each in coordinate.attrs.items() if key not in RANGE}
    is_from_file = "source" in array.encoding or "preferred_chunks" in array.encoding  # or Zarr
    is_unread = is_from_file and not array.variable._in_memory
    if is_unread or RANGE.isdisjoint(array.attrs) or array.dtype.kind not in "iuf":
        return array
    count, looks_stored = decoder_of(array).count_invalid(array.values)
    applies = is_from_file and looks_stored
    if count and warn:
        _log.warning(
            f"halo: an array in memory has {count} of its values outside its valid range. They "
            f"are read as {'missing' if applies else 'they are'}. To be certain, delete that "
            "attribute, and put NaN where values are missing."
        )
    if count and not applies:
        array.attrs = {key: each for key, each in array.attrs.items() if key not in RANGE}
    return array


@contextlib.contextmanager
def opened(
    data: Data, shape: tuple[int, ...] | None = None, *, first_time: bool = False
) -> Iterator[Opened]:
    """Opens the data, and turns any failure to read it into an InputError.

    `shape` is that of a raw file which states none. By default it has one dimension.
    The first time, it also looks over all the chunks of a Zarr array, and gives any warnings.
    """
    with contextlib.ExitStack() as stack:
        try:
            source = _open(data, shape, stack, first_time)
            if data.extent:
                source = _with_extent(source, data.extent)
            decoder = decoder_of(source.values)  # refuses bad attributes before anything is read
            if first_time and decoder.range_fault:
                _log.warning(
                    f"halo: in {data.file or 'an array'}, {decoder.range_fault}, so it is ignored."
                )
            yield source
        except InputError:
            raise
        except (*_UNREADABLE, zlib.error) as error:
            reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise InputError(
                f"cannot read {data.file or 'the array'}: {reason}",
                "Data comes from whole NetCDF, Zarr or .npy files. A raw binary needs a `dtype`.",
            ) from None


def _with_extent(source: Opened, extent: Mapping[str, tuple[float, float]]) -> Opened:
    """The data with the coordinates and the edges of equal cells along these dimensions."""
    import xarray  # slow to import

    if source.dims is None:
        cause = "the data's dimensions have no names"
        raise InputError(cause, "Name them with `dims: [...]`.", path=("extent",))
    values, coordinates, others = source.values, dict(source.coordinates), dict(source.others)
    if not hasattr(values, "dims"):
        values = xarray.Variable(source.dims, values)
    for dim, (first, last) in extent.items():
        with under("extent", dim):
            if dim not in source.dims:
                raise InputError(f"the data has no dimension '{dim}'", suggest(dim, source.dims))
            if (own := values.dims[source.dims.index(dim)]) in coordinates:
                raise InputError(f"the data has coordinates of its own along {dim}", "Remove this.")
            if first == last:
                raise InputError("the cells have no width", "Give two different edges.")
        edges, name = np.linspace(first, last, values.sizes[own] + 1), f"edges of {own}"
        coordinates[own] = xarray.Variable(own, (edges[:-1] + edges[1:]) / 2, {"edges": name})
        others[name] = xarray.Variable((name,), edges)
    return replace(source, values=values, coordinates=coordinates, others=others)


def raw_count(data: Data) -> int:
    """How many numbers a raw binary file holds."""
    require_file(data._path)
    size, width = os.path.getsize(data._path), np.dtype(data.dtype).itemsize
    if not size or size % width:
        cause = f"{data.file} has {size} bytes, and each {data.dtype} takes {width}"
        raise InputError(cause, "Check the file and its `dtype`.")
    return size // width


def require_file(path: str) -> None:
    if not os.path.exists(path):
        raise InputError(
            f"there is no file {path}",
            "Check the path. In a model file, it starts from that file's folder.",
            path=("file",),
        )


def _open_raw(data: Data, shape: tuple[int, ...] | None) -> Any:
    count = raw_count(data)
    shape = data.shape or shape or (count,)
    if math.prod(shape) != count:
        raise InputError(
            f"{data.file} holds {count} numbers of type {data.dtype}, "
            f"and the shape {list(shape)} has {math.prod(shape)}",
            "Check the file, its `dtype` and its `shape`.",
        )
    return np.memmap(data._path, np.dtype(data.dtype), "r", shape=shape)


def _open(
    data: Data, shape: tuple[int, ...] | None, stack: contextlib.ExitStack, first_time: bool
) -> Opened:
    if data.file is None and hasattr(data.array, "coords"):
        return _named(data, without_stale_range(data.array, warn=first_time))
    if data.file is None:
        return _named(data, data.array if hasattr(data.array, "shape") else np.ma.array(data.array))
    require_file(data._path)
    if data.dtype:
        values = _open_raw(data, shape)
        if first_time:
            check_byte_order(values, data.file)
        return _named(data, values)
    if data._path.lower().endswith(".npy"):
        return _named(data, np.lib.format.open_memmap(data._path, mode="r"))
    import xarray  # slow to import

    is_zarr = os.path.isdir(data._path)
    raw: Any = dict.fromkeys(("mask_and_scale", "decode_times", "decode_timedelta", "cache"), False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Object at .* is not recognized")  # such as checkpoints
        if is_zarr:  # with this flag, xarray does not fail on a _FillValue that others wrote
            store = xarray.backends.ZarrStore.open_group(
                data._path, mode="r", consolidated=False, use_zarr_fill_value_as_mask=True
            )
            dataset = xarray.open_dataset(store, **raw)
        else:
            dataset = xarray.open_dataset(data._path, engine="netcdf4", **raw)
    stack.enter_context(dataset)
    if not is_zarr:
        check_netcdf(Path(data._path), data.file)
    name = _variable_name(data, dataset)
    others = {str(key): each for key, each in dataset.variables.items() if key != name}
    if is_zarr:
        for key, variable in dataset.variables.items():
            if key == name or key in dataset[name].coords or variable.ndim == 1:
                _set_zarr_fill(variable, os.path.join(data._path, str(key)))
    source = _named(data, dataset[name], others)
    if is_zarr and first_time:
        decoder = Decoder(source.values.dtype, source.values.attrs, {})
        check_zarr(Path(data._path, name), data.file, decoder)
    return replace(source, slices_are_copies=True)


def _variable_name(data: Data, dataset: Any) -> str:
    variables = list(map(str, dataset.data_vars))
    attributes = [each.attrs for each in dataset.variables.values()]
    describing = {str(each.get(key)) for each in attributes for key in _POINTING_ATTRIBUTES}
    if data.variable is None and len(proper := set(variables) - describing or variables) == 1:
        return next(iter(proper))
    if data.variable is None or data.variable not in dataset.variables:
        lack = f"has no variable '{data.variable}'" if data.variable else "needs a `variable`"
        remedy = suggest(data.variable or "", variables)
        raise InputError(f"{data.file} {lack}", remedy, path=("variable",))
    return data.variable


def _named(data: Data, array: Any, others: Mapping[str, Any] | None = None) -> Opened:
    if np.dtype(array.dtype).kind not in "biuf":
        raise InputError(f"the data is of type {array.dtype}", "Give real numbers.")
    if data.dims is not None and len(data.dims) != len(array.shape):
        raise InputError(
            f"this names {len(data.dims)} dimensions, and the data has shape {array.shape}",
            "Give one name for each.",
            path=("dims",),
        )
    if not hasattr(array, "coords"):
        return Opened(array, data.dims)
    coordinates = {str(name): each.variable for name, each in array.coords.items()}
    dims = data.dims or tuple(map(str, array.dims))
    return Opened(array.variable, dims, coordinates, others or {})


def _set_zarr_fill(variable: Any, path: str) -> None:
    """Gives the variable the `_FillValue` that its Zarr array means.

    In Zarr 2, xarray stores that as the array's fill_value. But 0 is only Zarr's default.
    """
    import zarr

    array = zarr.open_array(path, mode="r")
    variable.attrs.pop("_FillValue", None)
    stated = array.attrs.get("_FillValue")
    if isinstance(stated, str) and stated.endswith("="):  # how xarray writes a float in Zarr 3
        variable.attrs["_FillValue"] = np.frombuffer(base64.b64decode(stated), "<f8")
    elif stated is not None:
        variable.attrs["_FillValue"] = stated
    elif array.metadata.zarr_format == 2 and array.dtype.kind in "iuf":
        names_gaps = any(key.startswith(("missing_value", "valid_")) for key in variable.attrs)
        if array.fill_value != 0:
            variable.attrs["_FillValue"] = array.fill_value
        elif np.any(variable.attrs.get("add_offset", 0)) and not names_gaps:
            variable.encoding[ZERO_IS_UNCLEAR] = True  # a gap would pass for a likely value
