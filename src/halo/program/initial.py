"""The fields' initial values, in an order in which each reads only those before it."""

from __future__ import annotations

import graphlib
from collections.abc import Collection, Iterator, Mapping

from ..declare.field import Field
from ..errors import InputError
from ..kernel.graph import Node, read, reads, substitute
from ..language.inputs import input_operand
from .equations import Equations, initial_input


class Initial:
    def __init__(self, equations: Equations, fields: Mapping[str, Field]) -> None:
        self._equations = equations
        self.values = {name: self._lower(name, field) for name, field in fields.items()}
        self._levels = list(_in_levels(self.values))

    def levels(self, given: Collection[str]) -> Iterator[dict[str, Node]]:
        """What to assign, in turn. Fields that are `given` need only their masks."""
        equations = self._equations
        for level in self._levels:
            assigned = {name: self.values[name] for name in level if name not in given}
            for name in level:
                if name in given and name in equations.masks:
                    assigned[name] = equations.masked(name, read(name, range(len(equations.grid))))
            if assigned:
                yield assigned

    def _lower(self, name: str, field: Field) -> Node:
        equations, target = self._equations, self._equations.fields[name]
        if isinstance(field.initial, str):
            node = equations.lower(field.initial, target, name, "fields", name, "initial")
        else:
            layout = equations.inputs[initial_input(name)].layout
            node = input_operand(initial_input(name), layout).at(target.location)
        if name in reads([node]):
            return node  # refused as a cycle
        # A constant field may be masked by its own value, as a depth is by depth > 0.
        return substitute(equations.masked(name, node), {name: node})


def _in_levels(initial: Mapping[str, Node]) -> Iterator[tuple[str, ...]]:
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
        raise InputError(
            f"these initial values form a cycle: {' -> '.join(cycle)}",
            "Rewrite one of them without the next.",
            path=("fields", cycle[0], "initial"),
        ) from None
    while level := sorter.get_ready():
        yield level
        sorter.done(*level)
