"""A model's names, fields and walls, against which its expressions are checked and lowered."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..boundary.placement import Placement
from ..declare.field import coast_condition
from ..declare.model import ModelDeclaration, equations_in
from ..declare.output import by_place
from ..declare.time import fixed_step
from ..errors import InputError, KeyPath, suggest, under
from ..grid.axes import point_count
from ..grid.fold import fold_axes
from ..grid.grid import Grid, describe_axes, place_on
from ..grid.profiles import is_short_of
from ..grid.topology import HIGH, LOW, SIDE_NAMES, is_wall, outwards
from ..kernel.graph import Node, Read, apply, constant, read, reads, substitute
from ..kernel.reach import reaches
from ..language.coasts import Coast
from ..language.folding import fold_sources
from ..language.index_ranges import needed_ranges
from ..language.inputs import InputDimensions
from ..language.movable import MovablePoints
from ..language.opaque import Accumulated
from ..language.operand import centres
from ..language.points import PointSet
from ..language.quantities import (
    STAGE_WEIGHT,
    STEP,
    TIME,
    TIME_STEP,
    WallTime,
    grid_array,
    reports_of,
    time_step,
)
from ..language.scope import Scope
from ..language.solving import is_solve
from ..language.wall_values import ValuesByWall, every_value, lower_walls
from ..language.walled import without_walls
from ..syntax.parser import Term, parse, shallow
from .coupled_walls import as_exchanged, field_readings
from .linear import without_old
from .masks import mask_arrays
from .sources import with_fold_sign, with_wet_sources
from .tendencies import Assignments, time_at


def computed_range(grid: Grid, target: Placement, axis: int) -> tuple[int, int]:
    """The first and the last index that an equation decides. A pinned wall face is not one."""
    first, last = 0, point_count(grid.axes[axis], target.location[axis]) - 1
    if target.pins_wall_face(axis, LOW):
        first += 1
    if target.pins_wall_face(axis, HIGH):
        last -= 1
    return first, last


def _solved_fields(model: ModelDeclaration) -> list[str]:
    solved = set()
    for path, item in equations_in(model).items():
        for name, text in item.items():
            with under(*path, name):
                if is_solve(parse(text)):
                    solved.add(name)
    return [name for name in model.fields if name in solved]


def watched_expressions(model: ModelDeclaration) -> dict[KeyPath, str]:
    """Those that are evaluated between steps, by their places: the series, `dt` and `until`."""
    found: dict[KeyPath, str] = {}
    for path, output in by_place(model.output).items():
        found |= {(*path, "series", name): text for name, text in output.series.items()}
    for key in ("dt", "until"):
        if isinstance(text := getattr(model._time, key), str):
            found["time", key] = text
    return found


class Equation(NamedTuple):
    """A tendency, an update or an initial value, before any mask or condition is applied to it."""

    path: KeyPath
    field: str
    graph: Node


class Equations:
    """Turns a model's expressions into graphs that include its masks and definitions' walls."""

    def __init__(
        self,
        model: ModelDeclaration,
        fields: Mapping[str, Placement],
        points: Mapping[str, PointSet],
        inputs: Mapping[str, InputDimensions],
    ) -> None:
        self.model, self.grid, self.fields = model, model.grid, fields
        self.arrays = {name: grid_array(name, each.place) for name, each in fields.items()}
        self.dt = time_step(fixed_step(model._time))
        self.now = time_at(self.dt)
        self.mask_arrays = mask_arrays(model.fields, fields)
        self.coasts = {
            name: Coast(self.mask_arrays[name], condition)
            for name, field in model.fields.items()
            if (condition := coast_condition(field))
        }
        self.solved = _solved_fields(model)
        """The fields that some item solves for."""
        self._make_scope = functools.partial(
            Scope,
            self.grid,
            {name: placement.place for name, placement in fields.items()},
            model.parameters,
            model.define,
            inputs=inputs,
            points=points,
            solved=self.solved,
            start=model._time.start,
            dt=self.dt,
            external=model.external,
        )
        self.scope = self._make_scope(coasts=self.coasts)
        self.as_written: list[Equation] = []
        """The equations that have been lowered so far."""
        self.walls: dict[str, ValuesByWall] = {}
        for name, placement in fields.items():
            with under("fields", name):
                self.walls[name] = lower_walls(self.scope, placement)
                _refuse_stage_dt(self.walls[name])
                _require_own_axes(self.grid, placement, self.walls[name])
        self.exchanged = {n: as_exchanged(fields[n], walls) for n, walls in self.walls.items()}
        """Each field's conditions and their values, as an exchange applies them."""

        assigned = {name for item in equations_in(model).values() for name in item}
        self.changing = [name for name in fields if name in assigned]
        """The fields that an equation assigns."""
        self.readings = field_readings(self.grid, fields, self.walls, {})  # as the masks read them
        """How to read each field that has coupled walls, or a mask and values on wall faces."""
        self.masks = {n: self._mask(n, f.mask) for n, f in model.fields.items() if f.mask}
        open_faces = {n: self._open_faces(n) for n in self.masks if self._has_wall_values(n)}
        self.readings = field_readings(self.grid, fields, self.walls, open_faces)

    @functools.cached_property
    def with_recorded_residual(self) -> set[str]:
        """The solved fields whose residual a series or the section `time` reads."""
        graphs = []
        for path, text in watched_expressions(self.model).items():
            with under(*path):
                graphs.append(self.scope.operand(text).at_own_location(self.grid))
        return {name for name in self.solved if reports_of(name).residual.name in reads(graphs)}

    def lower(self, text: str, field: str, *path: str | int) -> Node:
        """The graph of a field's tendency, update or initial value, which is at `path`."""
        with under(*path):
            node = self.scope.lower(text, self.fields[field].place, field)
        return without_old(self._of_field(node, field, path))

    def lower_equation(self, equation: Term, field: str, *path: str | int) -> Node:
        """The graph of the left side less the right, for the solve of a field."""
        with under(*path):
            difference = replace(equation, name="-")
            node = self.scope.lower_term(difference, self.fields[field].place, field, True)
        return self._of_field(node, field, path)

    def _of_field(self, node: Node, field: str, path: KeyPath) -> Node:
        """The graph with its sources placed by the field's walls and coasts, and finished."""
        target = self.fields[field]
        with under(*path):
            self.as_written.append(Equation(path, field, node))
            node = fold_sources(self.grid, with_fold_sign(node, target), target, self.walls[field])
            if field in self.coasts:
                node = with_wet_sources(self.scope.coasts, node, self.coasts[field].mask)
        return self._finished(node, target, path)

    def _finished(self, node: Node, target: Placement, path: KeyPath) -> Node:
        """The graph at `path` in the model, with its walls written out and its stencils checked."""
        node = self.with_walls(node, target, ".".join(map(str, path)), path)
        with under(*path):
            reaches([node], len(self.grid))  # refuses stencils that nest too deeply
        return node

    def lower_each(self, equations: Mapping[str, str], *path: str | int) -> Assignments:
        """The graphs of `tendencies`, or of the plain values of an item."""
        self.require_fields(equations, *path)
        return {
            self.arrays[name]: self.lower(text, name, *path, name)
            for name, text in equations.items()
        }

    def require_fields(self, names: Iterable[str], *path: str | int) -> None:
        for name in names:
            if name not in self.fields:
                remedy = suggest(name, self.fields)
                if name == "repeat":
                    remedy = "To repeat items, write `{repeat: 3, updates: [...]}`."
                raise InputError(f"there is no field '{name}'", remedy, path=(*path, name))

    def lower_anywhere(self, text: str, what: str) -> tuple[Node, Placement]:
        """The graph of an expression at its own location, or else at the centres."""
        operand = self.scope.operand(text)
        self.scope.refuse_calls(parse(text), ["old"])
        location = operand.nearest(centres(self.grid))
        with shallow():
            node = operand.at(location)
            axes = operand.spanned_axes(self.grid)
            target = Placement.without_conditions(place_on(location, axes))
            return without_old(self.with_walls(node, target, what)), target

    def wall_faces(self) -> Assignments:
        """The values of the fields whose wall faces differ from what an exchange puts there."""
        assigned = {}
        for name in self.readings:
            array = self.arrays[name]
            everywhere = Placement.without_conditions(array.place)
            node = self.with_walls(read(array), everywhere, f"fields.{name}.boundary")
            if node is not read(array):
                assigned[array] = without_old(node)
        return assigned

    def masked(self, field: str, node: Node) -> Node:
        """The graph where the field's mask is true, and zero elsewhere."""
        return apply("where", self.masks[field], node, 0) if field in self.masks else node

    def masked_each(self, assigned: Assignments) -> Assignments:
        """Only a field has a mask: a scheme's arrays follow from masked tendencies."""
        masked = {array: self.masked(array.name, node) for array, node in assigned.items()}
        for array in (array for array in assigned if array.name in self.coasts):
            # Its stencils read the stored mask anyway, so the expression need not be computed.
            masked[array] = apply("where", read(self.coasts[array.name].mask), assigned[array], 0)
        return masked

    def with_walls(self, node: Node, target: Placement, what: str, path: KeyPath = ()) -> Node:
        """The graph with its walls written out, once nothing is found to read beyond them."""
        grid, node = self.grid, substitute(node, self.readings)
        span = tuple(computed_range(grid, target, axis) for axis in range(len(grid)))
        for each, needed in needed_ranges(grid, node, span).items():
            if isinstance(each, Read) and each.name in self.fields:
                for axis in sorted(each.axes):
                    self._require_conditions(each.name, axis, *needed[axis], what)
            if isinstance(each, Accumulated):
                with under(*path):
                    _require_within_walls(
                        grid, each.axis, *needed[each.axis], "this" if path else what
                    )
        with shallow():
            return without_walls(grid, node, [last for _, last in span])

    def _require_conditions(self, name: str, axis: int, first: int, last: int, what: str) -> None:
        """Refuse to read a field's indices `first` to `last` beyond a wall with no condition."""
        field, line, along = self.fields[name], self.grid.axes[axis], self.grid.names[axis]
        is_beyond = {LOW: first < 0, HIGH: last >= point_count(line, field.location[axis])}
        for side in filter(is_beyond.get, is_beyond):
            if is_wall(line, side) and field.rules[axis][side] is None:
                raise InputError(
                    f"{what} reads {name} beyond the {SIDE_NAMES[side]} side of {along}, "
                    f"where {name} has no condition",
                    self._add_a_condition(field, axis, side),
                    path=("fields", name, "boundary"),
                )

    def _add_a_condition(self, field: Placement, axis: int, side: int) -> str:
        """The remedy for a side without a condition, which clashes with none that is declared."""
        along, condition = self.grid.names[axis], "{neumann: 0}"
        if any(field.rules[axis]):
            condition = f"{{{SIDE_NAMES[side]}: {condition}}}"
        remedy = f"Add one, such as `boundary: {{{along}: {condition}}}`"
        if any(any(each.rules[axis]) for each in self.fields.values()):
            return f"{remedy}."
        return f"{remedy}, or make {along} periodic."

    def _mask(self, name: str, text: str) -> Node:
        target, path = self.fields[name], ("fields", name, "mask")
        if self._has_wall_values(name):  # then the mask is needed on the wall faces too
            target = Placement.without_conditions(target.place)
        with under(*path):
            node = self.scope.lower(text, target.place, name)
            if not self.coasts.keys().isdisjoint(reads([node])):
                # A mask must see the land that a coast would hide, as in avg(depth > 0, x) == 1.
                node = self._make_scope().lower(text, target.place, name)
        node = without_old(self._finished(node, target, path))
        if reason := self.why_changing([node]):
            raise InputError(
                f"a mask stays the same throughout the run, and this {reason}",
                "Use coordinates and constant fields, or put where(...) in the equation.",
                path=path,
            )
        return node

    def why_changing(self, graphs: Sequence[Node]) -> str:
        """How these graphs come to differ from one step to the next. Empty if they do not."""
        clock = (TIME, STEP, TIME_STEP)  # the last is equal only to a step that is not fixed
        for name, quantity in reads(graphs).items():
            if quantity in clock or isinstance(quantity, WallTime):
                return "depends on the time"
            if name in self.changing:
                return f"reads {name}"
        moving = [p for p in self.scope.points.values() if isinstance(p, MovablePoints) and p.move]
        for points in moving:
            if points.is_used_by(graphs):
                return f"depends on where the points {points.name} are"
        return ""

    def _open_faces(self, name: str) -> Node:
        """Where the values that a masked field's conditions put on its wall faces count."""
        if name not in self.coasts and not fold_axes(self.grid):
            return self.masks[name]
        mask = read(self.mask_arrays[name])  # these need the mask's own ghosts
        if name in self.coasts:  # beyond another wall, a ghost of land may carry a flux
            return apply("logical_or", mask, self._is_unpinned(name))
        return mask

    def _is_unpinned(self, name: str) -> Node:
        """True unless a point lies on or beyond a wall that dictates the field's faces."""
        field = self.fields[name]
        is_unpinned: Node = constant(1)
        for axis, side in self.walls[name]:
            if field.closure(axis, side).pins_wall_face:
                wall = 0 if side == LOW else self.grid.axes[axis].cells
                is_inside = is_short_of(axis, wall, outwards(side))
                is_unpinned = apply("logical_and", is_unpinned, is_inside)
        return is_unpinned

    def _has_wall_values(self, name: str) -> bool:
        """Whether a condition holds one of the field's wall faces at anything but zero."""
        closures = (self.fields[name].closure(*wall) for wall in self.walls[name])
        return any(
            closure.pins_wall_face and closure.pinned(values) is not constant(0)
            for closure, values in zip(closures, self.walls[name].values(), strict=True)
        )


