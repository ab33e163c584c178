"""When a run records, and whether a stored output still has the coordinates that runs gave it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..declare.time import fixed_step, step_count
from ..errors import InputError
from ..model import Model
from ..modelfile.yaml_reader import read_yaml
from ..program.outputs import Recording
from .checkpoint import Manifest
from .conventions import MEASURES_ATTRIBUTE, MODEL_ATTRIBUTE, SERIES_TIME, TIME, Contents, times_at
from .shares import region_from, slabs

CADENCE_NOTE = "cadence"
"""Notes the `Cadence` of the latest run, or None while that run is rewriting the times.

An open-ended run notes instead how many records it has made room for, under the key `ROOM`.
"""
ROOM = "room"
_NETCDF_FILL = 9.969209968386869e36
_ROUND_OFF = 1e-11
_REMEDY = "Undo that, or start again at another path."


def is_open_ended(model: Model) -> bool:
    """Whether only the run can tell the number of its records, or their times."""
    return fixed_step(model._time) is None or model._time.until is not None


class Cadence(NamedTuple):
    """A run's last step, and the steps between an output's records, or 0 if it states none."""

    last: int
    every: int

    @classmethod
    def of(cls, model: Model, output: Recording) -> Cadence | None:
        """None if the run is open-ended."""
        if is_open_ended(model):
            return None
        return cls(step_count(model._time) or 0, output.interval.steps or 0)

    def steps(self, first: int) -> NDArray[np.int64]:
        """Step 0, every multiple of `every`, and the last step, once each. None before `first`."""
        every = self.every or self.last + 1
        return np.append(np.arange(-(-first // every) * every, self.last, every), self.last)


def require_own_coordinates(
    stored: Contents, new: Contents, notes: dict[str, Any], path: Path
) -> None:
    """Refuse to write `new` over coordinates that a user has edited. `TIME` is checked apart."""
    unchecked = (TIME, SERIES_TIME) if _was_cut_off(notes) else (TIME,)
    for name, coming in new.variables.items():
        old = stored.variables.get(name)
        if name in unchecked or not (coming.shape and coming.read and old and old.read):
            continue
        is_computed = MEASURES_ATTRIBUTE in new.attributes and name != SERIES_TIME
        for part in slabs(region_from(min(old.shape, coming.shape))):
            found, wanted = old.read(part), coming.read(part)
            # Another machine may round the functions in the faces or the geometry differently.
            if is_computed and coming.dtype.kind == "f":
                slack = _ROUND_OFF * np.nanmax(abs(wanted))
                is_same = np.allclose(found, wanted, 0, slack, equal_nan=True)
            else:
                is_same = np.array_equal(found, wanted, equal_nan=found.dtype.kind == "f")
            if not is_same:
                cause = f"its coordinate {name} has been changed, and this run would change it back"
                raise InputError(f"cannot resume {path}: {cause}", _REMEDY)


def require_own_times(
    stored: Contents, model: Model, manifest: Manifest, notes: dict[str, Any], path: Path
) -> None:
    """Refuse to drop the records after the checkpoint, unless an earlier run planned them."""
    time = stored.variables[TIME]
    if _was_cut_off(notes) or not time.read or time.shape[0] <= manifest.records:
        return
    later = time.read((slice(manifest.records, time.shape[0]),))
    if later[0] == manifest.time:
        later = later[1:]
    later = later[~np.isin(later, [0, _NETCDF_FILL]) & ~np.isnan(later)]  # as a kill may leave them
    if not later.size:
        return
    if isinstance(note := notes.get(CADENCE_NOTE), dict):
        if time.shape[0] <= note[ROOM]:
            return
    elif dt := fixed_step(model._time):
        for cadence in _earlier_cadences(stored, model._time.start, dt, manifest, notes):
            planned = cadence.steps(manifest.step)
            if np.isin(later, times_at(model, planned[planned > manifest.step])).all():
                return
    raise InputError(
        f"cannot resume {path}: records have been added to it, up to time {later[-1]:.15g}, "
        "and this run would remove them",
        _REMEDY,
    )


def _was_cut_off(notes: dict[str, Any]) -> bool:
    return CADENCE_NOTE in notes and notes[CADENCE_NOTE] is None


def _earlier_cadences(
    stored: Contents, start: float, dt: float, manifest: Manifest, notes: dict[str, Any]
) -> Iterator[Cadence]:
    """That of the checkpoint's run, and that of a later run which saved no checkpoint."""

    def cadence(steps: Any, end: Any, every: Any) -> Cadence:
        if end is not None:
            steps = round((float(end) - start) / dt)
        return Cadence(int(steps or 0), int(every or 0))

    yield cadence(*map(manifest.model.get, ("time.steps", "time.end", "output.every")))
    if CADENCE_NOTE in notes:
        yield Cadence(*notes[CADENCE_NOTE])
    # Older outputs have no such note. The attribute may be gone, or may have been edited.
    with contextlib.suppress(InputError, LookupError, TypeError, ValueError, AttributeError):
        keys, _ = read_yaml(stored.attributes[MODEL_ATTRIBUTE], MODEL_ATTRIBUTE)
        time, output = keys["time"], keys.get("output") or {}
        yield cadence(time.get("steps"), time.get("end"), output.get("every"))
