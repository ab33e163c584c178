"""Checks that an output is the one that a checkpoint was saved with, and that it is whole."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..parallel.collective import on_first, together
from ..parallel.transport import Transport
from .checkpoint import Checkpoints, Manifest
from .checksums import add_up, checksum
from .conventions import TIME, Contents
from .shares import region_from

if TYPE_CHECKING:
    from .netcdf_store import NetcdfStore
    from .zarr_store import ZarrStore


def verify_output(
    store: NetcdfStore | ZarrStore,
    checkpoints: Checkpoints,
    manifest: Manifest,
    expected: Contents,
    transport: Transport,
    path: Path,
) -> dict[str, int]:
    """Read back all that was written. Returns the checksums of what precedes the checkpoint."""
    before = expected.lengths(manifest.records, manifest.samples)

    @contextlib.contextmanager
    def refusing() -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"there is a checkpoint of step {manifest.step}, but the records before it are "
                f"missing from {path}, or are not its own: {error.strerror or error}",
                "Put them back, or start again with --overwrite (overwrite=True) or another path.",
            ) from None

    @refusing()
    def measure() -> dict[str, int]:
        store.require_whole()
        with store.stored() as stored:
            lengths = _lengths_written(manifest, stored, expected)
            _require_variables(stored, expected, lengths)
        return lengths

    @refusing()
    def read_own() -> tuple[dict[str, int], dict[str, int]]:
        earlier, at_step = {}, {}
        for name, length in lengths.items():
            others = region_from(expected.variables[name].shape[1:])
            rows = slice(0, before[name]), slice(before[name], length)
            earlier[name], at_step[name] = (
                sum(checksum(*part) for part in store.read_back(name, (each, *others)))
                for each in rows
            )
        return earlier, at_step

    lengths = on_first(transport, measure, f"read {path}")
    earlier, at_step = map(add_up, zip(*together(transport, read_own, f"read {path}"), strict=True))
    if manifest.written:
        found = add_up([earlier, at_step])
        wanted = {name: each["checksum"] for name, each in manifest.written.items()}
    else:  # with no checksums, only the record of the saved state can be compared
        recorded = [name for name in expected.computed_along(TIME) if lengths[name] > before[name]]
        found = at_step
        wanted = on_first(
            transport, lambda: checkpoints.checksums_as_record(manifest, recorded), f"read {path}"
        )
    with refusing():
        for name, each in wanted.items():
            if found.get(name) != each:
                raise OSError(f"{name} has other values than the run wrote")
    return earlier


def stored_times(stored: Contents, manifest: Manifest) -> NDArray[np.float64]:
    """The times of the records before the checkpoint, and of the next record if there is one."""
    time = stored.variables.get(TIME)
    if time is None or time.read is None:
        return np.empty(0)
    return time.read((slice(0, min(time.shape[0], manifest.records + 1)),))


def _lengths_written(manifest: Manifest, stored: Contents, expected: Contents) -> dict[str, int]:
    """How many records or samples each variable had when the checkpoint was saved."""
    if manifest.written:
        return {name: each["length"] for name, each in manifest.written.items()}
    records = manifest.records
    if manifest.time in stored_times(stored, manifest):
        records += 1
    return expected.lengths(records, manifest.samples + 1)


def _require_variables(stored: Contents, expected: Contents, lengths: dict[str, int]) -> None:
    for name, length in lengths.items():
        found, wanted = stored.variables.get(name), expected.variables[name]
        if found is None:
            raise OSError(f"it lacks {name}")
        kinds = [(each.dimensions, each.shape[1:], each.dtype) for each in (found, wanted)]
        if kinds[0] != kinds[1]:
            raise OSError(f"{name} has another shape or type")
        if found.shape[0] < length:
            raise OSError(f"{name} ends too soon")
