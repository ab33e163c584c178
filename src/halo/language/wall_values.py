"""The expressions of a boundary condition, checked and turned into graphs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Protocol

from ..boundary.condition import Formula, WallValues, expressions_of
from ..boundary.placement import Placement
from ..errors import InputError, under
from ..grid.grid import Location, Place, axes_at, place_on
from ..grid.metrics import Metric, as_graph, length
from ..grid.profiles import coordinate, is_beyond_fold
from ..grid.topology import SIDE_NAMES
from ..kernel.graph import Node, Read, Shift, constant, in_order, reads
from ..syntax.parser import Term, parse, shallow
from .call import Context
from .inputs import InputDimensions, input_read_by, on_wall
from .opaque import Along, Injected, Reduced, Sampled, Uniform, leaves, replaced
from .operand import Operand, abridged, nearest
from .own_functions import OwnFunctions
from .quantities import GridArray
from .reductions import ALONG_AXES, edge_operand
from .solving import REPORTS
from .walled import Walled

ValuesByWall = dict[tuple[int, int], WallValues]
"""For each axis and side that has a formula, the graphs of its expressions."""

_SEE_WHOLE_FIELDS = (*ALONG_AXES, "sample")
_DIFFERENCES = ("diff", "div", "curl", "laplacian", "shift", "upwind", "weno", "wenoz")


class WallScope(Context, Protocol):
    inputs: Mapping[str, InputDimensions]
    own: OwnFunctions

    def is_built_in(self, function: str) -> bool: ...

    def call(self, term: Term, context: Context) -> Operand: ...

    def parts(self, term: Term) -> list[Term]: ...

    def refuse_calls(self, term: Term, functions: Collection[str]) -> None: ...

    def placed(self, term: Term, operand: Operand, place: Place, what: str) -> Node: ...


def lower_walls(
    scope: WallScope, placement: Placement, read: Callable[[str], Term] = parse
) -> ValuesByWall:
    """The values on all the walls of one field or definition. `read` makes terms of their texts."""
    walls: ValuesByWall = {}
    for axis, side in placement.walls():
        if isinstance(formula := placement.rules[axis][side], Formula):
            with under("boundary", scope.grid.names[axis], SIDE_NAMES[side]):
                wall = _Wall(scope, placement, axis, side)
                texts = expressions_of(formula)
                values = {role: wall.lower(read(text)) for role, text in texts.items()}
                formula.check(values, placement.location[axis])
            walls[axis, side] = values
    return walls


def every_value(walls: ValuesByWall) -> list[Node]:
    return [node for values in walls.values() for node in values.values()]


def is_local(values: WallValues) -> bool:
    """Whether each point of a wall can compute these from its own coordinates and inputs."""
    for node in in_order(values.values()):
        is_field = isinstance(node, Read) and isinstance(node.quantity, GridArray)
        if is_field or isinstance(node, Shift | Along | Reduced | Sampled):
            return False
    return True


class _Wall:
    """Checks expressions on one wall, where whatever reads a field stands for its edge."""

    def __init__(self, scope: WallScope, placement: Placement, axis: int, side: int) -> None:
        self._scope, self._axis, self._side = scope, axis, side
        self.grid, self.coasts = scope.grid, scope.coasts
        self.points, self.solved = scope.points, scope.solved
        location = placement.location
        self._faces: Location = (*location[:axis], True, *location[axis + 1 :])
        self._place = place_on(self._faces, placement.axes)
        self._along = scope.grid.names[axis]
        self._takes_inputs_at_edge = False
        self._checked: dict[tuple[Term, bool], Operand] = {}

    def lower(self, term: Term) -> Node:
        what = f"the {SIDE_NAMES[self._side]} wall"
        self._scope.refuse_calls(term, REPORTS)
        with shallow():
            self._takes_inputs_at_edge = False
            operand = self.check(term)
            if self._reads_fields(operand):
                # Beside a field's edge, an input on centres means the same cell: sqrt(depth) * u.
                self._takes_inputs_at_edge = True
                operand = self.check(term)
        self._require_inputs(term)
        node = self._scope.placed(term, operand, self._place, what)
        if any(isinstance(leaf, Uniform | Injected) for leaf in leaves([node])):
            raise term.error(
                "a boundary value cannot read noise or inject itself",
                f"Write edge(..., {self._along}, {SIDE_NAMES[self._side]}) around it.",
            )
        node = self._on_the_wall(node)
        if self._axis in node.axes:
            raise self._across(term)
        return node

    def check(self, term: Term) -> Operand:
        if (key := (term, self._takes_inputs_at_edge)) not in self._checked:
            self._checked[key] = self._check(term)
        return self._checked[key]

    def _check(self, term: Term) -> Operand:
        if function := self._scope.own.called_by(term):
            # One with conditions of its own is a whole array, as a definition is.
            return self._whole(term) if function.boundary else self._scope.call(term, self)
        if term.arguments and not self._scope.is_built_in(term.name):
            return self._scope.call(term, self)
        if term.name in ALONG_AXES and not term.is_name and self._along not in self._axes_of(term):
            # Lengths may vary across the wall, as on a sphere, so take those on the wall.
            operand = self._scope.call(term, _AlongTheWall(self))
            layer = edge_operand(self.grid, operand, self._axis, self._side)
            return layer.along((operand.axes or frozenset()) - {self._axis})
        if term.is_name or term.number is not None or term.name in _SEE_WHOLE_FIELDS:
            return self._whole(term)
        if term.name in _DIFFERENCES and self._along in (self._axes_of(term) or self.grid):
            raise self._across(term)
        return self._scope.call(term, self)

    def _whole(self, term: Term) -> Operand:
        """A term as it is on the whole grid, and then its edge, if it has no value on the wall."""
        operand = self._scope.check(term)
        if self._is_layered(operand):
            return edge_operand(self.grid, operand, self._axis, self._side)
        return operand

    def at_edge(self, term: Term) -> Operand:
        """As `check`, with the coordinates and the inputs at the edge too. A formula fills it."""
        operand = self.check(term)
        if operand.points:
            return operand
        own = operand.spanned_axes(self.grid) if operand.axes else axes_at(self._place)
        layer = edge_operand(self.grid, operand, self._axis, self._side)
        return replace(layer, axes=own - {self._axis})

    def _is_layered(self, operand: Operand) -> bool:
        """Whether a value exists only at the grid's points. A formula has one on the wall too."""
        node = operand.at_own_location(self.grid)
        is_computed = any(isinstance(each, Along | Walled) for each in in_order([node]))
        on_centres = operand.place is not None and operand.place[self._axis] is False
        is_stored = self._reads_fields(operand) or (on_centres and self._takes_inputs_at_edge)
        return self._axis in node.axes and (is_stored or is_computed)

    def _reads_fields(self, operand: Operand) -> bool:
        node = operand.at_own_location(self.grid)
        return any(isinstance(each, GridArray) for each in reads([node]).values())

    def _axes_of(self, call: Term) -> list[str]:
        axes = [each.name for each in (call.arguments or ())[1:] if each.name in self.grid]
        return axes + [name for name, _ in call.keywords if name in self.grid]

    def _across(self, term: Term) -> InputError:
        side = SIDE_NAMES[self._side]
        return term.error(
            f"a boundary value is taken on the wall, and this is a stencil along {self._along}",
            f"Write edge({abridged(term.text)}, {self._along}, {side}), if it reads nothing that "
            "this condition gives. Or name only the other axes.",
        )

    def _inputs_on_the_wall(self, term: Term, seen: set[Term]) -> Iterator[Term]:
        """The names of the inputs in a term, other than those in what is taken at its edge."""
        if term in seen:
            return
        seen.add(term)
        function = self._scope.own.called_by(term)
        is_input = term.is_name and term.name in self._scope.inputs
        is_definition = function.boundary if function else term.is_name and self._scope.parts(term)
        if (is_input or is_definition) and self._is_layered(self._scope.check(term)):
            return
        if is_input:
            yield term
        elif term.is_name or function or term.name not in _SEE_WHOLE_FIELDS:
            for part in self._scope.parts(term):
                yield from self._inputs_on_the_wall(part, seen)

    def _require_inputs(self, term: Term) -> None:
        """Refuse an input that has no values on the wall."""
        for name in (each.name for each in self._inputs_on_the_wall(term, set())):
            dimensions, along = self._scope.inputs[name], self._along
            if dimensions.points:
                raise term.error(
                    f"a boundary value cannot read {name}, "
                    f"which has its values at {dimensions.points}",
                    f"Give {name} along the grid's axes or in time only.",
                )
            if not nearest(dimensions.place, self._faces)[self._axis]:
                raise term.error(
                    f"this reads {name} at the cell centres of {along}, and none is on the wall",
                    f"Give the input without the dimension {along}, or on the faces {along}_f. "
                    f"Or write edge({name}, {along}, {SIDE_NAMES[self._side]}).",
                )

    def _on_the_wall(self, node: Node) -> Node:
        """The graph with the coordinates, the lengths and the inputs that the wall itself has."""
        grid, axis, wall = self.grid, self._axis, (self._axis, self._side)
        position = constant(grid.axes[axis].extent[self._side])
        taken: dict[Node, Node] = {coordinate(grid, axis, self._faces): position}
        if grid.axes[axis].fold:
            taken[is_beyond_fold(grid, self._faces)] = constant(0)
        for leaf in (leaf for leaf in leaves([node]) if axis in leaf.axes):
            if input_read_by(leaf):
                taken[leaf] = on_wall(leaf, *wall)
            elif isinstance(leaf, Read) and isinstance(metric := leaf.quantity, Metric):
                taken[leaf] = as_graph(grid, metric.measure, metric.location, wall)
        for other in range(len(grid)):
            if axis in (own := length(grid, other, self._faces)).axes:
                taken[own] = length(grid, other, self._faces, wall)
        return replaced([node], taken)[0]


class _AlongTheWall:
    """Checks the argument of a reduction over a wall, or of a function along one."""

    def __init__(self, wall: _Wall) -> None:
        self.grid, self.coasts = wall.grid, wall.coasts
        self.points, self.solved = wall.points, wall.solved
        self._wall = wall

    def check(self, term: Term) -> Operand:
        return self._wall.at_edge(term)
