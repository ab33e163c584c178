"""A stencil with its coefficients on one block, and its product with a vector."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..boundary.placement import Placement
from ..exchange.executor import execute
from ..exchange.plan import Halo, plan_exchange
from ..jax_support.identity import rounded
from ..kernel.graph import Offset
from ..kernel.reach import Widths
from ..parallel.blocks import Blocks
from .system import Coupling, System

Vector = tuple[Array, ...]
"""For each unknown, an array of the block's capacity. It is zero wherever that is not active."""


@dataclass(frozen=True, eq=False)
class Matrix:
    """Each array has the block's capacity, or length 1 along the axes where it does not vary.

    A row is a sum over the unknowns x that it reads, of

        c[0] * x[i] + the sum over the other offsets of c[offset] * (x[i + offset] - x[i])

    So the coefficient at the zero offset is a row sum, and not the diagonal. That keeps a
    constant exactly in the null space, which a diagonal rounded to float32 would not.

    Walls and land are already in the coefficients: none reaches a point that is not active,
    except across a periodic seam or a fold. A row that is not active has finite coefficients.
    They are zero, unless they lack the axis along which the row lies outside the span.
    """

    system: System
    blocks: Blocks
    coefficients: Mapping[Coupling, Array]
    active: tuple[Array, ...]
    """For each unknown, where it has an equation: not on land, a pinned face, a copy or slack."""
    volumes: tuple[Array, ...]
    """For each unknown, positive numbers near 1 in proportion to its points' volumes."""

    @property
    def dtype(self) -> np.dtype[np.floating]:
        return self.volumes[0].dtype

    def multiply(self, vector: Vector) -> Vector:
        """The product, with the same bits on any split. It is zero where a row is not active."""
        system, capacity = self.system, self.blocks.storage.capacity
        widths = tuple((max(pair), max(pair)) for pair in system.reach.widths)
        padded = with_ghosts(system, self.blocks, vector, widths)

        def at(column: int, offset: Offset) -> Array:
            start = [low + step for (low, _), step in zip(widths, offset, strict=True)]
            return lax.slice(padded[column], start, np.add(start, capacity).tolist())

        rows = [jnp.zeros(capacity, self.dtype) for _ in system.unknowns]
        for (row, column, offset), coefficient in self.coefficients.items():
            value = at(column, (0,) * len(offset))
            if any(offset):
                value = at(column, offset) - value
            rows[row] += jnp.where(self.active[row], rounded(coefficient * value), 0)
        return tuple(rows)


def with_ghosts(system: System, blocks: Blocks, vector: Sequence[Array], widths: Widths) -> Vector:
    """Each unknown with ghosts from its neighbours, and across a seam or a fold. Not at walls."""
    storage = replace(blocks.storage, padding=widths)
    halos = {
        each.name: Halo(
            replace(Placement.without_conditions(each.location), fold_sign=each.fold_sign),
            widths,
            system.reach.corners,
        )
        for each in system.unknowns
    }
    arrays = {name: jnp.pad(each, widths) for name, each in zip(halos, vector, strict=True)}
    arrays = execute(plan_exchange(storage, halos), replace(blocks, storage=storage), arrays)
    return tuple(arrays[name] for name in halos)
