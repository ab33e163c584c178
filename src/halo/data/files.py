"""Opens data without reading it: NetCDF, Zarr, .npy, or an array in memory."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..declare.data import Data
from ..errors import InputError, suggest

_UNWRITTEN = 9.969209968386869e36  # what NetCDF leaves where nothing was written
_MOST_RUNS = 3


@dataclass(frozen=True)
class Opened:
    values: Any
    """Has a shape, and reads only what is sliced from it."""
    dims: tuple[str, ...] | None = None
    coordinates: Mapping[str, Any] = field(default_factory=dict)
    """xarray variables, by dimension."""

    def read(self, indices: Sequence[NDArray[np.int64]], dtype: Any) -> NDArray[Any]:
        """These indices of each dimension. What is missing or infinite comes as NaN."""
        runs = [_runs(each) for each in indices]

        def assembled(chosen: tuple[slice, ...]) -> NDArray[Any]:
            if len(chosen) < len(runs):
                parts = [assembled((*chosen, run)) for run in runs[len(chosen)]]
                return parts[0] if len(parts) == 1 else np.concatenate(parts, len(chosen))
            part = self.values[chosen]
            with np.errstate(over="ignore"):
                return np.ma.filled(np.asanyarray(part).astype(dtype), np.nan)

        held = [np.concatenate([np.arange(run.start, run.stop) for run in each]) for each in runs]
        values = np.asarray(assembled(())[np.ix_(*map(np.searchsorted, held, indices))])
        return np.where(np.isinf(values) | (values == _UNWRITTEN), np.nan, values)


def _runs(indices: NDArray[np.int64]) -> list[slice]:
    """Slices that cover the indices. Around a periodic axis, a block's are at both ends."""
    distinct = np.unique(indices)
    runs = np.split(distinct, np.flatnonzero(np.diff(distinct) > 1) + 1)
    runs = runs if len(runs) <= _MOST_RUNS else [distinct]
    return [slice(int(run[0]), int(run[-1]) + 1) for run in runs]


@contextlib.contextmanager
def opened(data: Data) -> Iterator[Opened]:
    with contextlib.ExitStack() as stack:
        try:
            yield _named(data, _open(data, stack))
        except InputError:
            raise
        except (OSError, ValueError, RuntimeError, EOFError, KeyError, TypeError) as error:
            reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise InputError(
                f"cannot read {data.file or 'the array'}: {reason}",
                "Data comes from whole NetCDF, Zarr or .npy files.",
            ) from None


def _open(data: Data, stack: contextlib.ExitStack) -> Any:
    if data.file is None:
        return data.array if hasattr(data.array, "shape") else np.asarray(data.array)
    if not os.path.exists(data._path):
        raise InputError(
            f"there is no file {data._path}",
            "Check the path. In a model file, it starts from that file's folder.",
            path=("file",),
        )
    if data._path.lower().endswith(".npy"):
        return np.lib.format.open_memmap(data._path, mode="r")
    import xarray  # slow to import

    options: dict[str, Any] = {"engine": "netcdf4"}
    if os.path.isdir(data._path):
        options = {"engine": "zarr", "consolidated": False}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Object at .* is not recognized")  # such as checkpoints
        dataset = xarray.open_dataset(
            data._path, decode_times=False, decode_timedelta=False, cache=False, **options
        )
    stack.enter_context(dataset)
    variables = list(map(str, dataset.data_vars))
    if data.variable is None and len(variables) == 1:
        return dataset[variables[0]]
    if data.variable not in dataset.variables:
        lack = f"has no variable '{data.variable}'" if data.variable else "needs a `variable`"
        remedy = suggest(data.variable or "", variables)
        raise InputError(f"{data.file} {lack}", remedy, path=("variable",))
    return dataset[data.variable]


def _named(data: Data, array: Any) -> Opened:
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
    dims = data.dims or tuple(map(str, array.dims))
    coordinates = {
        name: array.coords[own].variable
        for name, own in zip(dims, array.dims, strict=True)
        if own in array.coords
    }
    return Opened(array.variable, dims, coordinates)
