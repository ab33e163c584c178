"""Applies a domain's conditions to arrays of any dtype: formulas, and the user's own functions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..backends.functions import in_jax
from ..boundary.condition import Formula, WallValues
from ..errors import InputError
from ..exchange.executor import ReadLayers
from ..exchange.plan import NarrowBlockError
from ..exchange.transfers import Strip, WallFill
from ..exchange.walls import wall_layers
from ..grid.grid import Grid
from ..grid.metrics import Metric, mirror_distance, steps_to_mirror
from ..grid.topology import SIDE_NAMES, outwards
from ..jax_support.identity import rounded
from ..kernel.evaluation import Span, evaluate
from ..kernel.graph import Apply, Constant, Node, Quantity, Read, Shift, constant, read, reads
from ..parallel.blocks import Blocks
from .geometry import block_metric

Value = Any  # an array, or a Python number where the condition is a constant


@dataclass(frozen=True)
class Wall:
    """What a user's own condition is given, once for each ghost layer that it returns.

    Its arrays are one layer thick, and `coordinates` are taken on the wall. `distance` is a float,
    unless the grid's scale varies along the wall.
    """

    axis: str
    side: str
    layer: int
    distance: Value
    mirror: Array
    coordinates: Mapping[str, Value]
    t: Value
    parameters: Mapping[str, Value]
    inside: Callable[[int], Array] = field(repr=False)
    """The layer this many points inwards. 0 is the wall's face, or the centre beside the wall."""


def precision_of(dtype: Any) -> np.dtype[Any]:
    """The real type in which a condition is computed for an array."""
    wide = dtype in (np.float64, np.complex128, np.int64, np.uint64)
    return np.dtype(np.float64 if wide else np.float32)


def wall_strip(
    blocks: Blocks, fill: WallFill, values: Mapping[str, Value], read_layers: ReadLayers
) -> Array:
    """The strip that `fill` writes.

    `values` holds the condition's expressions by name, or for a function the rest of its `Wall`.
    """
    like = jax.eval_shape(lambda: read_layers(fill.write_at, 1))
    if callable(fill.rule):
        layers = _from_function(blocks, fill, values, read_layers, like.dtype)
    else:
        layers = _from_formula(blocks, fill, values, read_layers, like.dtype)
    layers = [jnp.broadcast_to(layer, like.shape) for layer in layers]
    return jnp.concatenate(layers, fill.strip.axis - len(fill.strip.shape))


def _from_formula(
    blocks: Blocks, fill: WallFill, values: Mapping[str, Value], read_layers: ReadLayers, dtype: Any
) -> list[Array]:
    """Evaluates the condition's graphs for an array of any dtype."""
    grid = blocks.storage.grid
    array = read(Quantity("the array", frozenset(range(len(grid)))))
    graphs = {
        n: constant(v) if isinstance(v, float) else read(Quantity(n)) for n, v in values.items()
    }
    if dtype == np.bool_:  # without the geometry, a slope of zero leaves the bare mirror image
        layers = wall_layers(Grid(**grid), fill, array, graphs)
        ghosts = [_for_booleans(fill, ghost, graphs) for ghost in layers]
    else:
        ghosts = wall_layers(grid, fill, array, graphs)
    # A ghost that is its mirror image plus or minus a number is summed in the array's own dtype,
    # and so is a whole multiple of an integer. That keeps large integers exact.
    sums = {each for each in ghosts if _is_mirror_and_number(each, array)}
    terms = {term for each in sums for term in each.operands}

    def fetch(node: Node, span: Span) -> Value:
        if isinstance(node, Constant):
            return node.value
        if node is array:
            return read_layers(fill.write_at + span.offset[fill.strip.axis], 1)
        assert isinstance(node, Read)
        if isinstance(node.quantity, Metric):
            return _metric_beside(blocks, fill.strip, node, dtype)
        return _across(fill.strip, values[node.name])

    def operate(node: Apply, operands: list[Value]) -> Array:
        function = in_jax(node.primitive)
        is_multiple = node in terms and node.applies("multiply") and all(map(_is_whole, operands))
        if node in sums or (is_multiple and jnp.issubdtype(dtype, jnp.integer)):
            return function(*(_cast(each, dtype) for each in operands))
        result = function(*(widened(each, precision_of(dtype)) for each in operands))
        return rounded(result) if node.applies("multiply", "divide") else result

    here = Span((0,) * len(grid))
    return [_cast(v, dtype) for v in evaluate([(each, here) for each in ghosts], fetch, operate)]


