"""The public `Model`: a declaration that is checked in full as soon as it is made."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

from .declare.model import ModelDeclaration
from .program.geometry import measured_grid
from .program.lowering import lower
from .program.program import Program
from .validation import declaration


@declaration
class Model(ModelDeclaration):
    """A grid, fields and their equations. Checked in full when it is made."""

    if TYPE_CHECKING:
        _lowered: Program = dataclasses.field(init=False)

    __repr__ = ModelDeclaration.__repr__

    def __post_init__(self) -> None:
        super().__post_init__()
        self._lower()

    def _lower(self) -> None:
        """Lowering finds every mistake in the data and the equations. The result is kept."""
        object.__setattr__(self, "grid", measured_grid(self))
        object.__setattr__(self, "_lowered", lower(self))

    def __getstate__(self) -> dict[str, Any]:
        # Graphs cannot be copied, since equal nodes must stay one object.
        return {key: value for key, value in vars(self).items() if key != "_lowered"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._lower()


def program_of(model: Model) -> Program:
    """What the model computes. Everything after this point works on the program."""
    return model._lowered


def with_program(model: Model, program: Program, **declared: Any) -> Model:
    """A copy of the model with another program of its own, and perhaps other declared values."""
    variant = object.__new__(Model)
    vars(variant).update(vars(model), _lowered=program, **declared)
    return variant
