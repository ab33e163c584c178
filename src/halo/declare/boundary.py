"""Boundary conditions, and the many ways of saying which side they are on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator

from ..errors import InputError, suggest, under
from .grid import Grid, Location
from .validation import Declaration, Text, declaration, validate

LOW, HIGH = 0, 1
SIDES = (LOW, HIGH)
SIDE_NAMES = ("low", "high")

_COMPASS = {
    "west": ("x", LOW),
    "east": ("x", HIGH),
    "south": ("y", LOW),
    "north": ("y", HIGH),
    "bottom": ("z", LOW),
    "top": ("z", HIGH),
}


def _refuse_data(value: Any) -> Any:
    if isinstance(value, complex) or (hasattr(value, "shape") and not isinstance(value, Real)):
        raise InputError(
            "a boundary value is a real number or an expression",
            'Write a name here, such as "g", and give the data as an input or a parameter.',
        )
    return value


WallText = Annotated[Text, BeforeValidator(_refuse_data)]


@declaration
class Dirichlet(Declaration):
    """The field equals `value` on the wall."""

    value: WallText = "0"


@declaration
class Neumann(Declaration):
    """The field's derivative along the outward normal equals `value` on the wall."""

    value: WallText = "0"


@declaration
class Robin(Declaration):
    """a f + b df/dn = value on the wall, where n points out of the domain."""

    a: WallText
    b: WallText
    value: WallText = "0"


@declaration
class FreeSlip(Declaration):
    """No flow through the wall, and no stress along it."""


@declaration
class NoSlip(Declaration):
    """No flow through the wall, or along it."""


@declaration
class Keep(Declaration):
    """The ghosts beyond this wall are left to the user."""


Rule = Dirichlet | Neumann | Robin | Keep | Callable[..., Any]
Condition = Rule | FreeSlip | NoSlip
Walls = tuple[tuple[Rule | None, Rule | None], ...]
"""For each axis, the rule on the low side and on the high side."""

_WORDS: dict[str, type[FreeSlip | NoSlip]] = {"free_slip": FreeSlip, "no_slip": NoSlip}
_VALUED = {"dirichlet": Dirichlet, "neumann": Neumann, "robin": Robin}
_FORMS = "{dirichlet: value}, {neumann: value}, {robin: {a, b, value}}, free_slip or no_slip"


def _parse_condition(spec: Any) -> Condition:
    if isinstance(spec, type):
        raise InputError(f"{spec.__name__} is a class", f"Write {spec.__name__}().")
    if callable(spec) or isinstance(spec, Dirichlet | Neumann | Robin | Keep | FreeSlip | NoSlip):
        return spec
    if isinstance(spec, str):
        if spec in _WORDS:
            return _WORDS[spec]()
        if spec in _VALUED:
            raise InputError(f"{spec} needs a value", f"Write one of {_FORMS}.")
        if spec == "periodic":
            raise InputError("periodic is no condition", "Set `periodic: true` on the grid's axis.")
        raise InputError(f"unknown condition '{spec}'", suggest(spec, [*_WORDS, *_VALUED]))
    if isinstance(spec, Mapping) and any(value is None for value in list(spec.values())[1:]):
        raise InputError(
            "the value was split at a comma",
            "Inside braces, put quotes around an expression that holds a comma.",
        )
    if not isinstance(spec, Mapping) or len(spec) != 1:
        raise InputError(f"{spec!r} is not one condition", f"Write one of {_FORMS}.")
    ((kind, value),) = spec.items()
    with under(kind):
        if kind in _WORDS:
            raise InputError(f"{kind} takes no value", f"Write just {kind}.")
        if kind not in _VALUED:
            choices = [*_VALUED, *SIDE_NAMES]
            raise InputError(f"unknown condition '{kind}'", suggest(str(kind), choices))
        if kind == "robin":
            return validate(Robin, value)
        return _VALUED[kind](validate(Text, value))


def _parse_sides(spec: Any) -> Condition | dict[str, Condition]:
    if not isinstance(spec, Mapping) or not any(side in spec for side in SIDE_NAMES):
        return _parse_condition(spec)
    sides = {}
    for side, condition in spec.items():
        with under(side):
            if side not in SIDE_NAMES:
                raise InputError(f"unknown side '{side}'", suggest(str(side), SIDE_NAMES))
            sides[side] = _parse_condition(condition)
    return sides


Boundary = dict[Text, Annotated[Any, PlainValidator(_parse_sides)]]


def resolve_walls(grid: Grid, location: Location, boundary: Boundary) -> Walls:
    """The rule on each side of each axis, for a field at `location`."""
    rules: dict[tuple[str, int], Rule] = {}
    for key, spec in boundary.items():
        with under(key):
            axis, conditions = _sides_named_by(grid, key, spec)
            if grid[axis].periodic:
                raise InputError(
                    f"{axis} is periodic, so it has no walls",
                    "Remove this condition, or make the axis bounded.",
                )
            for side, condition in conditions.items():
                if (axis, side) in rules:
                    raise InputError(
                        f"the {SIDE_NAMES[side]} side of {axis} has two conditions", "Remove one."
                    )
                rules[axis, side] = _as_rule(condition, location[grid.names.index(axis)])
    return tuple((rules.get((axis, LOW)), rules.get((axis, HIGH))) for axis in grid)


def _sides_named_by(grid: Grid, key: str, spec: Any) -> tuple[str, dict[int, Condition]]:
    if key in grid:
        if isinstance(spec, dict):
            return key, {SIDE_NAMES.index(side): condition for side, condition in spec.items()}
        return key, dict.fromkeys(SIDES, spec)
    compass = {word: side for word, side in _COMPASS.items() if side[0] in grid}
    if key not in compass:
        raise InputError(f"the grid has no axis or side '{key}'", suggest(key, [*grid, *compass]))
    if isinstance(spec, dict):
        raise InputError(f"{key} is one side already", "Give it a condition, without low or high.")
    axis, side = compass[key]
    return axis, {side: spec}


def _as_rule(condition: Condition, on_faces: bool) -> Rule:
    if isinstance(condition, FreeSlip):
        return Dirichlet() if on_faces else Neumann()
    return Dirichlet() if isinstance(condition, NoSlip) else condition


def rule_values(rule: Rule | None) -> dict[str, str]:
    """The expressions that a rule evaluates on the wall, by their role."""
    if isinstance(rule, Robin):
        return {"a": rule.a, "b": rule.b, "value": rule.value}
    return {"value": rule.value} if isinstance(rule, Dirichlet | Neumann) else {}
