"""The names and attributes (CF, COMODO, SGRID) by which other tools understand the output."""

from __future__ import annotations

from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..declare.model import TOPOLOGY
from ..declare.settings import step_count
from ..grid.axes import Grid, Location, coordinates_at, point_count, shape_at
from ..model import Model, program_of
from ..modelfile.saving import model_text

FORMAT_VERSION = 1
FORMAT_ATTRIBUTE = "halo_format_version"
PERIODIC_ATTRIBUTE = "halo_periodic_axes"
TIME, SERIES_TIME = "time", "series_time"

Attributes = dict[str, Any]


class Variable(NamedTuple):
    dimensions: tuple[str, ...]
    values: NDArray[Any]
    attributes: Attributes


class Pending(NamedTuple):
    """A variable that the run fills in, along its first dimension."""

    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    attributes: Attributes


class Layout(NamedTuple):
    """What an output holds, in either format."""

    attributes: Attributes
    dtype: str
    fixed: dict[str, Variable]
    records: dict[str, Pending]
    series: dict[str, Pending]


def layout_of(model: Model, times: NDArray[np.float64]) -> Layout:
    """For records at these times."""
    program, records, series = program_of(model), {}, {}
    # With no `axis: T`, which would make xgcm take time for an axis of the grid.
    clock = {"long_name": "time", **_units(model.time.units)}
    fixed = {TIME: Variable((TIME,), times, clock), **_grid_variables(model)}
    for name, placement in program.recorded.items():
        records[name] = Pending(
            (TIME, *dimensions_at(model.grid, placement.location)),
            (len(times), *shape_at(model.grid, placement.location)),
            _field_attributes(model, name, placement.location),
        )
    for name, points in program.series.items():
        if SERIES_TIME not in fixed:
            every_step = times_at(model, np.arange(step_count(model.time) + 1))
            fixed[SERIES_TIME] = Variable((SERIES_TIME,), every_step, clock)
        dimensions: tuple[str, ...] = (SERIES_TIME,)
        shape = fixed[SERIES_TIME].values.shape
        attributes = {"long_name": name, "comment": str(model.output.series[name])}
        if points:
            places = _point_variables(model, points)
            fixed |= places
            dimensions += (points,)
            shape += next(iter(places.values())).values.shape
            attributes["coordinates"] = " ".join(places)
        series[name] = Pending(dimensions, shape, attributes)
    attributes = _dataset_attributes(model) | {"halo_variables": " ".join([*records, *series])}
    return Layout(attributes, model.dtype, fixed, records, series)


def times_at(model: Model, steps: ArrayLike) -> NDArray[np.float64]:
    return model.time.start + np.asarray(steps, np.float64) * model.time.dt


def _point_variables(model: Model, points: str) -> dict[str, Variable]:
    return {
        f"{points}_{axis}": Variable(
            (points,),
            np.asarray(values, np.float64),
            {"long_name": f"{axis} of {points}", **_units(model.grid[axis].units)},
        )
        for axis, values in program_of(model).points[points].items()
    }


def dimensions_at(grid: Grid, location: Location) -> tuple[str, ...]:
    return tuple(map(_dimension, grid, location))


def _dimension(axis: str, on_faces: bool) -> str:
    return f"{axis}_f" if on_faces else axis


def _letters(grid: Grid) -> dict[str, str]:
    """X, Y or Z for each axis, in that order: its own letter, or a free one, last axis first."""
    own = {name: name.upper() for name in grid if name in ("x", "y", "z")}
    free = (letter for letter in "XYZ" if letter not in own.values())
    letters = own | {name: next(free) for name in reversed(grid.names) if name not in own}
    return dict(sorted(letters.items(), key=lambda item: item[1]))


def _units(units: str | None) -> Attributes:
    return {} if units is None else {"units": units}


def _dataset_attributes(model: Model) -> Attributes:
    # SGRID calls the axes X, Y, Z in turn. For a grid such as (z, x), xgcm must read COMODO.
    in_turn = "XYZ".startswith("".join(_letters(model.grid).values()))
    return {
        "Conventions": "CF-1.11, SGRID-0.3" if in_turn else "CF-1.11",
        "title": model.name,
        "source": f"halo {version('halo-stencil')}",
        "halo_model": model_text(model),
        PERIODIC_ATTRIBUTE: " ".join(name for name, axis in model.grid.items() if axis.periodic),
        FORMAT_ATTRIBUTE: FORMAT_VERSION,
    }


def _grid_variables(model: Model) -> dict[str, Variable]:
    variables = {}
    for name, letter in _letters(model.grid).items():
        axis = model.grid[name]
        for on_faces in (False, True):
            attributes = {
                "axis": letter,
                "long_name": f"{name} at cell {'faces' if on_faces else 'centres'}",
                "cell_width": axis.spacing,
                **_units(axis.units),
                **({"c_grid_axis_shift": -0.5} if on_faces else {}),
            }
            values = coordinates_at(axis, on_faces, np.arange(point_count(axis, on_faces)))
            dimension = _dimension(name, on_faces)
            variables[dimension] = Variable((dimension,), values, attributes)
    variables[TOPOLOGY] = Variable((), np.array(0, np.int32), _topology(model.grid))
    return variables


def _topology(grid: Grid) -> Attributes:
    names = list(_letters(grid))
    cells = (f"{n}: {n}_f (padding: {'high' if grid[n].periodic else 'none'})" for n in names)
    return {
        "cf_role": "grid_topology",
        "topology_dimension": len(names),
        "node_dimensions": " ".join(f"{name}_f" for name in names),
        "volume_dimensions" if len(names) == 3 else "face_dimensions": " ".join(cells),
    }


def _field_attributes(model: Model, name: str, location: Location) -> Attributes:
    units = model.fields[name].units if name in model.fields else None
    where = _sgrid_location([location[model.grid.names.index(n)] for n in _letters(model.grid)])
    return {"long_name": name, "grid": TOPOLOGY, "location": where, **_units(units)}


def _sgrid_location(faces: list[bool]) -> str:
    if all(faces):
        return "node"
    if not any(faces):
        return "volume" if len(faces) == 3 else "face"
    if len(faces) == 2:
        return f"edge{faces.index(True) + 1}"
    return f"face{faces.index(True) + 1}" if sum(faces) == 1 else f"edge{faces.index(False) + 1}"
