"""Finds the *pieces* of one block: the sets of nodes that its own links connect."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...backends.backend import Backend
from ...backends.native.library import c_source, call_c
from .links import BITS, Links, bit_of

ANCHORED = 0
"""The piece of all nodes that are absent, anchored or connected to an anchored one."""


def find_pieces(links: Links, backend: Backend) -> Array:
    """For each node, its piece: ANCHORED, or 1 plus the flat index of the piece's first node."""
    shape = links.own.shape
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    jumps = (np.array(links.steps) @ strides).astype(np.int32)
    if backend.name == "native":
        reverses = [links.steps.index(tuple(-n for n in step)) for step in links.steps]
        source = f"#define BITS {BITS}\n{c_source(__package__, 'pieces.c')}"
        arguments = [links.words, links.own, links.anchored, jumps, np.array(reverses, np.int32)]
        result = jax.ShapeDtypeStruct((1 + links.own.size,), np.int32)
        (parents,) = call_c(source, "find_pieces", arguments, [result])
    else:
        parents = _by_pointer_jumping(links, jumps.tolist())
    return parents[1:].reshape(shape)


def _by_pointer_jumping(links: Links, jumps: list[int]) -> Array:
    """Each round hooks trees onto lower ones beside them, and shortens them."""

    def flat(nodes: Array) -> Array:
        return jnp.pad(nodes.ravel(), (1, 0))

    present, own = flat(bit_of(links.words, 0)), flat(links.own)
    joined: dict[int, Array] = {}
    for step, jump in enumerate(jumps[1:], 1):
        counts = flat(bit_of(links.words, step)) & jnp.roll(present, -jump)
        counts &= own | jnp.roll(own, -jump)
        joined[jump] = joined.get(jump, False) | counts
        joined[-jump] = joined.get(-jump, False) | jnp.roll(counts, jump)

    def hook(state: tuple[Array, Array]) -> tuple[Array, Array]:
        lowest = parents = state[0]
        for jump, is_joined in joined.items():
            lowest = jnp.minimum(lowest, jnp.where(is_joined, jnp.roll(parents, -jump), parents))
        hooked = lowest.at[parents].min(lowest)
        hooked = hooked[hooked]
        hooked = hooked[hooked]
        return hooked, jnp.any(hooked != parents)

    numbers = jnp.arange(len(own), dtype=np.int32)
    start = jnp.where(present & ~flat(links.anchored), numbers, ANCHORED)
    return lax.while_loop(lambda state: state[1], hook, (start, jnp.bool_(True)))[0]