def _refuse_stage_dt(walls: ValuesByWall) -> None:
    if STAGE_WEIGHT.name in reads(every_value(walls)):
        raise InputError(
            "a field's boundary values cannot read stage_dt, since they hold outside a stage too",
            "Use dt, or put the condition on a definition that the constraint reads.",
            path=("boundary",),
        )


def _require_own_axes(grid: Grid, field: Placement, walls: ValuesByWall) -> None:
    """Refuse a slope across a wall whose cells differ along an axis that the field lacks."""
    for (axis, side), values in walls.items():
        ghost = field.closure(axis, side).ghost(grid, values, 1, lambda _: constant(0))
        if extra := ghost.axes & field.absent:
            raise InputError(
                f"the lengths on this wall vary along {describe_axes(grid, extra)}, "
                "and the field does not",
                f"Add {describe_axes(grid, extra)} to its `axes`, or use dirichlet.",
                path=("boundary", grid.names[axis], SIDE_NAMES[side]),
            )


def _require_within_walls(grid: Grid, axis: int, first: int, last: int, what: str) -> None:
    """Refuse to read a `cumint` at these indices along its own axis, unless they are faces."""
    if first < 0 or last > grid.axes[axis].cells:
        name, side = grid.names[axis], SIDE_NAMES[first >= 0]
        raise InputError(
            f"{what} reads a cumint beyond the {side} side of {name}, where it has no value",
            "Put it under `define` with a condition, as "
            f"`{{expression: ..., boundary: {{{name}: {{neumann: 0}}}}}}`.",
        )