def _is_mirror_and_number(ghost: Node, array: Read) -> bool:
    if not ghost.applies("add", "subtract"):
        return False
    of_array = [each for each in ghost.operands if array.name in reads([each])]
    return len(of_array) == 1 and isinstance(of_array[0], Shift)


def _for_booleans(fill: WallFill, ghost: Node, values: WallValues) -> Node:
    """Booleans can only be mirrored, or carry on the value that the wall is held at."""
    if isinstance(fill.rule, Formula) and fill.rule.pinned_to:
        return values[fill.rule.pinned_to]
    if not isinstance(ghost, Shift):
        raise InputError(
            f"booleans have no slope, so they cannot have the condition {fill.rule}",
            "Use Dirichlet(0), Dirichlet(1) or Neumann(0).",
        )
    return ghost


def _is_whole(value: Value) -> bool:
    if isinstance(value, float):
        return value.is_integer()
    return bool(jnp.issubdtype(value.dtype, jnp.integer))


def widened(value: Value, precision: np.dtype[Any]) -> Array:
    """In the real type `precision`, or in the complex type of that precision."""
    dtype = np.result_type(precision, np.complex64) if jnp.iscomplexobj(value) else precision
    return jnp.asarray(value, dtype)


def _from_function(
    blocks: Blocks, fill: WallFill, values: Mapping[str, Value], read_layers: ReadLayers, dtype: Any
) -> list[Array]:
    assert callable(fill.rule)
    grid, strip, inwards = blocks.storage.grid, fill.strip, -outwards(fill.side)
    axis, side = grid.names[strip.axis], SIDE_NAMES[fill.side]
    whose = f"the condition of {strip.array} on the {side} side of {axis}"
    coordinates = {name: _across(strip, each) for name, each in values["coordinates"].items()}

    def inside(points: int) -> Array:
        if not 0 <= points < fill.points_inside:
            raise (InputError if points < 0 else NarrowBlockError)(
                f"{whose} reads inside({points}), and the block has 0 to {fill.points_inside - 1}",
                f"Use fewer blocks along {axis}.",
            )
        return read_layers(fill.edge + inwards * points, 1)

    def ghosts(layer: int) -> Array:
        mirror = read_layers(
            fill.edge + inwards * (steps_to_mirror(layer, fill.on_faces) - layer), 1
        )
        graph = mirror_distance(grid, strip.axis, fill.side, fill.placement.location, layer)
        distance = _metric_beside(blocks, strip, graph, dtype)
        assert callable(fill.rule)
        t, parameters = values["t"], values["parameters"]
        new = fill.rule(
            Wall(axis, side, layer, distance, mirror, coordinates, t, parameters, inside)
        )
        try:
            return jnp.broadcast_to(_cast(new, dtype), mirror.shape)
        except (TypeError, ValueError):
            got = f"shape {new.shape}" if hasattr(new, "shape") else repr(new)
            raise InputError(
                f"{whose} returned {got}", f"Return one layer, of shape {mirror.shape}."
            ) from None

    return [ghosts(layer) for layer in fill.layer_numbers]


def _metric_beside(blocks: Blocks, strip: Strip, graph: Node, dtype: Any) -> Value:
    """A graph of the metrics on a wall, beside the strip of an array of this dtype."""

    def fetch(node: Node, _: Span) -> Value:
        if isinstance(node, Constant):
            return node.value
        assert isinstance(node, Read)
        assert isinstance(node.quantity, Metric)
        return _across(strip, block_metric(blocks, node.quantity, precision_of(dtype)))

    def operate(node: Apply, operands: list[Value]) -> Array:
        return in_jax(node.primitive)(*operands)

    return evaluate([(graph, Span(()))], fetch, operate)[0]


def _across(strip: Strip, value: Value) -> Value:
    """The part of a value on the wall that lies beside the strip."""
    if np.ndim(value) == 0:
        return value
    spans = zip(strip.start, strip.shape, value.shape[-len(strip.shape) :], strict=True)
    return value[(..., *(slice(at, at + n) if has > 1 else slice(None) for at, n, has in spans))]


def _cast(value: Value, dtype: Any) -> Array:
    if jnp.iscomplexobj(value) and not jnp.issubdtype(dtype, jnp.complexfloating):
        raise InputError(f"a boundary value is complex, and its array is {dtype}")
    if not jnp.issubdtype(dtype, jnp.integer):
        return jnp.asarray(value).astype(dtype)
    if not isinstance(value, Array):  # JAX would round a large constant to float32
        return jnp.asarray(np.rint(value).astype(np.int64).astype(dtype))
    if jnp.issubdtype(value.dtype, jnp.floating):
        value = jnp.rint(value).astype(int)
    return value.astype(dtype)
