"""What a resumed run must share with the run that it continues."""

from __future__ import annotations

from pathlib import Path

from ..boundary.placement import Placement
from ..declare.outline import Outline, describe_difference, outline
from ..declare.time import step_count
from ..errors import InputError
from ..grid.grid import Grid, describe_location
from ..model import Model, program_of
from .checkpoint import Manifest

UNDO = "Undo the change, or start again with --overwrite (overwrite=True) or another path."


def identity_of(model: Model) -> Outline:
    """The part of a model that gives the saved arrays and the records their meaning."""
    program, grid = program_of(model), model.grid
    identity = {"grid": ", ".join(grid), "fields": ", ".join(sorted(program.fields))}
    for key, value in outline(model).items():
        if key.startswith(("grid.", "fields.")) and not key.endswith((".units", ".file")):
            identity[key] = value
        if key.startswith("geometry.") or (key.startswith("inputs.") and key.endswith(".scalar")):
            identity[key] = value
    for name, placement in program.recorded.items():
        where = f"at {describe_location(grid, placement.location)}"
        if placement.absent:
            where += f" with the axes {_listed_axes(grid, placement)}"
        identity[f"output.fields.{name}"] = where
    for name, placement in program.fields.items():
        identity[f"fields.{name}.at"] = describe_location(grid, placement.location)
        identity.pop(f"fields.{name}.axes", None)  # as written, they may be in any order
        if placement.absent:
            identity[f"fields.{name}.axes"] = _listed_axes(grid, placement)
    for name, points in program.series.items():
        identity[f"output.series.{name}"] = "one number"
        if points:
            places = {axis: list(map(float, at)) for axis, at in program.points[points].items()}
            identity[f"output.series.{name}"] = f"at {points} {places}"
    return identity | {
        "dtype": model.dtype,
        "time.dt": repr(model._time.dt),
        "time.start": repr(model._time.start),
        "time.scheme": model._time.scheme,
        "tendencies": f"for [{', '.join(sorted(model.tendencies))}]",
    }


def _listed_axes(grid: Grid, placement: Placement) -> str:
    return f"[{', '.join(grid.names[axis] for axis in sorted(placement.axes))}]"


def require_resumable(model: Model, manifest: Manifest, path: Path) -> None:
    _require_alike(identity_of(model), manifest.identity, path)
    if (last := step_count(model._time)) < manifest.step:
        raise InputError(
            f"cannot resume {path}: it has reached step {manifest.step}, "
            f"and this model ends at step {last}",
            "Raise time.steps or time.end, or start again with --overwrite (overwrite=True).",
        )


def require_same_grid(model: Model, earlier: Outline, path: Path) -> None:
    """A run with no checkpoint yet starts afresh, but not over another model's records."""
    now, earlier = (
        {
            key: value
            for key, value in each.items()
            if key.startswith(("grid", "geometry")) or key == "fields"
        }
        for each in (identity_of(model), earlier)
    )
    _require_alike(now, earlier, path)


def _require_alike(now: Outline, earlier: Outline, path: Path) -> None:
    if difference := describe_difference(now, earlier, "in this model", "in that run"):
        raise InputError(f"cannot resume {path}: {difference}", UNDO)
