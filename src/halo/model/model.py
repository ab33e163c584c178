"""A model: everything that a model file says."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any, Literal

from ..declare.data import Input, Points
from ..declare.expression import Names
from ..declare.field import Defined, Field
from ..declare.grid import Grid
from ..declare.validation import Declaration, Name, Number, Text, declaration
from ..errors import InputError, under
from ..stencil.names import built_in_names
from .display import as_html, as_text, model_rows
from .program import Program
from .settings import Checkpoint, Output, Run, Time
from .source import Source

TOPOLOGY = "grid_topology"

_MEANINGS = {
    "parameters": "a parameter",
    "fields": "a field",
    "inputs": "an input",
    "points": "a set of points",
    "define": "a definition",
}


@declaration
class Model(Declaration):
    """A grid, fields and their equations. Checked in full when it is made."""

    grid: Grid
    fields: dict[Name, Field]
    time: Time
    _: dataclasses.KW_ONLY
    name: Text = "model"
    dtype: Literal["float32", "float64"] = "float32"
    parameters: dict[Name, Number] = dataclasses.field(default_factory=dict)
    inputs: dict[Name, Input] = dataclasses.field(default_factory=dict)
    points: dict[Name, Points] = dataclasses.field(default_factory=dict)
    define: dict[Name, Defined] = dataclasses.field(default_factory=dict)
    tendencies: dict[Name, Text] = dataclasses.field(default_factory=dict)
    updates: tuple[dict[Name, Text], ...] = ()
    output: Output = dataclasses.field(default_factory=Output)
    checkpoint: Checkpoint = dataclasses.field(default_factory=Checkpoint)
    run: Run = dataclasses.field(default_factory=Run)

    if TYPE_CHECKING:
        _names: Names = dataclasses.field(init=False)
        _program: Program = dataclasses.field(init=False)
        _source: Source = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        if not self.fields:
            raise InputError("the model has no fields", "Declare at least one.", path=("fields",))
        if self.tendencies and self.updates:
            raise InputError(
                "the model has both tendencies and updates",
                "Keep one. As an update, a tendency is `f: f + dt * (...)`.",
                path=("updates",),
            )
        object.__setattr__(self, "_names", Names(self.fields, self.inputs, self.define))
        for section in ("fields", "define", "tendencies", "updates", "output"):
            with under(section):
                object.__setattr__(self, section, self._names.fill(getattr(self, section)))
        self._refuse_clashing_names()
        self._refuse_clashes_in_output()
        object.__setattr__(self, "_program", Program(self))
        object.__setattr__(self, "_source", Source())

    def __getstate__(self) -> dict[str, Any]:
        """Graphs cannot be copied, since equal nodes must stay one object."""
        return {key: value for key, value in vars(self).items() if key != "_program"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        object.__setattr__(self, "_program", Program(self))

    def __repr__(self) -> str:
        return as_text(self._title, model_rows(self))

    def _repr_html_(self) -> str:
        return as_html(self._title, model_rows(self))

    @property
    def _title(self) -> str:
        return f"Model {self.name!r} ({self.dtype})"

    def _refuse_clashing_names(self) -> None:
        taken = built_in_names(self.grid)
        for section, meaning in _MEANINGS.items():
            for name in getattr(self, section):
                if name in taken:
                    cause = f"{name} is {taken[name]} already"
                    raise InputError(cause, "Rename it.", path=(section, name))
                taken[name] = meaning

    def _refuse_clashes_in_output(self) -> None:
        recorded = dict.fromkeys(self.fields if self.output.fields is None else self.output.fields)
        paths = [
            *(("grid", name) for name in self.grid),
            *(("fields" if name in self.fields else "define", name) for name in recorded),
            *(("points", name) for name in self.points),
            *(("output", "series", name) for name in self.output.series),
        ]
        taken = {"time", "series_time", TOPOLOGY, *(f"{axis}_f" for axis in self.grid)}
        taken |= {f"{points}_{axis}" for points in self.points for axis in self.grid}
        for path in paths:
            if path[-1] in taken:
                cause = f"the output has another variable or dimension called {path[-1]}"
                raise InputError(cause, "Rename this one.", path=path)
            taken.add(path[-1])
