"""The value of a ghost beyond a wall, from its mirror image inside."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
from jax import Array

from ..declare.boundary import Dirichlet, Neumann, Robin

Value = Any  # an array, or a Python number where the condition is a constant


def ghost_values(
    rule: Dirichlet | Neumann | Robin,
    values: Mapping[str, Value],
    mirror: Array,
    wall_face: Array | None,
    distance: Value,
) -> Array:
    """`distance` separates each ghost from its mirror. `wall_face` is None on centres."""
    value = values["value"]

    def cast(term: Value) -> Array:
        return jnp.asarray(term).astype(mirror.dtype)

    if isinstance(rule, Neumann):
        if isinstance(value, float) and value == 0:
            return mirror
        return mirror + cast(_rounded(distance * value))
    if isinstance(rule, Dirichlet):
        if mirror.dtype == bool:  # 2g - m has no meaning, so the wall's value carries on
            return jnp.broadcast_to(cast(value), mirror.shape)
        if jnp.issubdtype(mirror.dtype, jnp.unsignedinteger):
            return 2 * cast(value) - mirror
        return cast(2 * value) - mirror
    a, b = values["a"], values["b"]
    if wall_face is not None:
        return cast(mirror + _rounded(distance * (value - _rounded(a * wall_face)) / b))
    slope = _rounded(b / distance)
    return cast((value - _rounded((a / 2 - slope) * mirror)) / (a / 2 + slope))


def _rounded(product: Value) -> Value:
    """Keep a product out of a fused multiply-add, which XLA uses for some shapes and not others."""
    if not isinstance(product, Array):
        return product
    return jnp.where(product == product, product, jnp.nan)
