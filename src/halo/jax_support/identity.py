"""Primitives that return their argument, and which every transformation of JAX carries along."""

from __future__ import annotations

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir


def identity_primitive(
    name: str,
    compiled: Callable[[Array], Array] = lambda x: x,
    transposed: Callable[[Array], Array] = lambda x: x,
) -> Primitive:
    """`compiled` is what XLA sees of it, and `transposed` what a cotangent passes through."""
    primitive = Primitive(name)
    primitive.def_impl(lambda x: x)
    primitive.def_abstract_eval(lambda x: x)
    ad.deflinear2(primitive, lambda cotangent, _: [transposed(ad.instantiate_zeros(cotangent))])
    batching.defvectorized(primitive)
    mlir.register_lowering(primitive, mlir.lower_fun(compiled, multiple_results=False))
    return primitive


_rounded = identity_primitive("halo_rounded", lambda x: jnp.where(x == x, x, jnp.nan))


def rounded(product: Array) -> Array:
    """Keep a product out of a fused multiply-add, which XLA uses only in some programs."""
    return _rounded.bind(product)
