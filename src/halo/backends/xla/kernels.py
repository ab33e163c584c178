"""Runs a kernel in two passes.

Its stencils fill temporary arrays, and pointwise arithmetic then updates the outputs in place. Left
to itself, XLA repeats a stencil for each output that shares it, and does not vectorise one that is
fused with the padding of its result.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ...kernel.graph import Kernel, Node, in_order, reads
from ...kernel.reach import read_reaches
from ...kernel.simplify import simplify
from ...kernel.sweep import Pass, written_by
from ..boxes import Box
from .graphs import Region, evaluate

_simplified = functools.lru_cache(maxsize=256)(simplify)


def run_kernel(kernel: Kernel, values: Mapping[str, Array], box: Box) -> dict[str, Array]:
    """An array that is never read at an offset may be trimmed to the region, which is quicker."""
    kernel, origin = _simplified(kernel), (0,) * len(kernel.shape)
    starts = {n: origin if is_trimmed(kernel, a) else kernel.start for n, a in values.items()}
    region = Region(kernel.size, starts, values[kernel.outputs[0][0]].dtype)

    def inside(box: Box, new: Array, old: Array | float) -> Array:
        new = jnp.broadcast_to(new, kernel.size)
        for axis in sorted(box.clipped):
            new = jnp.where(box.mask(axis, kernel.start[axis], kernel.size[axis]), new, old)
        return new

    def stencil_values(given: tuple[dict[str, Array], Array]) -> list[Array]:
        results = evaluate(region, stencils, given[0], {})
        return [inside(Box(given[1], box.clipped), each, 0) for each in results]

    known: dict[Node, Array] = {}
    if stencils := _stencils(kernel):
        read = {name: values[name] for name in reads(stencils)}
        known = dict(zip(stencils, _unfused(stencil_values, (read, box.ranges)), strict=True))
    updated = {}
    results = evaluate(region, kernel.roots, values, known)
    for (name, root), new in zip(kernel.outputs, results, strict=True):
        old = values[name]
        if is_trimmed(kernel, old):
            updated[name] = new if root in known else inside(box, new, old)
        else:
            new = inside(box, new, trimmed(kernel, old))
            updated[name] = lax.dynamic_update_slice(old, new, kernel.start)
    return updated


def is_trimmed(kernel: Kernel, array: Array) -> bool:
    return array.shape == kernel.size != kernel.shape


def trimmed(kernel: Kernel, array: Array) -> Array:
    ends = [start + size for start, size in zip(kernel.start, kernel.size, strict=True)]
    return lax.slice(array, kernel.start, ends)


def untrimmed(kernel: Kernel, array: Array) -> Array:
    spans = zip(kernel.start, kernel.size, kernel.shape, strict=True)
    return jnp.pad(array, [(start, length - start - size) for start, size, length in spans])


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


def trimmable(passes: Sequence[Pass]) -> dict[str, Kernel]:
    """The arrays that are only ever touched within one region, each with a kernel that has it."""
    found: dict[str, Kernel] = {}
    refused: set[str] = set()
    for one in passes:
        reaches = read_reaches(one.roots, len(one.shape))
        refused |= {name for name, reach in reaches.items() if any(map(any, reach.offsets))}
        for name in (*reaches, *written_by(one)):
            first = found.setdefault(name, one) if isinstance(one, Kernel) else None
            if first is None or (first.start, first.size) != (one.start, one.size):
                refused.add(name)
    return {name: kernel for name, kernel in found.items() if name not in refused}
