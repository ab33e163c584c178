"""Kernels as jax.numpy, which runs wherever JAX does.

A kernel runs in two passes. Its stencils fill temporary arrays, and pointwise arithmetic then
updates the outputs in place. Left to itself, XLA repeats a stencil for each output that shares it,
and does not vectorise one that is fused with the padding of its result.
"""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..kernel.graph import Kernel, Node, Offset, along_axes_of, in_order, moved, reads
from ..kernel.reach import SLOW_COST, costs, reaches
from ..kernel.simplify import simplify
from .pointwise import may_overflow, operation

Box = tuple[Offset, Offset]
"""How far the low and the high corner lie from those of the kernel's region."""

_simplified = functools.lru_cache(maxsize=256)(simplify)


def run(kernel: Kernel, values: Mapping[str, Array]) -> dict[str, Array]:
    """The kernel's outputs. `values` holds what it reads, and the arrays that it replaces.

    An array that is never read at an offset may be `trimmed`, which is quicker.
    """
    kernel, dtype = _simplified(kernel), values[kernel.outputs[0][0]].dtype
    known: dict[Node, Array] = {}
    if stencils := _stencils(kernel):
        read = {name: values[name] for name in reads(stencils)}
        results = _unfused(lambda read: _evaluate(kernel, stencils, read, {}, dtype), read)
        known = dict(zip(stencils, results, strict=True))
    results = _evaluate(kernel, kernel.roots, values, known, dtype)
    return {
        name: untrimmed(kernel, jnp.broadcast_to(result, kernel.size), values[name])
        for (name, _), result in zip(kernel.outputs, results, strict=True)
    }


def trimmed(kernel: Kernel, array: Array) -> Array:
    """Only the kernel's region."""
    return lax.dynamic_slice(array, kernel.start, kernel.size)


def untrimmed(kernel: Kernel, region: Array, old: Array) -> Array:
    """`old`, with the kernel's region replaced."""
    return region if old.shape == kernel.size else lax.dynamic_update_slice(old, region, kernel.start)


def _stencils(kernel: Kernel) -> list[Node]:
    """For each output that has one, the stencil that it shares with another, or else itself."""
    shifts: set[Node] = set()
    for node in in_order(kernel.roots):
        if len(node.axes) == len(kernel.shape) and (
            node.kind == "shift" or shifts.intersection(node.operands)
        ):
            shifts.add(node)
    chains = [[root] for root in kernel.roots if root in shifts]
    for chain in chains:
        while len(below := shifts.intersection(chain[-1].operands)) == 1:
            if chain[-1].kind == "shift":
                break
            chain += below
    users = Counter(node for chain in chains for node in chain)
    shared = (next((node for node in chain if users[node] > 1), chain[0]) for chain in chains)
    return list(dict.fromkeys(shared))


def _unfused(function: Callable[[Any], list[Array]], argument: Any) -> list[Array]:
    if jax.__version_info__ >= (0, 12) or jax.default_backend() != "cpu":
        return lax.optimization_barrier(function(argument))
    # Here XLA drops barriers before it fuses, but it does not fuse across a call.
    from jax.experimental.xla_metadata import set_xla_metadata

    return set_xla_metadata(jax.jit(function)(argument), inlineable="false")


def _evaluate(
    kernel: Kernel,
    roots: Sequence[Node],
    values: Mapping[str, Array],
    known: Mapping[Node, Array],
    dtype: Any,
) -> list[Array]:
    """Each root over the kernel's region, with length 1 along the axes where it is uniform."""
    order, origin = in_order(roots), (0,) * len(kernel.shape)
    boxes, overflowing = _boxes(roots, len(origin), known), may_overflow(order)
    computed: dict[Node, dict[Box, Array]] = defaultdict(dict)

    def over(node: Node, box: Box) -> Array:
        if box in computed[node]:
            return computed[node][box]
        (((first, _), array),) = computed[node].items()
        return _window(kernel, node, array, np.subtract(box, first))

    for node in order:
        for box in sorted(boxes[node]):
            if node in known:
                result = known[node]
            elif node.kind == "constant":
                result = jnp.asarray(node.detail, dtype)
            elif node.kind == "read":
                result = values[node.detail]
                if result.shape != kernel.size:
                    result = _window(kernel, node, result, np.add(box, kernel.start))
            else:
                result, *others = (over(each, _box_of(each, node, box)) for each in node.operands)
                if node.kind != "shift":
                    result = operation(node, overflowing)(result, *others).astype(dtype)
            computed[node][box] = result
    return [over(root, (origin, origin)) for root in roots]


def _boxes(roots: Sequence[Node], ndim: int, known: Mapping[Node, Array]) -> dict[Node, set[Box]]:
    """Where to compute each node.

    XLA gives a value with several shifted users an array of its own, so a cheap one is repeated
    for each of them. A dear one is computed once, over a box that holds them all.
    """
    order, needed, origin = in_order(roots), reaches(roots, ndim), (0,) * ndim
    shifted = {node.operands[0] for node in order if node.kind == "shift"}
    cost = costs(order, ndim, lambda node, cost: node in shifted and cost >= SLOW_COST)
    boxes: dict[Node, set[Box]] = defaultdict(set, {root: {(origin, origin)} for root in roots})
    for node in reversed(order):
        if node.kind != "shift" and len(boxes[node]) > 1 and cost[node] >= SLOW_COST:
            boxes[node] = {(needed[node].low, needed[node].high)}
        for operand in () if node in known else node.operands:
            boxes[operand] |= {_box_of(operand, node, box) for box in boxes[node]}
    return boxes


def _box_of(operand: Node, user: Node, box: Box) -> Box:
    low, high = (moved(corner, user.detail) if user.kind == "shift" else corner for corner in box)
    return along_axes_of(operand, low), along_axes_of(operand, high)


def _window(kernel: Kernel, node: Node, array: Array, box: Any) -> Array:
    if not node.axes:
        return array
    start = [int(box[0][axis]) if axis in node.axes else 0 for axis in range(array.ndim)]
    end = [int(box[1][a]) + kernel.size[a] if a in node.axes else 1 for a in range(array.ndim)]
    return lax.slice(array, start, end)
