"""Arrays cut down to a kernel's own layers. XLA replaces one faster than it updates a whole one."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array, lax

from ...kernel.reach import read_reaches
from ...kernel.sweep import Kernel, Pass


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


def trimmable(passes: Sequence[Pass]) -> dict[str, Kernel]:
    """The arrays that are only ever touched within one region, each with a kernel that has it."""
    found: dict[str, Kernel] = {}
    refused: set[str] = set()
    for each in passes:
        reaches = read_reaches(each.roots, len(each.shape))
        refused |= {name for name, reach in reaches.items() if not reach.is_pointwise}
        for name in (*reaches, *each.written):
            if not isinstance(each, Kernel) or each.size[0] == 1:
                refused.add(name)
                continue
            first = found.setdefault(name, each)
            if (first.start, first.size) != (each.start, each.size):
                refused.add(name)
    return {name: kernel for name, kernel in found.items() if name not in refused}
