"""A model: everything that a model file says."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from ..errors import InputError, KeyPath, under
from ..files.data import Input
from ..grid.axes import is_stretched
from ..grid.geometry import Geometry, expressions_in
from ..grid.grid import Grid, describe_location, parse_location, with_geometry
from ..syntax.expression import Names
from ..syntax.signature import defined_name
from ..validation import Declaration, Label, Name, Number, Text, declaration, in_schema
from .display import Rows, as_html, as_text, listed, with_units
from .field import Defined, DefinedKey, Field
from .items import Item, Items, Repeat, assignments_in
from .names import built_in_names
from .output import STATISTICS, Checkpoint, Output, Outputs, by_place
from .points import Points
from .ranges import require_in_range
from .settings import Run
from .source import SourceFile
from .time import Time, step_count

TOPOLOGY = "grid_topology"

_LONGEST_STORED_NAME = 200  # bytes. A file's name may have 255, and halo adds to some.

_ONE_END = {
    "anyOf": [{"required": [key]} for key in ("steps", "end", "until")],
    "not": {"required": ["steps", "end"]},
}
_WITH_EXPRESSIONS = (
    *("fields", "points", "define", "tendencies", "constraints", "updates"),
    *("time", "output"),
)
_MEANINGS = {
    "parameters": "a parameter",
    "fields": "a field",
    "inputs": "an input",
    "points": "a set of points",
    "define": "a definition",
    "external": "an external function",
}


@declaration
class ModelDeclaration(Declaration):
    """A grid, fields and their equations, as stated. The equations are not checked yet."""

    grid: Annotated[Grid, in_schema(type="object", minProperties=1, maxProperties=3)]
    """One to three axes, in the order of the arrays' dimensions."""
    fields: Annotated[dict[Name, Field], in_schema(type="object", minProperties=1)]
    """The quantities on the grid."""
    time: Annotated[Time, in_schema(**_ONE_END)] | None = None
    """The time step and the length of the run. Without it, the problem is steady."""
    _: dataclasses.KW_ONLY
    name: Label = "model"
    """What messages and the output call the model. A model file's stem is its default name."""
    dtype: Literal["float32", "float64"] = "float32"
    """The precision of the fields."""
    geometry: Geometry = dataclasses.field(default_factory=Geometry)
    """What turns the grid's coordinates into lengths. Without it, they are lengths already."""
    parameters: dict[Name, Number] = dataclasses.field(default_factory=dict)
    """Named numbers, which can change without a new compilation."""
    inputs: dict[Name, Input] = dataclasses.field(default_factory=dict)
    """Data along the axes, a set of points or time."""
    points: dict[Name, Points] = dataclasses.field(default_factory=dict)
    """Sets of sources and receivers, each with its coordinates along some or all axes."""
    define: dict[DefinedKey, Defined] = dataclasses.field(default_factory=dict)
    """Named expressions, and functions under keys such as `advect(c, axis)`, in any order."""
    tendencies: dict[Name, Text] = dataclasses.field(default_factory=dict)
    """Each field's rate of change."""
    constraints: Items = ()
    """What holds in every state: items that are applied at the start and after each stage."""
    updates: Items = ()
    """The fields' new values, after the tendencies. An item sees the results of earlier ones."""
    external: tuple[Name, ...] = ()
    """The names of pointwise functions that Python supplies to a simulation."""
    output: Outputs = dataclasses.field(default_factory=Output)
    """What a run writes: one output, or a list of them, of which the first holds the checkpoint."""
    checkpoint: Checkpoint = dataclasses.field(default_factory=Checkpoint)
    """When a run saves its state."""
    run: Run = dataclasses.field(default_factory=Run)
    """How the model is computed."""

    if TYPE_CHECKING:
        _names: Names = dataclasses.field(init=False)
        _geometry_within: KeyPath = dataclasses.field(init=False)
        _source: SourceFile = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        if not self.fields:
            raise InputError("the model has no fields", "Declare at least one.", path=("fields",))
        if self.time is None and (self.tendencies or self.updates):
            section = "tendencies" if self.tendencies else "updates"
            raise InputError(
                f"this is required, since the model has {section}",
                "Add `time: {dt: 0.1, steps: 100}`, say. A steady problem has only constraints.",
                path=("time",),
            )
        object.__setattr__(self, "_names", Names(self.fields, self.inputs, self.define))
        for section in _WITH_EXPRESSIONS:
            with under(section):
                object.__setattr__(self, section, self._names.fill(getattr(self, section)))
        self._share_geometry()
        self._refuse_clashing_names()
        for path, output in by_place(self.output).items():
            self._refuse_clashes_in_output(output, path)
            self._refuse_long_names(output, path)
        require_in_range(self.dtype, self.grid, self._time, self.parameters)
        object.__setattr__(self, "_source", SourceFile())

    def __repr__(self) -> str:
        return as_text(self._title, model_rows(self))

    def _repr_html_(self) -> str:
        return as_html(self._title, model_rows(self))

    @property
    def _time(self) -> Time:
        """A steady problem is a run of no steps."""
        return self.time or Time(dt=1, steps=0)

    @property
    def _title(self) -> str:
        return f"Model {self.name!r} ({self.dtype})"

    def _share_geometry(self) -> None:
        """The geometry may be stated here or in the grid, and then both have it."""
        with under("geometry"):
            stated = {self._names.fill(each) for each in (self.geometry, self.grid.geometry)}
        is_in_grid = self.geometry == Geometry()
        object.__setattr__(self, "_geometry_within", ("grid",) if is_in_grid else ())
        geometry, *others = stated - {Geometry()} or stated
        if others:
            cause = "the grid has a different geometry of its own"
            raise InputError(cause, "State it in one place only.", path=("geometry",))
        try:
            object.__setattr__(self, "grid", with_geometry(self.grid, geometry, {}))
        except InputError as error:
            if error.path[0] != "geometry":
                error.path = ("grid", *error.path)
            raise
        object.__setattr__(self, "geometry", geometry)

    def _refuse_clashing_names(self) -> None:
        taken = built_in_names(self.grid)
        for section, meaning in _MEANINGS.items():
            for key in getattr(self, section):
                if (name := defined_name(key)) in taken:
                    cause = f"{name} is {taken[name]} already"
                    raise InputError(cause, "Rename it.", path=(section, key))
                taken[name] = meaning

    def _refuse_clashes_in_output(self, output: Output, place: KeyPath) -> None:
        recorded = dict.fromkeys(self.fields if output.fields is None else output.fields)
        paths: list[KeyPath] = [
            *(("grid", name) for name in self.grid),
            *(("fields" if name in self.fields else "define", name) for name in recorded),
            *(("points", name) for name in self.points),
            *((*place, "series", name) for name in output.series),
        ]
        taken = {"time", "series_time", TOPOLOGY, *(f"{axis}_f" for axis in self.grid)}
        taken |= {f"{points}_{axis}" for points in self.points for axis in self.grid}
        taken |= {f"{name}_{key}" for key in STATISTICS for name in getattr(output, key)}
        if any(getattr(output, key) for key in STATISTICS):
            taken |= {"time_bounds", "time_ends"}
        for path in paths:
            if path[-1] in taken:
                cause = f"the output has another variable or dimension called {path[-1]}"
                raise InputError(cause, "Rename this one.", path=path)
            taken.add(str(path[-1]))

    def _refuse_long_names(self, output: Output, place: KeyPath) -> None:
        """Refuse the names that are too long for the files and variables named after them."""
        stored: list[tuple[str, KeyPath]] = [
            *((name, ("grid", name)) for name in self.grid),
            *(
                (name, (*place, key))
                for key in ("fields", *STATISTICS)
                for name in getattr(output, key) or ()
            ),
            *((name, ("fields", name)) for name in self.fields),
            *((f"{name}_{axis}", ("points", name)) for name in self.points for axis in self.grid),
            *((name, (*place, "series", name)) for name in output.series),
        ]
        if output.path is None:
            stored.append((self.name, ("name",)))
        for name, path in stored:
            if len(name.encode()) > _LONGEST_STORED_NAME:
                raise InputError(
                    f"the name '{name[:20]}...' is too long for the output",
                    f"Shorten it to at most {_LONGEST_STORED_NAME} bytes of UTF-8.",
                    path=path,
                )


