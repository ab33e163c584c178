"""Moves sets of points by their velocities, with the stages of the model's scheme."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..declare.points import VELOCITY, velocity_of
from ..errors import InputError, suggest, under
from ..grid.fold import fold_axes
from ..kernel.graph import Node, Quantity, Read, read, substitute
from ..language.movable import MovablePoints
from ..language.points import Position
from ..language.solving import REPORTS
from ..syntax.parser import parse
from .equations import Equations
from .lifting import Lifter
from .operations import Move, Moved
from .schemes import NOW, Scheme
from .tendencies import slopes_to_store, weighted_change


@dataclass(frozen=True, eq=False)
class Velocity:
    """The rate of change of one coordinate of a set of points."""

    points: MovablePoints
    axis: int
    graph: Node

    @property
    def position(self) -> Position:
        return self.points.position(self.axis)

    def stored(self, slope: str) -> Quantity:
        """Where a scheme keeps one of its slopes. Checkpoints store it by this name."""
        return Quantity(f"{self.position.name}@{slope}", points=self.position.points)

    @property
    def origin(self) -> Position:
        """Where the points were when the step began."""
        return replace(self.position, name=f"{self.position.name}@origin")


def lower_velocities(equations: Equations) -> list[Velocity]:
    grid, found = equations.grid, []
    for name, declared in equations.model.points.items():
        points, texts = equations.scope.points[name], velocity_of(declared)
        if fold_axes(grid) and "y" in texts:  # crossing the fold changes x
            texts = {"x": "0"} | texts
        for along, text in texts.items():
            assert isinstance(points, MovablePoints)
            with under("points", name, VELOCITY, along):
                axis = _axis_to_move_along(equations, points, along)
                found.append(Velocity(points, axis, _at_points(equations, points, text)))
    return found


def _axis_to_move_along(equations: Equations, points: MovablePoints, name: str) -> int:
    grid = equations.grid
    if equations.model.time is None:
        raise InputError("the model has no `time`, so nothing moves", "Remove the velocity.")
    if name not in grid:
        raise InputError(f"the grid has no axis '{name}'", suggest(name, grid))
    if (axis := grid.names.index(name)) not in points.axes:
        cause = f"the points have no {name}"
        raise InputError(cause, f"Give {points.name} a coordinate along {name}.")
    return axis


def _at_points(equations: Equations, points: MovablePoints, text: str) -> Node:
    """A velocity's graph. One that is on the grid is sampled."""
    operand = equations.scope.operand(text)
    equations.scope.refuse_calls(parse(text), ("old", *REPORTS))
    if operand.points not in (None, points.name):
        raise parse(text).error(
            f"this has its values at {operand.points}, and they are needed at {points.name}",
            "Reduce them with sum or mean.",
        )
    if operand.is_on_grid(equations.grid):
        text = f"sample({text}, {points.name})"
    return equations.lower_anywhere(text, f"the velocity of {points.name}")[0]


@dataclass(frozen=True)
class Motion:
    """What one stage of a scheme does to the points. It leaves its estimate in their positions."""

    velocities: list[Velocity]
    scheme: Scheme
    number: int
    estimates: Mapping[str, Node]
    """The fields' provisional values, which the later stages read."""
    dt: Read

    def operation(self, lifter: Lifter) -> Move:
        """The move, once the lifter has the operations for the velocities."""
        moved = [
            Moved(quantity, graph, each.points, each.axis)
            for each in self.velocities
            for quantity, graph in self._assigned(each, lifter).items()
        ]
        return Move(tuple(moved))

    @property
    def _is_last(self) -> bool:
        return self.number + 1 == len(self.scheme.stages)

    def _assigned(self, velocity: Velocity, lifter: Lifter) -> dict[Quantity, Node]:
        stage, is_first = self.scheme.stages[self.number], self.number == 0
        graph = velocity.graph if is_first else substitute(velocity.graph, self.estimates)
        slopes: dict[str, Node] = {name: read(velocity.stored(name)) for name in stage.slopes}
        slopes[NOW] = read(lifter.off_grid(lifter.plain(graph)))
        origin = read(velocity.position if is_first else velocity.origin)
        change = weighted_change(stage, slopes, self.dt)
        # An estimate that has wrapped no longer shows how far it is from its origin.
        wraps, travelled = velocity.points.grid.axes[velocity.axis].periodic, velocity.stored("way")
        if stage.carry:
            change += (read(travelled) if wraps else read(velocity.position) - origin) * stage.carry
        assigned: dict[Quantity, Node] = {velocity.position: origin + change}
        if not self._is_last:
            assigned[velocity.origin] = origin
            if wraps and self.scheme.stages[self.number + 1].carry:
                assigned[travelled] = change
        stored = slopes_to_store(stage, slopes)
        return assigned | {velocity.stored(name): slope for name, slope in stored.items()}
