"""The expressions in a domain's conditions. A name that the grid does not give is a parameter."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..backends.functions import guarded_functions
from ..boundary.condition import WallValues, expressions_of
from ..boundary.neumann import MIRROR_VALUES
from ..boundary.placement import Placement
from ..declare.names import built_in_names
from ..errors import InputError, under
from ..exchange.transfers import WallFill
from ..grid.fold import fold_axes
from ..grid.grid import Grid, Location, shape_at
from ..grid.metrics import Metric
from ..grid.profiles import GridProfile, is_beyond_fold
from ..grid.topology import SIDE_NAMES
from ..kernel.evaluation import Span, evaluate
from ..kernel.graph import Apply, Constant, Node, Quantity, Read, constant, in_order, reads
from ..kernel.ties import apply_with_ties
from ..language.opaque import replaced
from ..language.quantities import TIME
from ..language.scope import Scope
from ..language.wall_values import ValuesByWall, is_local, lower_walls
from ..parallel.blocks import Blocks
from ..syntax.parser import parse
from .geometry import block_metric
from .walls import Value, precision_of, widened

_OF_GRID = GridProfile | Metric


class BoundaryValues:
    def __init__(self, grid: Grid, placements: Mapping[str, Placement]) -> None:
        self._grid = grid
        used: set[str] = set()
        for name, placement in placements.items():
            for axis, side in placement.walls():
                with under("fields", name, "boundary", grid.names[axis], SIDE_NAMES[side]):
                    for text in expressions_of(placement.rules[axis][side]).values():
                        used |= {term.name for term in parse(text).walk() if term.is_name}
        built_in = set(built_in_names(grid)) - {"dt"}  # a domain has no time step
        self.parameters = sorted(used - built_in - set(placements))
        locations = {
            name: each.location for name, each in placements.items() if name not in built_in
        }
        scope = Scope(grid, locations, dict.fromkeys(self.parameters), {})
        self._walls = {}
        for name, placement in placements.items():
            with under("fields", name):
                walls = lower_walls(scope, placement)
                _require_local(grid, walls)
            self._walls[name] = {
                wall: _within_fold(grid, placement.location, wall[0], values)
                for wall, values in walls.items()
            }

    def _graphs(self, fill: WallFill) -> WallValues:
        return self._walls[fill.strip.array].get((fill.strip.axis, fill.side), {})

    def needs(self, fill: WallFill) -> set[str]:
        """The names of the parameters that a wall's expressions read, and that of the time."""
        quantities = reads(self._graphs(fill).values())
        return {name for name, each in quantities.items() if not isinstance(each, _OF_GRID)}

    def on_wall(
        self, blocks: Blocks, fill: WallFill, array: Array, t: Value, parameters: Mapping[str, Any]
    ) -> dict[str, Value]:
        """What `fill` needs to know on this block."""
        precision = precision_of(array.dtype)
        if callable(fill.rule):
            coordinates = {
                name: jnp.asarray(line.extent[fill.side], precision)
                if axis == fill.strip.axis
                else blocks.coordinates(axis, fill.placement.location[axis], precision)
                for axis, (name, line) in enumerate(self._grid.items())
            }
            return {"coordinates": coordinates, "t": t, "parameters": parameters}
        nodes = self._graphs(fill) or MIRROR_VALUES

        @functools.cache
        def read(quantity: Quantity) -> Array:
            name = quantity.name
            if isinstance(quantity, Metric):
                return block_metric(blocks, quantity, precision)
            if quantity != TIME and name not in parameters:
                raise InputError(
                    f"{self._describe(fill)} reads '{name}', which has no value",
                    f"Pass parameters={{'{name}': ...}}, here or to the domain.",
                )
            value = jnp.asarray(t if quantity == TIME else parameters[name])
            return self._beside_block(blocks, fill, array, "t" if quantity == TIME else name, value)

        return {role: _evaluate(node, read, blocks, precision) for role, node in nodes.items()}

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


def _within_fold(grid: Grid, location: Location, axis: int, values: WallValues) -> WallValues:
    """A wall's values, simplified by knowing that the fold fills all ghosts beyond it."""
    if not fold_axes(grid):
        return values
    beyond = is_beyond_fold(grid, (*location[:axis], True, *location[axis + 1 :]))
    return {role: replaced([node], {beyond: constant(0)})[0] for role, node in values.items()}


def _evaluate(
    root: Node, read: Callable[[Quantity], Array], blocks: Blocks, precision: np.dtype[Any]
) -> Value:
    if isinstance(root, Constant):
        return root.value
    profiles = {node for node in in_order([root]) if _is_profile(node)}
    if isinstance(root, Read) and root not in profiles:
        value = read(root.quantity)
        if jnp.issubdtype(value.dtype, jnp.integer):
            return value  # a float might not hold it
    function = guarded_functions()

    def fetch(node: Node, _: Span) -> Array:
        if node in profiles:
            return _profile_in_double(node, blocks, precision)
        assert isinstance(node, Constant | Read)
        return widened(node.value if isinstance(node, Constant) else read(node.quantity), precision)

    def operate(node: Apply, operands: list[Array]) -> Array:
        common = jnp.result_type(*operands)
        return widened(function(node)(*(each.astype(common) for each in operands)), precision)

    return evaluate([(root, Span(()))], fetch, operate, known=profiles)[0]


def _is_profile(node: Node) -> bool:
    """Whether a node depends on the position along one axis, and on nothing else."""
    return len(node.axes) == 1 and all(isinstance(q, GridProfile) for q in reads([node]).values())


def _profile_in_double(root: Node, blocks: Blocks, precision: np.dtype[Any]) -> Array:
    """Worked out on the host and rounded once, since float32 may not tell the cells apart."""
    (axis,) = root.axes

    def fetch(node: Node, _: Span) -> Any:
        if isinstance(node, Constant):
            return node.value
        assert isinstance(node, Read)
        assert isinstance(node.quantity, GridProfile)
        return node.quantity.values(blocks.storage.global_indices(axis))

    def operate(node: Apply, operands: list[Any]) -> Any:
        return np.float64(apply_with_ties(node, node.primitive.compute, operands, np.where))

    with np.errstate(all="ignore"):
        (table,) = evaluate([(root, Span(()))], fetch, operate)
        return blocks.profile(axis, table.astype(precision))


def _require_local(grid: Grid, walls: ValuesByWall) -> None:
    for (axis, side), values in walls.items():
        if not is_local(values):
            raise InputError(
                "a domain's boundary value is pointwise, and cannot read a field",
                "Compute it in your own step, and pass it as a parameter along the wall.",
                path=("boundary", grid.names[axis], SIDE_NAMES[side]),
            )