def model_rows(model: ModelDeclaration) -> Rows:
    """The headings and lines that show a model at a glance."""
    grid, time = model.grid, model._time
    axes = [
        f"{name}: {axis.cells} cells from {axis.extent[0]:g} to "
        + with_units(axis.extent[1], axis.units)
        + (", stretched" if is_stretched(axis) else "")
        + (", periodic" if axis.periodic else "")
        + (", folded" if axis.fold else "")
        for name, axis in grid.items()
    ]
    geometry = [f"a sphere of radius {model.geometry.sphere:g}"] if model.geometry.sphere else []
    for keys, text in expressions_in(model.geometry).items():
        geometry.append(f"{'.'.join(map(str, keys))} = {text}")
    fields = [
        f"{name} at {describe_location(grid, parse_location(grid, field.at))}"
        + ("" if field.axes is None else f", with the axes [{', '.join(field.axes)}]")
        + (f", in {field.units}" if field.units else "")
        for name, field in model.fields.items()
    ]
    equations = [f"d{name}/dt = {text}" for name, text in model.tendencies.items()]
    equations += [f"always {line}" for line in _item_lines(model.constraints)]
    equations += _item_lines(model.updates)
    scheme = f", by {time.scheme}" if model.tendencies else ""
    rows = {
        "grid": axes,
        "geometry": geometry,
        "fields": fields,
        "parameters": listed(f"{name} = {value:g}" for name, value in model.parameters.items()),
        "inputs": listed(model.inputs),
        "points": listed(model.points),
        "define": listed(model.define),
        "external": listed(model.external),
        "equations": [" ".join(equation.split()) for equation in equations],
        "time": [f"{_steps_in_words(time)}{scheme}"],
    }
    if model.time is None:
        rows["time"] = ["steady"]
    return [(heading, lines) for heading, lines in rows.items() if lines]


def _steps_in_words(time: Time) -> str:
    length = time.dt if isinstance(time.dt, str) else with_units(time.dt, time.units)
    words = f"steps of {length}"
    if (steps := step_count(time)) is not None:
        words = f"{steps} {words}"
    elif time.end is not None:
        words += f", to {with_units(time.end, time.units)}"
    return f"{words}, until {time.until}" if time.until else words


def _item_lines(items: Sequence[Item]) -> Iterator[str]:
    for item in items:
        if isinstance(item, Repeat):
            yield from (f"{item.repeat} times: {line}" for line in _item_lines(item.updates))
        else:
            yield from (f"{name} <- {text}" for name, text in item.items())


def equations_in(model: ModelDeclaration) -> dict[KeyPath, dict[str, str]]:
    """The tendencies, and each item that assigns, by its place in the model."""
    return {
        ("tendencies",): model.tendencies,
        **dict(assignments_in(model.constraints, ("constraints",))),
        **dict(assignments_in(model.updates, ("updates",))),
    }
