"""Lowers the items of `updates` and `constraints`, which may then be staged several times."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..declare.items import Item, Repeat
from ..errors import KeyPath, under
from ..kernel.graph import Node, constant, in_order, read, reads, substitute
from ..language.external import External
from ..language.inputs import inputs_of
from ..language.opaque import Injected, Sampled
from ..language.quantities import STAGE_WEIGHT, GridArray, wall_time
from ..language.solving import is_solve, read_solve
from ..language.wall_values import every_value
from ..syntax.parser import parse
from .equations import Equations
from .solves import LinearEquations, lower_solves
from .stage import Nested, Repeated, flattened
from .tendencies import Assignments


def names_in(graphs: Sequence[Node]) -> set[str]:
    """The names of the quantities, inputs, sets of points and external functions that they read."""
    nodes = in_order(graphs)
    points = (each.points.name for each in nodes if isinstance(each, Sampled | Injected))
    functions = (each.function for each in nodes if isinstance(each, External))
    return {*reads(graphs), *inputs_of(graphs), *points, *functions}


@dataclass(frozen=True, eq=False)
class LoweredItem:
    """Values and solves that all see the state from before the item."""

    assigned: Assignments
    solves: tuple[LinearEquations, ...]

    @property
    def read(self) -> set[str]:
        graphs = [*self.assigned.values(), *(g for each in self.solves for g in each.graphs)]
        return names_in(graphs) | self.solved

    @property
    def solved(self) -> set[str]:
        return {target.name for each in self.solves for target in each.targets}

    @property
    def written(self) -> set[str]:
        return {*(array.name for array in self.assigned), *self.solved}

    def after_stage(
        self, weight: float, estimates: Mapping[str, GridArray], wall_times: Mapping[str, Node]
    ) -> LoweredItem:
        """The item as it follows a stage of this weight, which has left these estimates.

        `wall_times` gives the time on the coupled walls of the fields that are further on.
        """
        values: dict[str, Node] = {name: read(array) for name, array in estimates.items()}
        values |= {wall_time(name).name: time for name, time in wall_times.items()}
        change = partial(substitute, values=values | {STAGE_WEIGHT.name: constant(weight)})

        def target(array: GridArray) -> GridArray:
            return estimates.get(array.name, array)

        return LoweredItem(
            {target(array): change(node) for array, node in self.assigned.items()},
            tuple(
                replace(each.rewritten(change), targets=tuple(map(target, each.targets)))
                for each in self.solves
            ),
        )


def lower_items(equations: Equations, items: Sequence[Item], path: KeyPath) -> Nested[LoweredItem]:
    lowered: list[LoweredItem | Repeated[LoweredItem]] = []
    for number, item in enumerate(items):
        if not isinstance(item, Repeat):
            lowered += [_lower_item(equations, item, (*path, number))] if item else []
        elif inner := lower_items(equations, item.updates, (*path, number, "updates")):
            lowered.append(Repeated(item.repeat, inner))
    return tuple(lowered)


def _lower_item(equations: Equations, item: Mapping[str, str], path: KeyPath) -> LoweredItem:
    equations.require_fields(item, *path)
    calls = {}
    for name, text in item.items():
        with under(*path, name):
            if is_solve(parse(text)):
                calls[name] = read_solve(parse(text))
    values = {name: text for name, text in item.items() if name not in calls}
    return LoweredItem(
        equations.masked_each(equations.lower_each(values, *path)),
        tuple(lower_solves(equations, calls, path, ends_step=path[0] == "updates")),
    )


def with_dependants(equations: Equations, replaced: Collection[str]) -> set[str]:
    """What has been replaced, and the fields and masks that change with it.

    An item reads a field's walls and its mask through the field, without naming what they read.
    """
    changed = set(replaced)
    for name, points in equations.scope.points.items():
        if name in changed:
            changed.update(reads(points.coordinate(axis) for axis in points.axes))
    sources = {name: names_in(every_value(walls)) for name, walls in equations.walls.items()}
    for name, mask in equations.masks.items():
        sources[name] |= names_in([mask])
        sources[equations.mask_arrays[name].name] = names_in([mask])
    while more := {name for name, names in sources.items() if names & changed} - changed:
        changed |= more
    return changed


def affected_by(changed: Collection[str], items: Nested[LoweredItem]) -> Nested[LoweredItem]:
    """The items that must be applied again once these fields have changed.

    With an item come those whose results it reads, since a projection must not take the same
    pressure off twice, and those that read its own.
    """
    read = [set[str]().union(*(each.read for each in flattened([item]))) for item in items]
    written = [set[str]().union(*(each.written for each in flattened([item]))) for item in items]
    chosen = {n for n in range(len(items)) if not read[n].isdisjoint(changed)}
    waiting = list(chosen)
    while waiting:
        n = waiting.pop()
        for other in set(range(len(items))) - chosen:
            earlier, later = sorted((n, other))
            if written[earlier] & read[later]:
                chosen.add(other)
                waiting.append(other)
    return tuple(items[n] for n in sorted(chosen))
