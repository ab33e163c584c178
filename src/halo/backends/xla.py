"""Kernels as jax.numpy, which runs wherever JAX does."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ..kernel.graph import Kernel, Node, in_order
from ..kernel.reach import reaches

_OPERATIONS: dict[str, Callable[..., Array]] = {
    "erf": lax.erf,
    "where": lambda condition, a, b: jnp.where(condition != 0, a, b),
}


def run(kernel: Kernel, values: Mapping[str, Array]) -> dict[str, Array]:
    """The kernel's outputs. `values` holds what it reads, and the arrays that it replaces."""
    dtype = values[kernel.outputs[0][0]].dtype
    results = evaluate(kernel, values, dtype)
    return {
        name: _replace_region(kernel, values[name], result)
        for (name, _), result in zip(kernel.outputs, results, strict=True)
    }


def evaluate(kernel: Kernel, values: Mapping[str, Array], dtype: Any) -> list[Array]:
    """Each output over the kernel's region, with length 1 along the axes where it is uniform."""
    ndim = len(kernel.shape)
    boxes = {node: (at.low, at.high) for node, at in reaches(kernel.roots, ndim).items()}
    origin = (0,) * ndim
    # Each node is computed once, over the box in which it is needed, and shifts are slices.
    computed: dict[Node, tuple[Array, tuple[int, ...]]] = {}

    def over(node: Node, low: tuple[int, ...], high: tuple[int, ...]) -> Array:
        by = origin
        if node.kind == "shift":
            node, by = node.operands[0], node.detail
        array, first = computed[node]
        if not node.axes:
            return array
        spans = [slice(None)] * ndim
        for axis in node.axes:
            start = by[axis] - first[axis]
            spans[axis] = slice(start + low[axis], start + high[axis] + kernel.size[axis])
        return array[(..., *spans)]

    for node in in_order(kernel.roots):
        low, high = boxes[node]
        if node.kind == "constant":
            computed[node] = jnp.asarray(node.detail, dtype), origin
        elif node.kind == "read":
            computed[node] = values[node.detail], tuple(-start for start in kernel.start)
        elif node.kind != "shift":
            operation = _OPERATIONS.get(node.kind) or getattr(jnp, node.kind)
            result = operation(*(over(operand, low, high) for operand in node.operands))
            computed[node] = result.astype(dtype) if result.dtype == bool else result, low
    return [over(root, origin, origin) for root in kernel.roots]


def _replace_region(kernel: Kernel, old: Array, new: Array) -> Array:
    new = jnp.broadcast_to(new, kernel.size)
    return lax.dynamic_update_slice(old, new, kernel.start)
