"""The names and attributes (CF, COMODO, SGRID) by which other tools understand the output."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..declare.model import TOPOLOGY
from ..declare.points import names_of, velocity_of
from ..declare.time import fixed_step, run_length
from ..grid.axes import coordinates_at, is_stretched, point_count
from ..grid.grid import Grid, Location, Place, location_of, shape_at
from ..model import Model, program_of
from ..modelfile.saving import model_text
from ..program.outputs import Recording
from .shares import Region

FORMAT_VERSION = 2
"""The latest. An output that needs nothing of it has format 1."""
FORMAT_ATTRIBUTE = "halo_format_version"
MODEL_ATTRIBUTE = "halo_model"
PERIODIC_ATTRIBUTE = "halo_periodic_axes"
VARIABLES_ATTRIBUTE = "halo_variables"
FOLD_ATTRIBUTE = "halo_folded_axis"
CELLS_ATTRIBUTE = "halo_cell_variables"
"""Lists the bounds, measures, places and masks."""
COORDINATES_ATTRIBUTE = "halo_coordinates"
"""Lists the bounds of time, the names of points, and the coordinates that `output.at` has cut."""
AXES_ATTRIBUTE = "halo_axes"
"""Lists the axes of the grid, in an output that `output.at` has cut."""
WALLS_ATTRIBUTE = "halo_walls"
"""On the faces of a window: which of its ends are those of the grid."""
MEASURES_ATTRIBUTE = "halo_measures"
"""As JSON: for each location's dimensions and each measure, the variables whose product it is."""
MASK_ATTRIBUTE = "halo_mask"
ABSENT_ATTRIBUTE = "halo_absent_axes"
RADIUS_ATTRIBUTE, RADIANS_ATTRIBUTE = "halo_radius_axis", "halo_radians_per_unit"
AREA, VOLUME = "area", "volume"
TIME, SERIES_TIME = "time", "series_time"
TIME_BOUNDS, _TIME_ENDS = "time_bounds", "time_ends"
_CELL_METHODS = {"mean": "mean", "min": "minimum", "max": "maximum"}
DATASET = ""
"""Stands in place of a variable's name for the attributes of the whole dataset."""

Attributes = dict[str, Any]


@dataclass(frozen=True)
class Variable:
    """One array of an output. Its values are made or read on demand, a region at a time."""

    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    attributes: Attributes
    read: Callable[[Region], NDArray[Any]] | None = None
    """None for the records, the series and the masks, which the run has yet to compute."""

    @property
    def has_gaps(self) -> bool:
        """Whether the run fills it in bit by bit, so that it reads as NaN at first."""
        return self.read is None and self.dimensions[:1] in ((TIME,), (SERIES_TIME,))


@dataclass(frozen=True)
class Contents:
    """What an output holds, in either format."""

    attributes: Attributes
    variables: dict[str, Variable]

    def computed_along(self, dimension: str) -> dict[str, Variable]:
        """The variables that the run fills in: along `TIME`, or along `SERIES_TIME`."""
        return {
            name: each
            for name, each in self.variables.items()
            if each.read is None and each.dimensions[:1] == (dimension,)
        }

    def masks(self) -> dict[str, str]:
        """For each recorded variable that has a mask, the name of the mask's variable."""
        owners = self.attributes_by_owner().items()
        return {name: each[MASK_ATTRIBUTE] for name, each in owners if MASK_ATTRIBUTE in each}

    def lengths(self, records: int, samples: int) -> dict[str, int]:
        """The length of each variable that grows, when there are so many records and samples."""
        lengths = dict.fromkeys([TIME, *self.computed_along(TIME)], records)
        return lengths | dict.fromkeys(self.computed_along(SERIES_TIME), samples)

    def attributes_by_owner(self) -> dict[str, Attributes]:
        return {DATASET: self.attributes} | {n: v.attributes for n, v in self.variables.items()}

    def sizes(self) -> dict[str, int]:
        """The length of each dimension, in the first variable that has it."""
        sizes: dict[str, int] = {}
        for each in self.variables.values():
            for dimension, size in zip(each.dimensions, each.shape, strict=False):
                sizes.setdefault(dimension, size)
        return sizes


