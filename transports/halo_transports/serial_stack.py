"""Operations across the blocks of one `vmap`, which sees them stacked by rank.

JAX's own collectives would nearly do, but they lose their axis in the backward rule of a
`custom_vjp`, and cannot leave a block without a sender.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, mlir
from numpy.typing import NDArray

from halo.errors import InputError

from .private import set_collective_batching_rule

AXIS = "halo_blocks"


class Across:
    """An operation on the stack of all blocks' values. This base class leaves them as they are.

    An operation that has a derivative must be linear.
    """

    def __call__(self, x: Array) -> Array:
        return _across_p.bind(x, operation=self)

    def on_stack(self, stack: Array) -> Array:
        return stack

    def transposed(self) -> Across:
        return self


class Rank(Across):
    def on_stack(self, stack: Array) -> Array:
        return jnp.arange(len(stack), dtype=stack.dtype)


@dataclass(frozen=True)
class Combine(Across):
    reduction: str

    def on_stack(self, stack: Array) -> Array:
        result = getattr(jnp, self.reduction)(stack, axis=0).astype(stack.dtype)
        return jnp.broadcast_to(result, stack.shape)


@dataclass(frozen=True, eq=False, repr=False)
class Permute(Across):
    sources: NDArray[Any]

    def on_stack(self, stack: Array) -> Array:
        sent = (self.sources >= 0).reshape(-1, *[1] * (stack.ndim - 1))
        moved = jnp.take(stack, self.sources, axis=0, mode="clip")
        return moved if sent.all() else jnp.where(sent, moved, jnp.zeros((), stack.dtype))

    def transposed(self) -> Permute:
        takers, back = np.flatnonzero(self.sources >= 0), np.full_like(self.sources, -1)
        back[self.sources[takers]] = takers
        return Permute(back)


def _batch(axis: Any, values: Any, dimensions: Any, *, operation: Across) -> tuple[Array, Any]:
    (x,), (dimension,) = values, dimensions
    if axis.name != AXIS:  # the user's own vmap
        return operation(x), dimension
    if dimension is None:
        return operation.on_stack(jnp.broadcast_to(x, (axis.size, *jnp.shape(x)))), 0
    return operation.on_stack(jnp.moveaxis(x, dimension, 0)), 0


def _refuse(*_: Any, **__: Any) -> Any:
    raise InputError(
        "blocks can only communicate inside a mapped function", "Decorate it with domain.spmd."
    )


def _transpose(cotangent: Any, x: Any, *, operation: Across) -> list[Any]:
    return [operation.transposed()(ad.instantiate_zeros(cotangent))]


_across_p = Primitive("halo_across")
_across_p.def_impl(_refuse)
_across_p.def_abstract_eval(lambda x, operation: x)
ad.deflinear2(_across_p, _transpose)
set_collective_batching_rule(_across_p, _batch)
mlir.register_lowering(_across_p, _refuse)
