"""The expressions in a domain's conditions. A name that the grid does not give is a parameter."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..backends.pointwise import may_overflow, operation
from ..boundary.condition import expressions_of
from ..boundary.placement import Placement
from ..declare.names import built_in_names
from ..errors import InputError, under
from ..exchange.plan import WallFill
from ..exchange.walls import Value, precision_of
from ..grid.axes import Grid, shape_at
from ..grid.topology import SIDE_NAMES, SIDES
from ..kernel.graph import Node, in_order, reads
from ..language import names
from ..language.scope import Scope
from ..language.syntax import parse
from ..language.wall_values import lower_wall
from ..parallel.blocks import Blocks

WallKey = tuple[str, int, int]
"""A field, an axis and a side."""


class BoundaryValues:
    def __init__(self, grid: Grid, placements: Mapping[str, Placement]) -> None:
        self._grid, self._coordinates = grid, names.coordinate_names(grid)
        walls = [(n, axis, side) for n in placements for axis in range(len(grid)) for side in SIDES]
        used: set[str] = set()
        for name, axis, side in walls:
            with under("fields", name, "boundary", grid.names[axis], SIDE_NAMES[side]):
                for text in expressions_of(placements[name].rules[axis][side]).values():
                    used |= {term.name for term in parse(text).walk() if term.is_name}
        built_in = set(built_in_names(grid)) - {"dt"}  # a domain has no time step
        self.parameters = sorted(used - built_in - set(placements))
        locations = {
            name: each.location for name, each in placements.items() if name not in built_in
        }
        scope = Scope(grid, locations, self.parameters, {})
        self._nodes: dict[WallKey, dict[str, Node]] = {}
        for name, axis, side in walls:
            with under("fields", name):
                self._nodes[name, axis, side] = lower_wall(scope, placements[name], axis, side)
                self._refuse_all_but_pointwise((name, axis, side))

    def _refuse_all_but_pointwise(self, wall: WallKey) -> None:
        nodes = in_order(self._nodes[wall].values())
        special = any(node.operands and node.detail is not None for node in nodes)
        if special or not self.needs(wall) <= {names.TIME, *self.parameters}:
            raise InputError(
                "a domain's boundary values can use only the pointwise functions",
                "Compute this one yourself, and pass it as a parameter.",
                path=("boundary", self._grid.names[wall[1]], SIDE_NAMES[wall[2]]),
            )

    def needs(self, wall: WallKey) -> set[str]:
        """What the expressions on a wall read, coordinates aside."""
        return set(reads(self._nodes[wall].values())) - set(self._coordinates)

    def on_wall(
        self, blocks: Blocks, fill: WallFill, array: Array, t: Value, parameters: Mapping[str, Any]
    ) -> dict[str, Value]:
        """What `fill` needs to know on this block."""
        wall, precision = (fill.strip.array, fill.strip.axis, fill.side), precision_of(array.dtype)
        if callable(fill.rule):
            coordinates = {
                name: jnp.asarray(line.extent[fill.side], precision)
                if axis == fill.strip.axis
                else blocks.coordinates(axis, fill.placement.location[axis], precision)
                for axis, (name, line) in enumerate(self._grid.items())
            }
            return {"coordinates": coordinates, "t": t, "parameters": parameters}
        if not (nodes := self._nodes[wall]):
            return {"value": 0.0}  # of the harmless rule that stands in where there is none

        @functools.cache
        def read(name: str) -> Array:
            if name in self._coordinates:
                return blocks.coordinates(*self._coordinates[name], precision)
            if name != names.TIME and name not in parameters:
                raise InputError(
                    f"{self._describe(fill)} reads '{name}', which has no value",
                    f"Pass parameters={{'{name}': ...}}, here or to the domain.",
                )
            value = jnp.asarray(t if name == names.TIME else parameters[name])
            return self._beside_block(blocks, fill, array, name.lstrip("@"), value)

        return {role: _evaluate(node, read, precision) for role, node in nodes.items()}

    def _describe(self, fill: WallFill) -> str:
        axis = self._grid.names[fill.strip.axis]
        return f"the condition of {fill.strip.array} on the {SIDE_NAMES[fill.side]} side of {axis}"

    def _beside_block(
        self, blocks: Blocks, fill: WallFill, array: Array, name: str, value: Array
    ) -> Array:
        """This block's part of a value that is given along the whole wall."""
        if not value.ndim:
            return value
        axis, location = fill.strip.axis, fill.placement.location
        whole = [*array.shape[: -len(location)], *shape_at(self._grid, location)]
        del whole[axis - len(location)]
        pairs = zip(value.shape[::-1], whole[::-1], strict=False)
        if value.ndim > len(whole) or any(has not in (1, needs) for has, needs in pairs):
            raise InputError(
                f"{self._describe(fill)} reads '{name}', of shape {value.shape}",
                f"Give one number, or an array that broadcasts to the whole wall's {tuple(whole)}.",
            )
        value = value.reshape((1,) * (len(whole) - value.ndim) + value.shape)
        return blocks.share_of(jnp.expand_dims(value, axis - len(location)), location)


def _evaluate(root: Node, read: Any, precision: np.dtype[Any]) -> Value:
    if root.kind == "constant":
        return root.detail
    if root.kind == "read" and jnp.issubdtype(read(root.detail).dtype, jnp.integer):
        return read(root.detail)  # a float might not hold it
    order = in_order([root])
    overflowing = may_overflow(order)
    values: dict[Node, Array] = {}
    for node in order:
        if node.kind in ("constant", "read"):
            value = read(node.detail) if node.kind == "read" else np.asarray(node.detail, precision)
        else:
            operands = [values[each] for each in node.operands]
            common = jnp.result_type(*operands)
            value = operation(node, overflowing)(*(each.astype(common) for each in operands))
        dtype = np.result_type(precision, np.complex64) if jnp.iscomplexobj(value) else precision
        values[node] = jnp.asarray(value).astype(dtype)
    return values[root]
