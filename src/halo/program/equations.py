"""A model's names and fields, against which its expressions are checked and lowered."""

from __future__ import annotations

from collections.abc import Mapping

from ..boundary.placement import Placement, require_formulas
from ..data.matching import Matcher
from ..declare.data import Data, place_points
from ..declare.field import place
from ..declare.model import ModelDeclaration
from ..errors import InputError, suggest, under
from ..grid.axes import Location
from ..grid.topology import SIDE_NAMES
from ..kernel.graph import Node, apply, constant, read, reads, substitute
from ..kernel.reach import reaches
from ..language import names
from ..language.operand import centres
from ..language.points import PointSet
from ..language.scope import Scope, shallow
from ..language.spans import read_spans
from ..language.wall_values import lower_wall, lower_walls, walls_of
from ..language.walled import without_walls
from .stage import computed_range


def initial_input(field: str) -> str:
    """Initial data is read as an input, under a name that no expression can spell."""
    return f"{field}@initial"


class Equations:
    def __init__(self, model: ModelDeclaration) -> None:
        self.grid = grid = model.grid
        self.fields: dict[str, Placement] = {}
        for name, field in model.fields.items():
            with under("fields", name):
                self.fields[name] = place(grid, field)
                require_formulas(self.fields[name])
        points = {}
        for name, coordinates in model.points.items():
            with under("points", name):
                points[name] = PointSet(name, grid, place_points(grid, coordinates))

        counts = {name: each.count for name, each in points.items()}
        self.matcher = matcher = Matcher(grid, counts, model.time)
        self.inputs = {n: matcher.match(data, ("inputs", n)) for n, data in model.inputs.items()}
        for name, field in model.fields.items():
            if isinstance(field.initial, Data):
                path, location = ("fields", name, "initial"), self.fields[name].location
                self.inputs[initial_input(name)] = matcher.match(field.initial, path, location)

        self.scope = Scope(
            grid,
            {name: placement.location for name, placement in self.fields.items()},
            model.parameters,
            model.define,
            inputs={name: matched.layout for name, matched in self.inputs.items()},
            points=points,
            start=model.time.start,
        )
        self.wall_values: dict[str, list[Node]] = {}
        for name, placement in self.fields.items():
            with under("fields", name):
                self.wall_values[name] = lower_walls(self.scope, placement)

        self.changing = {name for item in (model.tendencies, *model.updates) for name in item}
        self.masked_walls: dict[str, Node] = {}
        """How to read a masked field whose condition puts values on its wall faces."""
        self.masks = {n: self._mask(n, f.mask) for n, f in model.fields.items() if f.mask}
        self.masked_walls = {
            name: self.masked(name, read(name, range(len(grid))))
            for name in self.masks
            if self._has_wall_values(name)
        }

    def lower(self, text: str, target: Placement, name: str, *path: str | int) -> Node:
        """The graph of an expression for the points of `name`."""
        with under(*path):
            node = self.scope.lower(text, target.location, name)
        node = self._checked(node, target, ".".join(map(str, path)))
        with under(*path):
            reaches([node], len(self.grid))  # refuses stencils that nest too deeply
        return node

    def lower_each(self, equations: Mapping[str, str], *path: str | int) -> dict[str, Node]:
        for name in equations:
            if name not in self.fields:
                remedy = suggest(name, self.fields)
                raise InputError(f"there is no field '{name}'", remedy, path=(*path, name))
        return {n: self.lower(text, self.fields[n], n, *path, n) for n, text in equations.items()}

    def lower_anywhere(self, text: str, what: str) -> tuple[Node, Placement]:
        """An expression at its own location, or at the centres."""
        operand = self.scope.operand(text)
        target = self.without_conditions(operand.nearest(centres(self.grid)))
        with shallow():
            return self._checked(operand.at(target.location), target, what), target

    def without_conditions(self, location: Location) -> Placement:
        return Placement(location, ((None, None),) * len(location))

    def masked(self, field: str, node: Node) -> Node:
        return apply("where", self.masks[field], node, 0) if field in self.masks else node

    def _checked(self, node: Node, target: Placement, what: str) -> Node:
        """Refuses a read beyond a wall on which the field has no condition."""
        grid, node = self.grid, substitute(node, self.masked_walls)
        span = tuple(computed_range(grid, target, axis) for axis in range(len(grid)))
        for name, needed in read_spans(grid, self.scope.points, node, span).items():
            if not (source := self.fields.get(name)):
                continue
            for axis, (along, line) in enumerate(grid.items()):
                first, last = needed[axis]
                for side, beyond in enumerate(
                    (first < 0, last >= line.cells + source.location[axis])
                ):
                    if beyond and not line.periodic and source.rules[axis][side] is None:
                        raise InputError(
                            f"{what} reads {name} beyond the {SIDE_NAMES[side]} side of {along}, "
                            f"where {name} has no condition",
                            f"Add one, such as `boundary: {{{along}: {{neumann: 0}}}}`, "
                            f"or make {along} periodic.",
                            path=("fields", name, "boundary"),
                        )
        with shallow():
            return without_walls(grid, node, [last for _, last in span])

    def _mask(self, name: str, text: str) -> Node:
        target, path = self.fields[name], ("fields", name, "mask")
        if self._has_wall_values(name):
            target = self.without_conditions(target.location)
        node = self.lower(text, target, name, *path)
        for other in reads([node]):
            if other == names.TIME or other in self.changing:
                what = "depends on the time" if other == names.TIME else f"reads {other}"
                raise InputError(
                    f"a mask stays the same throughout the run, and this {what}",
                    "Use coordinates and constant fields, or put where(...) in the equation.",
                    path=path,
                )
        return node

    def _has_wall_values(self, name: str) -> bool:
        placement = self.fields[name]
        return any(
            lower_wall(self.scope, placement, *wall)["value"] is not constant(0)
            for wall in walls_of(placement)
            if placement.pins_wall_face(*wall)
        )
