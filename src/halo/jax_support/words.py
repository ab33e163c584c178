"""Holds float64 values in a program that has only 32-bit types.

The functions on JAX's arrays are for use inside `in_double`.
"""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike, DTypeLike, NDArray


def to_words(value: Array, dtype: np.dtype[Any]) -> Array:
    """Numbers of this type, along a new first dimension, that add up to 48 bits of the value."""
    if np.dtype(dtype) == np.float64:
        return value[None]
    # XLA would drop a conversion to float32 and back.
    rounded = lax.reduce_precision(lax.stop_gradient(value), exponent_bits=8, mantissa_bits=23)
    return jnp.stack([value, lax.stop_gradient(value - rounded)]).astype(dtype)


def from_words(words: Array) -> Array:
    total = words[0].astype(jnp.float64)
    return total + words[1].astype(jnp.float64) if len(words) > 1 else total


def as_words(value: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """As `to_words`, on the host."""
    exact = np.asarray(value, np.float64)
    if np.dtype(dtype) == np.float64:
        return exact[None]
    with np.errstate(invalid="ignore", over="ignore"):
        rounded = exact.astype(dtype)
        return np.stack([rounded, np.nan_to_num(exact - rounded).astype(dtype)])


def sum_of_words(words: ArrayLike) -> NDArray[np.float64]:
    """As `from_words`, on the host."""
    return np.asarray(words, np.float64).sum(axis=0)


def to_bits(value: Array) -> Array:
    """The value's own bits, in a last dimension that is twice as long. They have no derivative."""
    return lax.bitcast_convert_type(value, jnp.uint32).reshape(*value.shape[:-1], -1)


def from_bits(bits: Array) -> Array:
    return lax.bitcast_convert_type(bits.reshape(*bits.shape[:-1], -1, 2), jnp.float64)