def contents_of(
    model: Model,
    output: Recording,
    times: NDArray[np.float64],
    steps: range,
    attributes: Attributes,
) -> Contents:
    """An output on the whole grid, with records at these times, and samples at these steps."""
    program, dtype, computed = program_of(model), np.dtype(model.dtype), {}
    # With no `axis: T`, which would make xgcm take time for an axis of the grid.
    clock = {"long_name": "time", **_time_units(model)}
    bounds = {"bounds": TIME_BOUNDS} if output.statistics else {}
    fixed = {TIME: _coordinate(TIME, len(times), times.take, clock | bounds)}
    fixed |= _grid_variables(model)
    if bounds:
        fixed[TIME_BOUNDS] = Variable((TIME, _TIME_ENDS), (len(times), 2), times.dtype, {})
        for key in ("coordinates", COORDINATES_ATTRIBUTE):
            attributes = with_listed(attributes, key, [TIME_BOUNDS])
    for name, source in output.sources.items():
        place = program.placements[source].place
        computed[name] = Variable(
            (TIME, *dimensions_at(model.grid, place)),
            (len(times), *shape_at(model.grid, place)),
            dtype,
            _field_attributes(model, source, place) | _cell_methods(output, name),
        )
    for name, points in output.series.items():
        fixed[SERIES_TIME] = _series_time(model, steps, clock)
        sizes = {SERIES_TIME: len(steps)}
        own = {"long_name": name, "comment": str(output.declared.series[name])}
        if points:
            places, names = _point_places(model, points), _point_names(model, points)
            fixed |= places | names
            sizes[points] = max(map(len, program.points[points].values()))
            own = with_listed(own, "coordinates", places)
            attributes = with_listed(attributes, COORDINATES_ATTRIBUTE, names)
        computed[name] = Variable(tuple(sizes), tuple(sizes.values()), dtype, own)
    return Contents(attributes | {VARIABLES_ATTRIBUTE: " ".join(computed)}, fixed | computed)


def with_listed(attributes: Attributes, key: str, names: Iterable[str]) -> Attributes:
    """The attributes with further names in one that lists some."""
    listed = dict.fromkeys([*attributes.get(key, "").split(), *names])
    return attributes | {key: " ".join(listed)} if listed else attributes


def times_at(model: Model, steps: ArrayLike) -> NDArray[np.float64]:
    """Of a model whose step is fixed."""
    dt = fixed_step(model._time)
    assert dt is not None
    return model._time.start + np.asarray(steps, np.float64) * dt


def _series_time(model: Model, steps: range, clock: Attributes) -> Variable:
    if fixed_step(model._time) is None:  # the run writes it
        return Variable((SERIES_TIME,), (len(steps),), np.dtype(np.float64), clock)
    return _coordinate(SERIES_TIME, len(steps), lambda n: times_at(model, steps.start + n), clock)


def _cell_methods(output: Recording, name: str) -> Attributes:
    if name not in output.statistics:
        return {"cell_methods": "time: point"} if output.statistics else {}
    reduction, source = output.statistics[name]
    method = _CELL_METHODS[reduction]
    return {"long_name": f"{method} of {source}", "cell_methods": f"time: {method}"}


def _coordinate(
    dimension: str, size: int, value_at: Callable[[Any], NDArray[Any]], attributes: Attributes
) -> Variable:
    """A variable of one dimension, whose values `value_at` gives for an array of indices."""

    def read(region: Region) -> NDArray[Any]:
        return value_at(np.arange(region[0].start, region[0].stop))

    return Variable((dimension,), (size,), np.dtype(np.float64), attributes, read)


def _point_names(model: Model, points: str) -> dict[str, Variable]:
    if not (listed := names_of(model.points[points])):
        return {}
    names, attributes = np.array(listed), {"long_name": f"names of {points}"}
    return {points: Variable((points,), names.shape, names.dtype, attributes, names.__getitem__)}


def _point_places(model: Model, points: str) -> dict[str, Variable]:
    """Points that move have none."""
    if velocity_of(model.points[points]):
        return {}
    return {
        f"{points}_{axis}": _coordinate(
            points,
            len(values),
            np.asarray(values, np.float64).take,
            {"long_name": f"{axis} of {points}", **_axis_units(model.grid, axis)},
        )
        for axis, values in program_of(model).points[points].items()
    }


def dimensions_at(grid: Grid, place: Place) -> tuple[str, ...]:
    along = zip(grid, place, strict=True)
    return tuple(dimension_of(axis, on_faces) for axis, on_faces in along if on_faces is not None)


def axes_among(grid: Grid, dimensions: Collection[str]) -> list[int]:
    """The axes whose centres or faces are among these dimensions."""
    return [
        axis
        for axis, name in enumerate(grid)
        if any(dimension_of(name, on_faces) in dimensions for on_faces in (False, True))
    ]


def dimension_of(axis: str, on_faces: bool) -> str:
    return f"{axis}_f" if on_faces else axis


def length_along(axis: str) -> str:
    """The name of a measure, as `AREA` and `VOLUME` are."""
    return f"length_{axis}"


def axis_letters(grid: Grid) -> dict[str, str]:
    """X, Y or Z for each axis, in that order: its own letter, or a free one, last axis first."""
    own = {name: name.upper() for name in grid if name in ("x", "y", "z")}
    free = (letter for letter in "XYZ" if letter not in own.values())
    letters = own | {name: next(free) for name in reversed(grid.names) if name not in own}
    return dict(sorted(letters.items(), key=lambda item: item[1]))


