"""Random numbers that depend only on a seed and a point's global index."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.random import threefry2x32_p

from ..parallel.blocks import Blocks

_BITS = 23  # with half a step added, float32 holds each value exactly


def uniform(blocks: Blocks, seed: Array | float, stream: int, dtype: Any) -> Array:
    """Strictly between 0 and 1, over the block's whole storage, and alike in either precision."""
    storage = blocks.storage
    if isinstance(seed, Array):
        words = [jnp.rint(lax.stop_gradient(seed)).astype(int).astype(jnp.uint32)]
    else:
        words = [jnp.uint32(int(seed))]
    words += [jnp.uint32(0)] * (3 - len(storage.grid))
    for axis, line in enumerate(storage.grid.axes):
        indices = storage.global_indices(axis)
        wrapped = indices % line.cells if line.periodic else indices
        words.append(blocks.profile(axis, wrapped.astype(np.uint32)))
    # Stacked, so that vmap batches all of them or none: the hash fails on a mixture.
    bits = threefry2x32_p.bind(*jnp.stack([jnp.broadcast_to(w, storage.shape) for w in words]))
    return ((bits[stream] >> (32 - _BITS)).astype(dtype) + 0.5) / 2**_BITS
