"""Holds arrays with their axes in another order, at no cost within a loop.

XLA cancels a transposition against its inverse. So code may turn a held array back into the usual
order, provided that what next reads the array reorders it again.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

Order = Sequence[int] | None
"""The axes in the order in which they are held. None for the usual order."""


def reordered(array: Array, order: Order) -> Array:
    """The array with its last axes in this order. A number or a list of them stays as it is."""
    if order is None or (leading := jnp.ndim(array) - len(order)) < 0:
        return array
    return jnp.transpose(array, (*range(leading), *(leading + axis for axis in order)))


def inverse(order: Order) -> Order:
    return None if order is None else np.argsort(order).tolist()


def each_reordered(arrays: Mapping[str, Array], order: Order) -> dict[str, Array]:
    return {name: reordered(array, order) for name, array in arrays.items()}
