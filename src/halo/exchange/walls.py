"""What a condition puts on a wall's face, and in the ghosts beyond it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..boundary.dirichlet import Dirichlet
from ..boundary.neumann import Neumann
from ..boundary.robin import Robin
from ..errors import InputError
from ..grid.axes import Grid
from ..grid.topology import HIGH, SIDE_NAMES
from ..jax_support.identity import identity_primitive
from .plan import NarrowBlockError, Strip, WallFill

Value = Any  # an array, or a Python number where the condition is a constant
Read = Callable[[int, int], Array]
"""(first, count) -> those layers of the array, beside the strip that is being filled."""


@dataclass(frozen=True)
class Wall:
    """What a user's own condition is given, once for each ghost layer that it returns.

    Its arrays are one layer thick, and `coordinates` are taken on the wall.
    """

    axis: str
    side: str
    layer: int
    distance: float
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


def wall_layers(
    grid: Grid, fill: WallFill, values: Mapping[str, Value], read: Read, like: Array
) -> Array:
    """The strip that `fill` writes, with the shape and dtype of `like`.

    `values` holds the rule's expressions by role, or for a function the rest of its `Wall`.
    """
    if callable(fill.rule):
        return _from_function(grid, fill, values, read, like)
    values = {role: _across(fill.strip, value) for role, value in values.items()}
    if not fill.ghosts:
        return jnp.broadcast_to(_cast(values["value"], like.dtype), like.shape)
    assert isinstance(fill.rule, Dirichlet | Neumann | Robin)
    dimension = fill.strip.axis - len(grid)
    mirror = jnp.flip(read(fill.mirror_at, fill.strip.layers), dimension)
    distance = _distance(grid, fill, _layer_numbers(fill)).astype(precision_of(like.dtype))
    ghosts = _ghost_values(
        fill.rule,
        values,
        mirror,
        read(fill.edge, 1) if fill.on_faces else None,
        distance.reshape(-1, *[1] * (-1 - dimension)),
    )
    return jnp.broadcast_to(ghosts, like.shape)


def _layer_numbers(fill: WallFill) -> Any:
    return np.arange(1, fill.strip.layers + 1)[:: 1 if fill.side == HIGH else -1]


def _distance(grid: Grid, fill: WallFill, layer: Any) -> Any:
    return (2 * layer - (not fill.on_faces)) * grid.axes[fill.strip.axis].spacing


def _ghost_values(
    rule: Dirichlet | Neumann | Robin,
    values: Mapping[str, Value],
    mirror: Array,
    wall_face: Array | None,
    distance: Value,
) -> Array:
    """`distance` separates each ghost from its mirror. `wall_face` is None on centres."""
    value, dtype = values["value"], mirror.dtype
    if isinstance(rule, Neumann) and isinstance(value, float) and value == 0:
        return mirror
    if dtype == np.bool_:
        if not isinstance(rule, Dirichlet):
            raise InputError(
                f"booleans have no slope, so they cannot have the condition {rule}",
                "Use Dirichlet(0), Dirichlet(1) or Neumann(0).",
            )
        return _cast(value, dtype)  # 2g - m has no meaning, so the wall's value carries on
    if isinstance(rule, Neumann):
        return mirror + _cast(_rounded(distance * value), dtype)
    if isinstance(rule, Dirichlet):
        return _cast(2 * value, dtype) - mirror
    a, b = values["a"], values["b"]
    if wall_face is not None:
        slope = _rounded((value - _rounded(a * wall_face)) / b)
        return _cast(mirror + _rounded(distance * slope), dtype)
    weight = _rounded(b / distance)
    return _cast((value - _rounded((a / 2 - weight) * mirror)) / (a / 2 + weight), dtype)


def _from_function(
    grid: Grid, fill: WallFill, values: Mapping[str, Value], read: Read, like: Array
) -> Array:
    assert callable(fill.rule)
    strip, inwards = fill.strip, -1 if fill.side == HIGH else 1
    axis, side, dimension = grid.names[strip.axis], SIDE_NAMES[fill.side], strip.axis - len(grid)
    whose = f"the condition of {strip.array} on the {side} side of {axis}"
    coordinates = {name: _across(strip, each) for name, each in values["coordinates"].items()}

    def inside(points: int) -> Array:
        if not 0 <= points < fill.depth:
            raise (InputError if points < 0 else NarrowBlockError)(
                f"{whose} reads inside({points}), and the block has 0 to {fill.depth - 1}",
                f"Use fewer blocks along {axis}.",
            )
        return read(fill.edge + inwards * points, 1)

    def ghosts(layer: int) -> Array:
        mirror = read(fill.edge + inwards * (layer - (not fill.on_faces)), 1)
        distance, t, parameters = _distance(grid, fill, layer), values["t"], values["parameters"]
        assert callable(fill.rule)
        new = fill.rule(
            Wall(axis, side, layer, distance, mirror, coordinates, t, parameters, inside)
        )
        try:
            return jnp.broadcast_to(_cast(new, like.dtype), mirror.shape)
        except (TypeError, ValueError):
            got = f"shape {new.shape}" if hasattr(new, "shape") else repr(new)
            raise InputError(
                f"{whose} returned {got}", f"Return one layer, of shape {mirror.shape}."
            ) from None

    layers = [ghosts(layer) for layer in _layer_numbers(fill).tolist()]
    return lax.concatenate(layers, like.ndim + dimension)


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


_rounded_p = identity_primitive("halo_rounded", lambda x: jnp.where(x == x, x, jnp.nan))


def _rounded(product: Value) -> Value:
    """Keep a product out of a fused multiply-add, which XLA uses for some shapes and not others."""
    if not isinstance(product, Array) or not jnp.issubdtype(product.dtype, jnp.inexact):
        return product
    return _rounded_p.bind(product)
