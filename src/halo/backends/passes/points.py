"""Runs a gather or a scatter."""

from __future__ import annotations

from collections.abc import Mapping

import jax.numpy as jnp
from jax import Array

from ...kernel.sweep import Gather, Scatter
from .boxes import Box


def run_at_points(one: Gather | Scatter, values: Mapping[str, Array], box: Box) -> dict[str, Array]:
    array, listed, indices = values[one.array.name], values[one.values], values[one.indices]
    inside = ((indices >= box.ranges[:, 0]) & (indices < box.ranges[:, 1])).all(axis=1)
    # An index beyond the end is dropped, where a negative one would wrap.
    at = tuple(jnp.where(inside[:, None], indices, max(one.shape)).T)
    if isinstance(one, Gather):
        return {one.values: jnp.where(inside, array.at[at].get(mode="clip"), listed)}
    if not one.adds:
        array = array.at[at].set(0, mode="drop")
    return {one.array.name: array.at[at].add(listed, mode="drop")}
