"""Finds the faults in a file that its library would read as data without a word."""

from __future__ import annotations

import functools
import logging
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .decoding import Decoder

_SMALL_FILE = 2**22  # bytes
_COPY_AGAIN = "Copy or write it again."


def check_netcdf(path: Path, shown_as: str) -> None:
    """Refuses a NetCDF file that is cut short."""
    status = path.stat()
    if _netcdf_is_cut_short(path, status.st_size, status.st_mtime_ns):
        raise InputError(f"{shown_as} is cut short: it ends before its last value", _COPY_AGAIN)


def check_zarr(path: Path, shown_as: str, decoder: Decoder) -> None:
    """Refuses a Zarr array with a chunk that is cut short, and warns of absent chunks."""
    import zarr

    array = zarr.open_array(path, mode="r")
    # Other codecs fail on a short chunk. Blosc may read on beyond its end.
    if array.compressors and "Blosc" in type(array.compressors[-1]).__name__ and not array.shards:
        for chunk in path.rglob("*[0-9]"):
            if chunk.is_file() and blosc_is_cut_short(chunk):
                cause = f"{shown_as} is cut short, in its chunk {chunk.relative_to(path.parent)}"
                raise InputError(cause, _COPY_AGAIN)

    # Zarr does not store a chunk that holds only the fill_value, so a lost one looks the same.
    value = decoder.decode(np.array(array.fill_value or 0, array.dtype))
    if not np.isnan(value) and (absent := array.nchunks - array.nchunks_initialized) > 0:
        logging.getLogger("halo").warning(
            f"halo: {shown_as} lacks {absent} of the {array.nchunks} chunks of {path.name}, which "
            f"are read as {value:g}. If that is right, write it with write_empty_chunks=True."
        )


def check_byte_order(raw: Any, shown_as: str) -> None:
    """Warns if a sample of a raw file's floats makes sense only with their bytes swapped."""
    if raw.dtype.kind != "f" or raw.dtype.itemsize < 4:
        return
    sample = np.array(raw.reshape(-1)[np.linspace(0, raw.size - 1, 256).astype(int)])
    swapped = sample.view(sample.dtype.newbyteorder())
    absurd = [
        ((abs(each) > 1e30) | ((abs(each) < 1e-30) & (each != 0))) for each in (sample, swapped)
    ]
    if absurd[0].any() and not absurd[1].any():
        logging.getLogger("halo").warning(
            f"halo: {shown_as} holds values such as {sample[absurd[0]][0]:.3g}. If its bytes are "
            f'in the other order, write dtype: "{swapped.dtype.str}".'
        )


def blosc_is_cut_short(chunk: Path) -> bool:
    """Bytes 12 to 15 of a Blosc header hold the length of the whole chunk."""
    with chunk.open("rb") as file:
        stated = int.from_bytes(file.read(16)[12:], "little")
    return chunk.stat().st_size < max(stated, 16)


@functools.lru_cache(maxsize=256)  # a run opens its forcing many times
def _netcdf_is_cut_short(path: Path, size: int, _written_at: int) -> bool:
    """Whether a NetCDF 3 file ends too soon. A NetCDF 4 file that does so fails to open.

    The library reads zeros beyond the end of a file, but fails beyond the end of one in memory.
    """
    with path.open("rb") as file:
        if file.read(3) != b"CDF":
            return False
    try:
        if size > _SMALL_FILE:
            _last_values(np.memmap(path, mode="r"))
            return False
        # The header is read in pieces that overshoot a small file, so that needs padding.
        content = path.read_bytes()
        padding = len(content) + 2**13
        return _last_values(content + b"\0" * padding) != _last_values(content + b"\1" * padding)
    except (OSError, RuntimeError):
        return True


def _last_values(content: Any) -> list[bytes]:
    import netCDF4

    with netCDF4.Dataset("in memory", memory=content) as file:
        file.set_auto_maskandscale(False)
        file.set_auto_chartostring(False)
        filled = [each for each in file.variables.values() if each.size]
        return [np.asarray(each[(-1,) * each.ndim]).tobytes() for each in filled]
