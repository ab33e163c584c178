"""Vectors that are split among blocks: whole arrays in and out, and their dot product."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..backends.backend import Backend
from ..parallel.collective import arrays_from_all_blocks
from ..parallel.reductions import reduce_owned
from ..parallel.transport import Transport
from .executor import take
from .ownership import Ownership
from .plan import NOWHERE


class Vectors:
    def __init__(self, transport: Transport, backend: Backend, owned: Ownership) -> None:
        self._transport, self._backend, self.owned = transport, backend, owned
        blank = transport.map(lambda *_: (jnp.zeros(owned.capacity, bool), None))
        self.length: int = jax.eval_shape(blank, None, None)[0].shape[0]
        """The length that a scattered vector has outside a mapped function."""
        self.dot = jax.jit(lambda *pair: transport.map(self._dot)(pair, None)[1])
        self._share = jax.jit(lambda whole: transport.map(self._share_of)(None, whole)[0])

    def scatter(self, whole: Any) -> Array:
        if isinstance(whole, jax.core.Tracer) or not np.ndim(whole):
            return self._share(whole)
        whole = np.asarray(whole)
        dtype = jax.dtypes.canonicalize_dtype(whole.dtype)

        def block_of(rank: int) -> NDArray[Any]:
            block = np.zeros((*whole.shape[:-1], self.owned.capacity), dtype)
            block[..., : self.owned.counts[rank]] = whole[..., self.owned.owned[rank]]
            return block

        with jax.ensure_compile_time_eval():
            return self._transport.place(block_of)

    def gather(self, vector: Array) -> NDArray[Any]:
        whole = np.empty((*vector.shape[:-1], self.owned.size), vector.dtype)
        blocks = arrays_from_all_blocks(self._transport, self._transport.fetch(vector))
        for rank, block in enumerate(blocks):
            whole[..., self.owned.owned[rank]] = block[..., : self.owned.counts[rank]]
        return whole

    # On one block.

    def _is_owned(self) -> Array:
        count = jnp.asarray(self.owned.counts, jnp.int32)[self._transport.rank()]
        return jnp.arange(self.owned.capacity, dtype=jnp.int32) < count

    def _without_slack(self, block: Array) -> Array:
        return jnp.where(self._is_owned(), block, jnp.zeros_like(block))

    def _dot(self, pair: tuple[Array, Array], _: None) -> tuple[None, Array]:
        # Masked before the product too, or infinite slack would poison a gradient.
        a, b = map(self._without_slack, pair)
        terms = jnp.conj(a) * b
        return None, reduce_owned(self._transport, terms, self._is_owned(), "sum", self._backend)

    @functools.cached_property
    def _indices(self) -> NDArray[np.int32]:
        indices = np.full((self.owned.blocks, self.owned.capacity), NOWHERE, np.int32)
        indices.flat[self.owned.places] = np.arange(self.owned.size)
        return indices

    def _share_of(self, _: None, whole: Array) -> tuple[Array, None]:
        if not whole.ndim or not self.owned.size:
            return self._without_slack(whole.sum(-1, keepdims=True) if whole.ndim else whole), None
        return take(whole, jnp.asarray(self._indices)[self._transport.rank()]), None
