"""Arrays cut down to a kernel's own layers. XLA replaces one faster than it updates a whole one."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array, lax

from ...kernel.sweep import Kernel


def trimmed_shape(kernel: Kernel) -> tuple[int, ...]:
    return kernel.size[0], *kernel.shape[1:]


def is_trimmed(kernel: Kernel, array: Array) -> bool:
    return 1 < kernel.size[0] < kernel.shape[0] and array.shape == trimmed_shape(kernel)


def trimmed(kernel: Kernel, array: Array) -> Array:
    """Only the layers of the kernel's region, along the first axis."""
    return lax.slice_in_dim(array, kernel.start[0], kernel.start[0] + kernel.size[0])


def untrimmed(kernel: Kernel, array: Array) -> Array:
    """A trimmed array, with zeros in place of the layers that were cut."""
    ends = kernel.start[0], kernel.shape[0] - kernel.start[0] - kernel.size[0]
    return jnp.pad(array, [ends, *[(0, 0)] * (array.ndim - 1)])
