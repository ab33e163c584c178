"""What a resumed run must share with the run that it continues."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

from ..boundary.placement import Placement
from ..declare.calendar import TimeUnits, parse_date, seconds_in
from ..declare.outline import Outline, describe_difference, outline
from ..declare.points import names_of, velocity_of
from ..declare.time import fixed_step, step_count, time_tolerance
from ..errors import InputError
from ..grid.grid import Grid, describe_location
from ..model import Model, program_of
from ..program.outputs import Recording
from .checkpoint import Manifest

UNDO = "Undo the change, or start again with --overwrite (overwrite=True) or another path."
_LONGEST_VALUE = 20_000
_EMPTY_BY_DEFAULT = re.compile(r"constraints|updates|external|output(\.\d+)?\.(mean|min|max)")
"""Older outlines hold these lists even if they are empty."""
_DATE, _UNIT, _CALENDAR = "the date of t = 0", "the unit of t", "time.calendar"


def stored_outline(model: Model) -> Outline:
    return as_stored(outline(model))


def as_stored(entries: Outline) -> Outline:
    """With a digest for each long list, and the first output's keys as if it were alone."""
    stored = {}
    for key, value in entries.items():
        if value == "[]" and _EMPTY_BY_DEFAULT.fullmatch(key):
            continue
        text = value
        if len(value) > _LONGEST_VALUE and key.startswith(("points.", "output.")):
            text = f"a long list with the digest {hashlib.sha256(value.encode()).hexdigest()[:12]}"
        stored[re.sub(r"^output\.0\.", "output.", key)] = text
    return stored


def identity_of(model: Model) -> Outline:
    """The part of a model that gives the saved arrays and the records their meaning."""
    program, grid = program_of(model), model.grid
    identity = {"grid": ", ".join(grid), "fields": ", ".join(sorted(program.fields))}
    for key, value in outline(model).items():
        if key.startswith(("grid.", "fields.")) and not key.endswith((".units", ".file")):
            identity[key] = value
        if key.startswith("geometry.") or (key.startswith("inputs.") and key.endswith(".scalar")):
            identity[key] = value
    if len(program.outputs) > 1:
        identity["output"] = f"a list of {len(program.outputs)}"
    for output in program.outputs:
        within = ".".join(map(str, output.path))
        identity |= {f"{within}.{key}": each for key, each in _of_output(model, output).items()}
    for name, placement in program.fields.items():
        identity[f"fields.{name}.at"] = describe_location(grid, placement.location)
        identity.pop(f"fields.{name}.axes", None)  # as written, they may be in any order
        if placement.absent:
            identity[f"fields.{name}.axes"] = _listed_axes(grid, placement)
    for name, points in model.points.items():
        if velocity := velocity_of(points):
            count = max(map(len, program.points[name].values()))
            identity[f"points.{name}"] = (
                f"{count} points with the axes [{', '.join(program.points[name])}] "
                f"that move along [{', '.join(sorted(velocity))}]"
            )
    dt = fixed_step(model._time)
    identity |= {
        "dtype": model.dtype,
        "time.dt": "an expression" if dt is None else repr(dt),
        "time.start": repr(model._time.start),
        "time.scheme": model._time.scheme,
        "tendencies": f"for [{', '.join(sorted(model.tendencies))}]",
    }
    calendar = program.matcher.timeline.calendar
    identity |= _dating(model._time.units, calendar.value if calendar else "standard")
    return as_stored(identity)


def _dating(units: str | None, calendar: str | None) -> Outline:
    """What turns a run's times into dates, however it is worded. Empty if it has no dates."""
    unit, origin = TimeUnits.parse(units)
    try:
        date = parse_date(origin, calendar or "standard")
    except InputError:
        return {}
    seconds = seconds_in(unit)
    dating = {_DATE: str(date), _UNIT: f"{seconds:g} s" if seconds else unit.removesuffix("s")}
    return dating | ({_CALENDAR: calendar} if calendar else {})


def _of_output(model: Model, output: Recording) -> Outline:
    program, grid = program_of(model), model.grid
    identity = {f"at.{axis}": str(each) for axis, each in output.declared.at.items()}
    for name, source in output.sources.items():
        placement = program.placements[source]
        where = f"at {describe_location(grid, placement.location)}"
        if placement.absent:
            where += f" with the axes {_listed_axes(grid, placement)}"
        key = output.statistics[name].reduction if name in output.statistics else "fields"
        identity[f"{key}.{source}"] = where
    for name, points in output.series.items():
        where = f"at {points}" if points else "one number"
        if points and not velocity_of(model.points[points]):
            where += f" { {a: list(map(float, at)) for a, at in program.points[points].items()} }"
        if points and (names := names_of(model.points[points])):
            where += f" named {', '.join(names)}"
        identity[f"series.{name}"] = where
    return identity


def _listed_axes(grid: Grid, placement: Placement) -> str:
    return f"[{', '.join(grid.names[axis] for axis in sorted(placement.axes))}]"


def require_resumable(model: Model, manifest: Manifest, path: Path) -> None:
    # An older checkpoint has its dates only in its outline.
    stated = _dating(manifest.model.get("time.units"), manifest.model.get("time.calendar"))
    now, earlier = identity_of(model), stated | as_stored(manifest.identity)
    for key in (_DATE, _UNIT, _CALENDAR):
        if key not in now or key not in earlier:  # a run may gain dates, or lose them
            now.pop(key, None)
            earlier.pop(key, None)
    _require_alike(now, earlier, path)
    time, last = model._time, step_count(model._time)
    if last is not None and last < manifest.step:
        reached, end = f"step {manifest.step}", f"step {last}"
    elif last is None and time.end is not None and time.end + time_tolerance(time) < manifest.time:
        reached, end = f"t = {manifest.time:.12g}", f"t = {time.end:.12g}"
    else:
        return
    raise InputError(
        f"cannot resume {path}: it has reached {reached}, and this model ends at {end}",
        "Raise time.steps or time.end, or start again with --overwrite (overwrite=True).",
    )


def require_same_grid(now: Outline, earlier: Outline, path: Path) -> None:
    """Of two identities."""
    now, earlier = (
        {
            key: value
            for key, value in each.items()
            if key.startswith(("grid", "geometry")) or key == "fields"
        }
        for each in (now, earlier)
    )
    _require_alike(now, earlier, path)


def _require_alike(now: Outline, earlier: Outline, path: Path) -> None:
    if difference := describe_difference(now, earlier, "in this model", "in that run"):
        raise InputError(f"cannot resume {path}: {difference}", UNDO)