def units_attribute(units: str | None) -> Attributes:
    """xarray takes all values with "since" in their units for dates. A capital S stops that."""
    return {} if units is None else {"units": units.replace("since", "Since")}


def degrees_of(angle: str) -> Attributes:
    """What makes a variable CF's "longitude" or its "latitude"."""
    units = "degrees_east" if angle == "longitude" else "degrees_north"
    return {"standard_name": angle, "units": units}


def _axis_units(grid: Grid, name: str) -> Attributes:
    if grid.geometry.sphere and name in ("x", "y"):
        return degrees_of("longitude" if name == "x" else "latitude")
    return units_attribute(grid[name].units)


def _time_units(model: Model) -> Attributes:
    """The units keep their "since" if xarray can turn the run's times into dates."""
    units = model._time.units
    if units and "since" in units:
        import xarray  # slow to import

        length, attributes = run_length(model._time), {"units": units}
        ends = model._time.start + np.array([0, length if np.isfinite(length) else 0.0])
        calendar = program_of(model).matcher.timeline.calendar
        if calendar and (model._time.calendar or calendar.value != "standard"):
            attributes["calendar"] = calendar.value
        with contextlib.suppress(ValueError, OverflowError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            xarray.decode_cf(xarray.Dataset({TIME: (TIME, ends, attributes)}))
            return attributes
    return units_attribute(units)


def conventions_for(grid: Grid, staggered: Collection[str]) -> str:
    # SGRID calls the axes X, Y, Z in turn. For a grid such as (z, x), xgcm must read COMODO.
    letters = "".join(letter for name, letter in axis_letters(grid).items() if name in staggered)
    return "CF-1.11, SGRID-0.3" if letters and "XYZ".startswith(letters) else "CF-1.11"


def dataset_attributes(model: Model) -> Attributes:
    return {
        "Conventions": conventions_for(model.grid, model.grid.names),
        "title": model.name,
        "source": f"halo {version('halo-stencil')}",
        MODEL_ATTRIBUTE: model_text(model),
        PERIODIC_ATTRIBUTE: " ".join(name for name, axis in model.grid.items() if axis.periodic),
    }


def _grid_variables(model: Model) -> dict[str, Variable]:
    variables = {}
    for name, letter in axis_letters(model.grid).items():
        axis = model.grid[name]
        for on_faces in (False, True):
            attributes = {
                "axis": letter,
                "long_name": f"{name} at cell {'faces' if on_faces else 'centres'}",
                **({} if is_stretched(axis) else {"cell_width": axis.spacing}),
                **_axis_units(model.grid, name),
                **({"c_grid_axis_shift": -0.5} if on_faces else {}),
            }
            dimension, size = dimension_of(name, on_faces), point_count(axis, on_faces)
            value_at = functools.partial(coordinates_at, axis, on_faces)
            variables[dimension] = _coordinate(dimension, size, value_at, attributes)
    zero = np.array(0, np.int32)
    paddings = {n: "high" if model.grid[n].periodic else "none" for n in axis_letters(model.grid)}
    variables[TOPOLOGY] = Variable((), (), zero.dtype, topology(paddings), lambda _: zero)
    return variables


def topology(paddings: Mapping[str, str]) -> Attributes:
    """SGRID's attributes, from the padding of each axis."""
    names = list(paddings)
    cells = (f"{name}: {name}_f (padding: {padding})" for name, padding in paddings.items())
    return {
        "cf_role": "grid_topology",
        "topology_dimension": len(names),
        "node_dimensions": " ".join(f"{name}_f" for name in names),
        "volume_dimensions" if len(names) == 3 else "face_dimensions": " ".join(cells),
    }


def _field_attributes(model: Model, name: str, place: Place) -> Attributes:
    attributes = {"long_name": name}
    absent = [axis for axis, on_faces in zip(model.grid, place, strict=True) if on_faces is None]
    if absent:  # SGRID has no location for it
        attributes[ABSENT_ATTRIBUTE] = " ".join(absent)
    else:
        attributes |= {
            "grid": TOPOLOGY,
            "location": _sgrid_location(model.grid, location_of(place)),
        }
    units = model.fields[name].units if name in model.fields else None
    return attributes | units_attribute(units)


def _sgrid_location(grid: Grid, location: Location) -> str:
    faces = [location[grid.names.index(name)] for name in axis_letters(grid)]
    if all(faces):
        return "node"
    if not any(faces):
        return "volume" if len(faces) == 3 else "face"
    if len(faces) == 2:
        return f"edge{faces.index(True) + 1}"
    if faces.count(True) == 1:
        return f"face{faces.index(True) + 1}"
    return f"edge{faces.index(False) + 1}"
