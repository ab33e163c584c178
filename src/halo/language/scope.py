"""What the names in an expression mean, and the pass that checks and lowers it."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from ..boundary.parsing import Boundary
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
from ..grid.topology import SIDE_NAMES
from ..kernel.graph import Node, constant, read
from ..syntax.parser import Term, parse, shallow
from ..syntax.signature import is_signature
from .call import Call, Context
from .coasts import Coast, Coasts
from .definitions import definition_order, expression_of, terms_of
from .extra_axes import too_many_axes
from .functions import (
    FUNCTIONS,
    OPERATORS,
    WITH_AXES_AS_KEYWORDS,
    WITH_OWN_AXES,
    Function,
    external_function,
)
from .inputs import InputDimensions, input_operand
from .operand import LocationError, Operand, fixed, moving_average
from .operators import components, first_derivative_remedy, has_unnamed_order
from .own_functions import OwnFunction, OwnFunctions, own_function, require_arguments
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
        dt: Node | None = None,
        external: Collection[str] = (),
    ) -> None:
        self.grid, self._definitions = grid, definitions
        self.inputs, self.points = inputs or {}, points or {}
        self.coasts, self.solved = Coasts(grid, coasts or {}), solved
        anywhere = {
            "t": read(TIME) + start,
            "dt": dt or time_step(None),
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
            self._operands.setdefault("stage_dt", fixed(None, dt * read(STAGE_WEIGHT)))
        if dt is not None and "step" not in (*self.points, *definitions):
            self._operands.setdefault("step", fixed(None, read(STEP)))
        self._names = [name for name in (*self._operands, *definitions) if name.isidentifier()]
        self._checked: dict[Term, Operand] = {}

        declared = {"dt", *fields, *parameters, *definitions, *self.inputs, *self.points}
        own = {k: own_function(k, v, declared) for k, v in definitions.items() if is_signature(k)}
        self.own = OwnFunctions(self, own.values())
        self._functions: dict[str, Function] = {
            **FUNCTIONS,
            **{each.name: (each.usage, self._call_own) for each in own.values()},
            **{name: external_function(name) for name in external},
        }
        """What a call may name. Each kind of function hides those before it."""
        for key in definition_order(definitions, self.own.by_name):
            with under("define", key), shallow():
                if key in own:
                    self._check_function(own[key])
                else:
                    self._operands[key] = self._define(definitions[key])
                    _build_everywhere(self._operands[key], len(grid))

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
            if call.is_name or call.name not in functions or not self.is_built_in(call.name):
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
        """A call's arguments, or the expression that a definition or an own function stands for."""
        if term.is_name and term.name in self._definitions:
            return [parse(expression_of(self._definitions[term.name]))]
        return [self.own.body(term)] if self.own.called_by(term) else term.parts

    def within(self, term: Term) -> Iterator[Term]:
        """The terms inside this one, and inside the definitions and functions that it uses."""
        pending, seen = [term], set[Term]()
        while pending:
            if (each := pending.pop()) not in seen:
                seen.add(each)
                yield each
                pending += reversed(self.parts(each))

    def check(self, term: Term) -> Operand:
        if term.number is not None:
            return fixed(None, constant(term.number))
        if term.is_name:
            return self._named(term)
        if term not in self._checked:
            self._checked[term] = self.call(term, self)
        return self._checked[term]

    def call(self, term: Term, context: Context) -> Operand:
        """A call, whose arguments the `context` checks."""
        usage, lower_call = self._function(term)
        result = lower_call(call := Call(context, term, usage))
        if self.own.called_by(term) or (term.name in WITH_OWN_AXES and self.is_built_in(term.name)):
            return result
        return result.along(frozenset().union(*(each.axes or () for each in call.operands)))

    def _function(self, term: Term) -> Function:
        function = self._functions.get(term.name) or OPERATORS.get(term.name)
        if function is None:
            remedy = suggest(term.name, self._functions)
            if term.name in self._names:
                remedy = f"To multiply, write {term.name} * (...)."
            raise term.error(f"unknown function '{term.name}'", remedy)
        return function

    def is_built_in(self, function: str) -> bool:
        return self._functions.get(function) is FUNCTIONS.get(function)

    def _call_own(self, call: Call) -> Operand:
        expansion, body = self.own.expansion(call.term), self.own.body(call.term)
        for name, argument in expansion.given.items():
            if argument.is_name:
                self._require_known(argument)
            elif name not in expansion.function.names_read:  # a mistake in it is still one
                call.context.check(argument)
        operand = call.context.check(body)
        with expansion.blame():
            return self._with_walls(
                operand,
                expansion.boundary(),
                lambda text: expansion.read(text, "boundary"),
                expansion.blame,
            )

    def _require_known(self, name: Term, arguments: Collection[str] = ()) -> None:
        """Refuse a name that is no value, no set of points and no side."""
        if name.name not in (*self.points, *SIDE_NAMES):
            self._named(name, arguments)

    def _check_function(self, function: OwnFunction) -> None:
        """Refuse what would be wrong in every call, so that an unused function is checked too."""
        for term in terms_of(self._definitions[function.key]):
            if term.is_name and not function.hides(term.name):
                self._require_known(term, function.arguments)
            elif term.arguments is not None:
                usage, lower_call = self._function(term)
                if term.name in WITH_AXES_AS_KEYWORDS and self.is_built_in(term.name):
                    components(term, [*self.grid, *function.arguments])
                elif callee := self.own.called_by(term):
                    Call(self, term, usage).bind(*callee.arguments)
                else:
                    require_arguments(self, term, usage, lower_call)

    def _named(self, term: Term, arguments: Collection[str] = ()) -> Operand:
        if term.name in self._operands:
            return self._operands[term.name]
        if term.name in self.points:
            raise term.error(
                f"{term.name} is a set of points, and has no value",
                f"Write inject({term.name}) or sample(a, {term.name}).",
            )
        remedy = suggest(term.name, [*arguments, *self._names])
        if term.name in self._functions:
            remedy = f"It is a function: write {term.name}({self._functions[term.name][0]})."
        raise term.error(f"unknown name '{term.name}'", remedy)

    def _define(self, definition: str | Definition) -> Operand:
        if isinstance(definition, str):
            return self.operand(definition)
        with under("expression"):
            operand = self.operand(definition.expression)
        return self._with_walls(operand, definition.boundary)

    def _with_walls(
        self,
        operand: Operand,
        boundary: Boundary,
        read: Callable[[str], Term] = parse,
        blame: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> Operand:
        """A definition or a call, with conditions of its own. `blame` places a mistake in them."""
        if not boundary:
            return operand
        if operand.points:
            cause = f"this has its values at {operand.points}, so it has no walls"
            raise InputError(cause, "Remove the conditions.", path=("boundary",))

        def build(location: Location) -> Node:
            with blame():
                with under("boundary"):
                    placement = resolve_boundary(self.grid, location, boundary)
                require_formulas(placement)
                walls = lower_walls(self, placement, read)
            node = operand.at(location)
            for wall, values in walls.items():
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
