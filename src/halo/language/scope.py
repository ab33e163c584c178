"""What the names in an expression mean, and the pass that checks and lowers it."""

from __future__ import annotations

import functools
import graphlib
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from ..boundary.condition import expressions_of
from ..boundary.placement import require_formulas, resolve_boundary
from ..declare.field import Definition
from ..errors import InputError, suggest, under
from ..grid.grid import (
    Grid,
    Location,
    Place,
    axes_at,
    describe_location,
    location_of,
)
from ..grid.metrics import length
from ..grid.profiles import coordinate
from ..kernel.graph import Node, constant, read
from ..syntax.parser import Term, parse, shallow
from .call import Call, Context
from .coasts import Coast, Coasts
from .extra_axes import too_many_axes
from .functions import FUNCTIONS, OPERATORS, WITH_OWN_AXES
from .inputs import InputDimensions, input_operand
from .operand import LocationError, Operand, fixed, moving_average
from .operators import first_derivative_remedy, has_unnamed_order
from .points import PointSet
from .quantities import STAGE_WEIGHT, STEP, TIME, Parameter, grid_array, time_step
from .solving import REPORTS
from .wall_values import lower_walls
from .walled import with_wall
from .whole_grid import with_noise_along, with_sources_along


class Scope:
    """The names that expressions may use. `parameters` gives their declared values, if known."""

    def __init__(
        self,
        grid: Grid,
        fields: Mapping[str, Place],
        parameters: Mapping[str, float | None],
        definitions: Mapping[str, str | Definition],
        *,
        inputs: Mapping[str, InputDimensions] | None = None,
        points: Mapping[str, PointSet] | None = None,
        coasts: Mapping[str, Coast] | None = None,
        solved: Collection[str] = (),
        start: float = 0.0,
        dt: float | None = None,
    ) -> None:
        self.grid, self._definitions = grid, definitions
        self.inputs, self.points = inputs or {}, points or {}
        self.coasts, self.solved = Coasts(grid, coasts or {}), solved
        anywhere = {
            "t": read(TIME) + start,
            "dt": time_step(dt),
            "pi": constant(math.pi),
            **{name: read(Parameter(name, typical=value)) for name, value in parameters.items()},
        }
        self._operands = {name: fixed(None, node) for name, node in anywhere.items()}
        for axis, name in enumerate(grid):
            self._operands[name] = _of_axis(coordinate, grid, axis)
            self._operands.setdefault(f"d{name}", _of_axis(length, grid, axis))
        for name, place in fields.items():
            array = grid_array(name, place)
            operand = fixed(place if array.axes else None, read(array))
            self._operands[name] = operand.along(array.axes)
        for name, dimensions in self.inputs.items():
            count = self.points[dimensions.points].count if dimensions.points else 0
            self._operands[name] = input_operand(grid, name, dimensions, count)
        if dt is not None and "stage_dt" not in self.points:
            self._operands.setdefault("stage_dt", fixed(None, time_step(dt) * read(STAGE_WEIGHT)))
        if dt is not None and "step" not in (*self.points, *definitions):
            self._operands.setdefault("step", fixed(None, read(STEP)))
        self._names = [name for name in (*self._operands, *definitions) if name.isidentifier()]
        for name in _definition_order(definitions):
            with under("define", name), shallow():
                self._operands[name] = self._define(definitions[name])
            _build_everywhere(self._operands[name], len(grid))

    def operand(self, text: str) -> Operand:
        """The checked expression, which is not yet tied to a location."""
        with shallow(), self._doubting_diff():
            return self.check(parse(text))

    def lower(self, text: str, place: Place, what: str) -> Node:
        """The expression as a graph. It must sit at `place`, that of `what`."""
        return self.lower_term(parse(text), place, what)

    def lower_term(self, term: Term, place: Place, what: str, in_solve: bool = False) -> Node:
        """As `lower`. Only `in_solve` may the term use `old`."""
        with shallow(), self._doubting_diff():
            operand = self.check(term)
        self.refuse_calls(term, REPORTS if in_solve else ("old", *REPORTS))
        return self.placed(term, operand, place, what, in_solve)

    def placed(
        self, term: Term, operand: Operand, place: Place, what: str, in_solve: bool = False
    ) -> Node:
        """The graph of a checked term, which must have no other location or axes than `what`."""
        location = location_of(place)
        if operand.points:
            raise term.error(
                f"this has its values at {operand.points}, but {what} is on the grid",
                f"Write inject({operand.points}, ...), or reduce them with sum or mean.",
            )
        with shallow(), self._doubting_diff():
            own = operand.nearest(location)
            node = _for_place(place, operand.at(own), term, what)
            if extra := node.axes - axes_at(place):
                extra_of = functools.partial(self._extra_axes, place)
                raise too_many_axes(self.grid, term, extra, extra_of, what, in_solve)
            if own != location:
                remedy = f"Write {moving_average(self.grid, term.text, own, location)}."
                if in_solve:
                    remedy = (
                        f"A solve needs one equation at each point of {what}. Move each side, as "
                        f"in {moving_average(self.grid, '...', own, location)}, "
                        "or write a one-sided difference with shift."
                    )
                raise LocationError(
                    f"this is at {describe_location(self.grid, own)}, "
                    f"but {what} is at {describe_location(self.grid, location)}",
                    remedy,
                    term=term,
                )
            return node

    def _extra_axes(self, place: Place, part: Term) -> frozenset[int]:
        """The axes that a part of an expression has, and that the `place` lacks."""
        try:
            operand = self.check(part)
        except InputError:  # a side, a set of points, or what fits together only on a wall
            return frozenset()
        node = operand.at(operand.nearest(location_of(place)))
        return _for_place(place, node, part, "").axes - axes_at(place)

    def refuse_calls(self, term: Term, functions: Collection[str]) -> None:
        """Refuse `old`, `iterations` or `residual`, where they have no meaning."""
        for call in self.within(term):
            if call.is_name or call.name not in functions:
                continue
            if call.name == "old":
                raise call.error(
                    "old has a meaning only within a solve",
                    "Leave it out: an item reads the values from before it anyway. "
                    "To keep a value for the next step, copy it to a field under updates.",
                )
            raise call.error(f"{call.name} can only be recorded", "Use it under output.series.")

    @contextmanager
    def _doubting_diff(self) -> Iterator[None]:
        """Advise no `avg` around diff(c, x, 2), which was probably meant as a second derivative."""
        try:
            yield
        except LocationError as error:
            terms = self.within(error.term) if error.term else ()
            if call := next(filter(has_unnamed_order, terms), None):
                error.remedy = f"{call.text} is a first derivative. {first_derivative_remedy(call)}"
            raise

    def parts(self, term: Term) -> list[Term]:
        """A call's arguments, or the expression that a definition's name stands for."""
        if term.is_name and term.name in self._definitions:
            return [parse(expression_of(self._definitions[term.name]))]
        return [*(term.arguments or ()), *(value for _, value in term.keywords)]

    def within(self, term: Term) -> Iterator[Term]:
        """The terms inside this one, and inside the definitions that it uses."""
        pending, seen = [term], set[str]()
        while pending:
            for each in pending.pop().walk():
                yield each
                if each.is_name and each.name in self._definitions and each.name not in seen:
                    seen.add(each.name)
                    pending.append(parse(expression_of(self._definitions[each.name])))

    def check(self, term: Term) -> Operand:
        if term.number is not None:
            return fixed(None, constant(term.number))
        if term.is_name:
            return self._named(term)
        return self.call(term, self)

    def call(self, term: Term, context: Context) -> Operand:
        """A call, whose arguments the `context` checks."""
        function = FUNCTIONS.get(term.name) or OPERATORS.get(term.name)
        if function is None:
            remedy = suggest(term.name, FUNCTIONS)
            if term.name in self._names:
                remedy = f"To multiply, write {term.name} * (...)."
            raise term.error(f"unknown function '{term.name}'", remedy)
        usage, lower_call = function
        result = lower_call(call := Call(context, term, usage))
        if term.name in WITH_OWN_AXES:
            return result
        return result.along(frozenset().union(*(each.axes or () for each in call.operands)))

    def _named(self, term: Term) -> Operand:
        if term.name in self._operands:
            return self._operands[term.name]
        if term.name in self.points:
            raise term.error(
                f"{term.name} is a set of points, and has no value",
                f"Write inject({term.name}) or sample(a, {term.name}).",
            )
        remedy = suggest(term.name, self._names)
        if term.name in FUNCTIONS:
            remedy = f"It is a function: write {term.name}({FUNCTIONS[term.name][0]})."
        raise term.error(f"unknown name '{term.name}'", remedy)

    def _define(self, definition: str | Definition) -> Operand:
        if isinstance(definition, str):
            return self.operand(definition)
        with under("expression"):
            operand = self.operand(definition.expression)
        if not definition.boundary:
            return operand
        if operand.points:
            cause = f"this has its values at {operand.points}, so it has no walls"
            raise InputError(cause, "Remove the conditions.", path=("boundary",))

        def build(location: Location) -> Node:
            with under("boundary"):
                placement = resolve_boundary(self.grid, location, definition.boundary)
            require_formulas(placement)
            node = operand.at(location)
            for wall, values in lower_walls(self, placement).items():
                node = with_wall(self.grid, node, placement.closure(*wall), values)
            return node

        walled = Operand(operand.place, build, axes=operand.axes)
        walled.at_own_location(self.grid)  # checked even if nothing uses it
        return walled


