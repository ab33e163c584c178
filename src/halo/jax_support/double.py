"""Computes in float64 inside a program for which JAX has 64-bit types switched off.

JAX narrows types whenever it transforms a function. So the function is hidden in a primitive, and
is traced, with 64-bit types on, only when the whole program is handed to XLA.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .linear import linear_map

Function = Callable[..., Sequence[Array]]


def in_double(function: Function, *arguments: Array) -> list[Array]:
    """`function(*arguments)`, which may use float64 inside, but not for arguments or results."""
    return _primitive.bind(*arguments, function=function)


def _apply(*arguments: Array, function: Function) -> list[Array]:
    with jax.enable_x64(True):
        return list(function(*arguments))


def _results(*arguments: Any, function: Function) -> list[Any]:
    shapes = (jax.ShapeDtypeStruct(each.shape, each.dtype) for each in arguments)
    with jax.enable_x64(True):
        results = jax.eval_shape(function, *shapes)
    return [jax.core.ShapedArray(each.shape, each.dtype) for each in results]


def _lower(context: Any, *operands: Any, function: Function) -> Any:
    with jax.enable_x64(True):
        return mlir.lower_fun(_apply, multiple_results=True)(context, *operands, function=function)


def _tangents(arguments: Sequence[Array], changes: Sequence[Any], *, function: Function) -> Any:
    """The chain rule inside the function is followed in float64 too, in both directions."""
    moving, count = [n for n, each in enumerate(changes) if type(each) is not ad.Zero], len(changes)
    results = in_double(function, *arguments)
    smooth = [n for n, each in enumerate(results) if jnp.issubdtype(each.dtype, jnp.inexact)]

    def restricted(given: Sequence[Array]) -> tuple[Function, list[Array]]:
        """The real results as a function of only the moving arguments, and those arguments."""

        def of_moving(*moved: Array) -> list[Array]:
            every = dict(enumerate(given[:count])) | dict(zip(moving, moved, strict=True))
            values = function(*every.values())
            return [values[n] for n in smooth]

        return of_moving, [given[n] for n in moving]

    def push(*given: Array) -> Sequence[Array]:
        return jax.jvp(*restricted(given), list(given[count:]))[1]

    def pull(*given: Array) -> Sequence[Array]:
        of_moving, at = restricted(given)
        return jax.vjp(of_moving, *at)[1](list(given[count:]))

    found = linear_map(
        lambda fixed, linear: in_double(push, *fixed, *linear),
        lambda fixed, linear: in_double(pull, *fixed, *linear),
        arguments,
        [changes[n] for n in moving],
        [results[n] for n in smooth],
    )
    tangents = dict(zip(smooth, found, strict=True))
    none = (ad.Zero(jax.typeof(each).to_tangent_aval()) for each in results)
    return results, [tangents.get(*each) for each in enumerate(none)]


def _batch(arguments: Sequence[Array], axes: Sequence[int | None], *, function: Function) -> Any:
    results = in_double(jax.vmap(function, tuple(axes)), *arguments)
    return results, [0] * len(results)


_primitive = Primitive("halo_in_double")
_primitive.multiple_results = True
_primitive.def_impl(_apply)
_primitive.def_abstract_eval(_results)
mlir.register_lowering(_primitive, _lower)
ad.primitive_jvps[_primitive] = _tangents
batching.primitive_batchers[_primitive] = _batch
