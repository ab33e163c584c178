"""One block's product in JAX's own operations, for any device."""

from __future__ import annotations

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..parallel.decomposition import Table
from .executor import take
from .plan import NOWHERE
from .slots import LANES, Slots


def tables(slots: Slots, columns: Table, width: int) -> dict[str, Table]:
    """`width` is the length of the block's vector, which the buffer follows."""
    groups = np.repeat(np.arange(len(slots.widths)), slots.widths)
    shift = slots.buffered[groups, None] * (columns != NOWHERE) * width
    return {"columns": (columns + shift).ravel(), "groups": groups, "long_rows": slots.long_rows}


def product(
    tables: Mapping[str, Array], values: Array, vector: Array, buffer: Array, height: int
) -> Array:
    leading, short_groups = vector.shape[:-1], -(-height // LANES)
    terms = values * take(jnp.concatenate([vector, buffer], axis=-1), tables["columns"])
    sums = jnp.zeros((*leading, short_groups + len(tables["long_rows"]), LANES), terms.dtype)
    sums = sums.at[..., tables["groups"], :].add(
        terms.reshape(*leading, len(tables["groups"]), LANES), indices_are_sorted=True, mode="drop"
    )
    rows = sums[..., :short_groups, :].reshape(*leading, short_groups * LANES)[..., :height]
    long_sums = sums[..., short_groups:, :].sum(axis=-1)
    return rows.at[..., tables["long_rows"]].add(long_sums, mode="drop")