def _for_place(place: Place, node: Node, term: Term, what: str) -> Node:
    """The graph with its noise and its sources along the axes of the place."""
    axes = axes_at(place)
    return with_sources_along(axes, with_noise_along(axes, node, term, what), term, what)


def _build_everywhere(operand: Operand, ndim: int) -> None:
    """Build a definition before those that use it, so that a long chain needs no deep recursion."""
    for location in itertools.product((False, True), repeat=ndim):
        with suppress(InputError, RecursionError):  # raised again if this location is ever needed
            operand.at(operand.nearest(location))


def _of_axis(value: Callable[[Grid, int, Location], Node], grid: Grid, axis: int) -> Operand:
    """A coordinate or a length, at whichever location is asked of it."""
    return Operand(None, lambda location: value(grid, axis, location))


def expression_of(definition: str | Definition) -> str:
    return definition if isinstance(definition, str) else definition.expression


def wall_texts(conditions: Any) -> list[str]:
    if isinstance(conditions, dict):
        return [text for each in conditions.values() for text in wall_texts(each)]
    return list(expressions_of(conditions).values())


def _definition_order(definitions: Mapping[str, str | Definition]) -> list[str]:
    uses = {}
    for name, each in definitions.items():
        texts = [each] if isinstance(each, str) else [each.expression, *wall_texts(each.boundary)]
        with under("define", name):
            terms = [term for text in texts for term in parse(text).walk()]
        uses[name] = [term.name for term in terms if term.is_name and term.name in definitions]
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        raise InputError(
            f"these definitions form a cycle: {' -> '.join(cycle)}",
            "Rewrite one of them without the next.",
            path=("define", cycle[0]),
        ) from None
