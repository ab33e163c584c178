"""A field's location and its conditions, resolved against a grid."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError, suggest, under
from ..grid.fold import fold_axes
from ..grid.grid import Grid, Location, Place, axes_at, location_of, place_on
from ..grid.topology import HIGH, LOW, SIDE_NAMES, SIDES, Topology, is_wall, topology
from .condition import Condition, Formula, Rule
from .ghosts import Closure
from .parsing import Boundary

Rules = tuple[tuple[Rule | None, Rule | None], ...]
"""For each axis, the rule on the low side and on the high side."""

_COMPASS = {
    "west": ("x", LOW),
    "east": ("x", HIGH),
    "south": ("y", LOW),
    "north": ("y", HIGH),
    "bottom": ("z", LOW),
    "top": ("z", HIGH),
}


@dataclass(frozen=True)
class Placement:
    """Where an array's values sit, and what fills its ghosts beyond each wall."""

    location: Location
    rules: Rules
    fold_sign: int = 1
    """What the values are multiplied by as they cross a fold."""
    absent: frozenset[int] = frozenset()
    """The axes that the array lacks. Along those it has centres, and no rules."""

    @classmethod
    def without_conditions(cls, place: Place) -> Placement:
        absent = frozenset(range(len(place))) - axes_at(place)
        return cls(location_of(place), ((None, None),) * len(place), absent=absent)

    @property
    def axes(self) -> frozenset[int]:
        return frozenset(range(len(self.location))) - self.absent

    @property
    def place(self) -> Place:
        return place_on(self.location, self.axes)

    def walls(self) -> Iterator[tuple[int, int]]:
        """The axis and side of each wall that has a rule, in the order in which they are filled."""
        for axis, rules in enumerate(self.rules):
            yield from ((axis, side) for side in SIDES if rules[side])

    def closure(self, axis: int, side: int) -> Closure:
        """The rule on one wall, which must be a formula."""
        rule = self.rules[axis][side]
        assert isinstance(rule, Formula)
        return Closure(axis, side, self.location, rule)

    def pins_wall_face(self, axis: int, side: int) -> bool:
        """Whether a point lies on this wall, and the condition dictates its value."""
        rule = self.rules[axis][side]
        return self.location[axis] and isinstance(rule, Formula) and rule.pinned_to is not None


def has_derived_points(grid: Grid, placement: Placement) -> bool:
    """Whether an exchange sets some of the array's own points: pinned, or on the fold."""
    fold = fold_axes(grid)
    if fold and placement.location[fold.y]:
        return True
    return any(placement.pins_wall_face(*wall) for wall in placement.walls())


def resolve_boundary(grid: Grid, place: Place, boundary: Boundary) -> Placement:
    """The placement of a field at `place` that declares this `boundary`."""
    rules: dict[tuple[str, int], Rule] = {}
    bare = Placement.without_conditions(place)
    for key, spec in boundary.items():
        with under(key):
            axis, conditions = _sides_named_by(grid, key, spec)
            if grid.names.index(axis) in bare.absent:
                raise InputError(
                    f"the field lacks the axis {axis}, so it has no walls there",
                    f"Remove this condition, or add {axis} to its `axes`.",
                )
            for side, condition in conditions.items():
                if topology(grid[axis], side) is Topology.FOLD:
                    if key == axis and not isinstance(spec, dict):
                        continue  # a condition for the whole axis is for the one wall that it has
                    cause = f"the high side of {axis} is a fold, and not a wall"
                    raise InputError(cause, "Remove this condition.")
                if not is_wall(grid[axis], side):
                    raise InputError(
                        f"{axis} is periodic, so it has no walls",
                        "Remove this condition, or make the axis bounded.",
                    )
                if (axis, side) in rules:
                    raise InputError(
                        f"the {SIDE_NAMES[side]} side of {axis} has two conditions", "Remove one."
                    )
                if isinstance(condition, Condition):
                    condition = condition.formula(bare.location[grid.names.index(axis)])
                rules[axis, side] = condition
    return replace(bare, rules=tuple((rules.get((a, LOW)), rules.get((a, HIGH))) for a in grid))


def _sides_named_by(grid: Grid, key: str, spec: Any) -> tuple[str, dict[int, Condition | Rule]]:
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


def require_formulas(placement: Placement) -> None:
    """Refuse the rules that only a `Domain` can follow."""
    for axis, side in placement.walls():
        if not isinstance(rule := placement.rules[axis][side], Formula):
            raise InputError(
                f"a model cannot use the condition {rule}",
                "It is for a hand-written step over halo.Domain.",
                path=("boundary",),
            )
