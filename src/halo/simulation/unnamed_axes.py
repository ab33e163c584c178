"""The reductions that name no axes, and may cover others than their author meant."""

from __future__ import annotations

from collections.abc import Iterator

from ..declare.field import Definition, Field
from ..declare.model import equations_in
from ..errors import InputError, KeyPath
from ..language.definitions import wall_texts
from ..language.reductions import REDUCTIONS
from ..program.program import Program
from ..syntax.parser import parse


def reductions_over_walls(program: Program) -> Iterator[InputError]:
    """In a boundary value, mean(T) is that over the wall, which is easily taken for the grid's."""
    model, scope = program.model, program.equations.scope
    owners: dict[KeyPath, Field | Definition] = {
        ("fields", name): each for name, each in model.fields.items()
    }
    owners |= {("define", n): each for n, each in model.define.items() if not isinstance(each, str)}
    for path, owner in owners.items():
        for call in (each for text in wall_texts(owner.boundary) for each in parse(text).walk()):
            if call.name not in REDUCTIONS or len(call.arguments or ()) != 1:
                continue
            names = {each.name for each in scope.within(call)}
            if "sample" not in names and any(
                not program.fields[n].absent for n in names & program.fields.keys()
            ):
                every_axis = f"{call.name}(..., {', '.join(model.grid)})"
                yield InputError(
                    f"in a boundary value each field stands for its edge, so this {call.name} "
                    "covers only the wall",
                    f"Write {every_axis} for the whole grid. For the wall, name just its own axes.",
                    path=(*path, "boundary"),
                    excerpt=call.underlined,
                )


def sums_beyond_a_field(program: Program) -> Iterator[InputError]:
    """A formula fills the grid, so in a surface f / integral(f) divides by the depth too."""
    grid, scope = program.grid, program.equations.scope
    for path, name, text in _values_of_fields(program):
        field = program.fields.get(name)
        if field is None or not (field.axes and field.absent):
            continue
        for call in scope.within(parse(text)):
            if call.name not in ("sum", "integral") or len(call.arguments or ()) != 1:
                continue
            operand = scope.check(scope.parts(call)[0])
            varies_along = operand.at_own_location(grid).axes
            if operand.axes is None and not operand.points and varies_along <= field.axes:
                own = ", ".join(grid.names[axis] for axis in sorted(field.axes))
                yield InputError(
                    f"a formula fills the grid, so this {call.name} also covers "
                    f"the axes that {name} lacks",
                    f"Write {call.name}(..., {own}) for the axes of {name}, "
                    f"or {call.name}(..., {', '.join(grid)}) for the whole grid.",
                    path=path,
                    excerpt=call.underlined,
                )


def _values_of_fields(program: Program) -> Iterator[tuple[KeyPath, str, str]]:
    """Each expression that is assigned to a field, after its place in the model and that field."""
    for name, field in program.model.fields.items():
        if isinstance(field.initial, str):
            yield ("fields", name, "initial"), name, field.initial
    for path, texts in equations_in(program.model).items():
        yield from (((*path, name), name, text) for name, text in texts.items())
