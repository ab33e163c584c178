"""Random numbers that depend only on some keys and a point's global index."""

from __future__ import annotations

from collections.abc import Sequence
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


def whole_keys(*keys: Array) -> list[Array]:
    """Float64 keys as 32-bit integers. Halves round up, so that t/dt differs at every step."""
    return [jnp.floor(key + 0.501).astype(jnp.int64).astype(jnp.uint32) for key in keys]


def _hashed(keys: Sequence[Array]) -> tuple[Array, Array]:
    """Two words that depend on all the keys. One alone would repeat within 100,000 steps."""
    first, second = keys[0], jnp.uint32(0)
    for number, key in enumerate(keys[1:], 1):
        first, second = threefry2x32_p.bind(*jnp.stack([first, second, key, jnp.uint32(number)]))
    return first, second


def uniform(blocks: Blocks, keys: Sequence[Array], draw: DrawUniform, dtype: Any) -> Array:
    """Strictly between 0 and 1, over the block's whole storage, and alike in either precision."""
    storage, axes, indices = blocks.storage, draw.result.axes, list[Any]()
    for axis, line in enumerate(storage.grid.axes):
        along = wrapped(line, storage.global_indices(axis))
        along = along if axis in axes else np.zeros_like(along[:, :1])
        indices.append(blocks.profile(axis, along.astype(np.int32)))
    if draw.location:
        indices = originals(storage.grid, draw.location, indices, jnp).indices
    place = [*[jnp.uint32(0)] * (3 - len(indices)), *(i.astype(np.uint32) for i in indices)]
    first, second = _hashed(keys)
    words = [first, second + place[0], *place[1:]]
    # Stacked, so that vmap batches all of them or none: the hash fails on a mixture.
    shape = storage.shape_along(axes)
    bits = threefry2x32_p.bind(*jnp.stack([jnp.broadcast_to(w, shape) for w in words]))
    return ((bits[draw.stream] >> (32 - _BITS)).astype(dtype) + 0.5) / 2**_BITS
