"""The names and attributes (CF, COMODO, SGRID) by which other tools understand the output."""

from __future__ import annotations

from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..declare.grid import Grid, Location, coordinates_at, point_count
from ..model.model import TOPOLOGY, Model
from .model_file import model_text

FORMAT_VERSION = 1
FORMAT_ATTRIBUTE = "halo_format_version"

Attributes = dict[str, Any]


class Variable(NamedTuple):
    dimensions: tuple[str, ...]
    values: NDArray[Any]
    attributes: Attributes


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


def dataset_attributes(model: Model) -> Attributes:
    # SGRID calls the axes X, Y, Z in turn. For a grid such as (z, x), xgcm must read COMODO.
    in_turn = "XYZ".startswith("".join(_letters(model.grid).values()))
    return {
        "Conventions": "CF-1.11, SGRID-0.3" if in_turn else "CF-1.11",
        "title": model.name,
        "source": f"halo {version('halo-stencil')}",
        "halo_model": model_text(model),
        FORMAT_ATTRIBUTE: FORMAT_VERSION,
    }


def fixed_variables(model: Model, steps: NDArray[np.int64]) -> dict[str, Variable]:
    """The coordinates and the grid's description, for records at these steps."""
    times = model.time.start + steps * model.time.dt
    # With no `axis: T`, which would make xgcm take time for an axis of the grid.
    clock = {"long_name": "time", **_units(model.time.units)}
    variables = {"time": Variable(("time",), times.astype(np.float64), clock)}
    for name, letter in _letters(model.grid).items():
        axis = model.grid[name]
        for on_faces in (False, True):
            attributes = {
                "axis": letter,
                "long_name": f"{name} at cell {'faces' if on_faces else 'centres'}",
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


def field_attributes(model: Model, name: str, location: Location) -> Attributes:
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
