"""The fields' initial values and masks, in an order in which each reads only those before it."""

from __future__ import annotations

import graphlib
from collections.abc import Collection, Iterator, Mapping

from ..declare.field import Field
from ..errors import InputError
from ..grid.grid import describe_axes
from ..kernel.graph import Node, apply, read, reads, substitute
from ..language.inputs import input_operand
from ..language.quantities import GridArray
from ..language.reductions import axes_remedy
from .equations import Equations
from .tendencies import Assignments


def initial_input(field: str) -> str:
    """The name under which a field's initial data is an input. No expression can spell it."""
    return f"{field}@initial"


class InitialValues:
    def __init__(self, equations: Equations, fields: Mapping[str, Field]) -> None:
        self._equations = equations
        self.graphs = {name: self._lower(name, field) for name, field in fields.items()}
        self._masks: dict[str, tuple[GridArray, Node]] = {}
        for name, array in equations.mask_arrays.items():
            self._masks.setdefault(
                array.name, (array, apply("not_equal", equations.masks[name], 0))
            )
        masks = {name: node for name, (_, node) in self._masks.items()}
        self._groups = list(_in_dependency_order(self.graphs | masks))

    def assignments(self, given: Collection[str]) -> Iterator[Assignments]:
        """What to assign, stage by stage. Fields that are `given` need only their masks."""
        equations = self._equations
        for group in self._groups:
            assigned = self._masks_among(group)
            for name in (name for name in group if name in self.graphs):
                array = equations.arrays[name]
                if name not in given:
                    assigned[array] = self.graphs[name]
                elif name in equations.masks:
                    assigned[array] = equations.masked(name, read(array))
            if assigned:
                yield assigned

    def mask_assignments(self) -> Iterator[Assignments]:
        """As `assignments`, for the masks alone, from fields that have their values."""
        return filter(None, map(self._masks_among, self._groups))

    def _masks_among(self, names: Collection[str]) -> Assignments:
        return dict(self._masks[name] for name in names if name in self._masks)

    def _lower(self, name: str, field: Field) -> Node:
        equations, target = self._equations, self._equations.fields[name]
        if isinstance(field.initial, str):
            node = equations.lower(field.initial, name, "fields", name, "initial")
        else:
            dimensions = equations.scope.inputs[initial_input(name)]
            node = input_operand(equations.grid, initial_input(name), dimensions).at(
                target.location
            )
            if extra := node.axes & target.absent:
                along = describe_axes(equations.grid, extra)
                remedy = axes_remedy(equations.grid, "data", extra)
                raise InputError(
                    f"this data varies along {along}, and {name} does not",
                    f"Put it under `inputs`, say as data. {remedy}",
                    path=("fields", name, "initial"),
                )
        if name in reads([node]):
            return node  # refused as a cycle
        # A constant field may be masked by its own value, as a depth is by depth > 0.
        return substitute(equations.masked(name, node), {name: node})


def _in_dependency_order(initial: Mapping[str, Node]) -> Iterator[tuple[str, ...]]:
    """Groups of fields whose initial values read only those of earlier groups."""
    sorter = graphlib.TopologicalSorter(
        {
            name: [other for other in reads([node]) if other in initial]
            for name, node in initial.items()
        }
    )
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        field, _, key = cycle[0].partition("@")
        raise InputError(
            f"these initial values form a cycle: {' -> '.join(cycle).replace('@', '.')}",
            "Rewrite one of them without the next.",
            path=("fields", field, key or "initial"),
        ) from None
    while group := sorter.get_ready():
        yield group
        sorter.done(*group)
