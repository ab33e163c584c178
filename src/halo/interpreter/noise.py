"""Random numbers that depend only on a seed and a point's global index."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.random import threefry2x32_p

from ..grid.axes import wrapped
from ..grid.fold import originals
from ..parallel.blocks import Blocks
from ..program.operations import DrawUniform

_BITS = 23  # with half a step added, float32 holds each value exactly


def whole_seed(seed: Array) -> list[Array]:
    """A float64 seed as one 32-bit word. Halves round up, so that t/dt differs at every step."""
    return [jnp.floor(seed + 0.501).astype(jnp.int64).astype(jnp.uint32)]


def uniform(blocks: Blocks, seed: Array, draw: DrawUniform, dtype: Any) -> Array:
    """Strictly between 0 and 1, over the block's whole storage, and alike in either precision."""
    storage, axes, indices = blocks.storage, draw.result.axes, list[Any]()
    for axis, line in enumerate(storage.grid.axes):
        along = wrapped(line, storage.global_indices(axis))
        along = along if axis in axes else np.zeros_like(along[:, :1])
        indices.append(blocks.profile(axis, along.astype(np.int32)))
    if draw.location:
        indices = originals(storage.grid, draw.location, indices, jnp).indices
    words = [seed, *[jnp.uint32(0)] * (3 - len(indices)), *(i.astype(np.uint32) for i in indices)]
    # Stacked, so that vmap batches all of them or none: the hash fails on a mixture.
    shape = storage.shape_along(axes)
    bits = threefry2x32_p.bind(*jnp.stack([jnp.broadcast_to(w, shape) for w in words]))
    return ((bits[draw.stream] >> (32 - _BITS)).astype(dtype) + 0.5) / 2**_BITS
