"""A model: everything that a model file says."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Literal

from ..declare.field import Field
from ..declare.grid import Grid
from ..declare.validation import Declaration, Name, Number, Text, declaration
from ..errors import InputError
from ..stencil.names import built_in_names
from .program import Program
from .settings import Checkpoint, Output, Run, Time
from .source import Source

TOPOLOGY = "grid_topology"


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
    define: dict[Name, Text] = dataclasses.field(default_factory=dict)
    tendencies: dict[Name, Text] = dataclasses.field(default_factory=dict)
    updates: tuple[dict[Name, Text], ...] = ()
    output: Output = dataclasses.field(default_factory=Output)
    checkpoint: Checkpoint = dataclasses.field(default_factory=Checkpoint)
    run: Run = dataclasses.field(default_factory=Run)

    if TYPE_CHECKING:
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
        recorded = list(self.fields if self.output.fields is None else self.output.fields)
        self._refuse_clashing_names(recorded)
        program = Program(
            self.grid,
            fields=self.fields,
            parameters=self.parameters,
            definitions=self.define,
            tendencies=self.tendencies,
            updates=self.updates,
            time=self.time,
            recorded=recorded,
        )
        object.__setattr__(self, "_program", program)
        object.__setattr__(self, "_source", Source())

    def _refuse_clashing_names(self, recorded: list[str]) -> None:
        taken = built_in_names(self.grid)
        sections = {"parameters": "a parameter", "fields": "a field", "define": "a definition"}
        in_output = {"time", "series_time", TOPOLOGY, *(f"{axis}_f" for axis in self.grid)}
        for section, meaning in sections.items():
            for name in getattr(self, section):
                if name in taken:
                    cause = f"{name} is {taken[name]} already"
                    raise InputError(cause, "Rename it.", path=(section, name))
                taken[name] = meaning
        for section in ("grid", "fields", "define"):
            for name in in_output.intersection(getattr(self, section), [*self.grid, *recorded]):
                cause = f"the output has a variable of its own called {name}"
                raise InputError(cause, "Rename this one.", path=(section, name))
