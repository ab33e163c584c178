"""Runs a kernel in two passes.

Its stencils fill temporary arrays, and pointwise arithmetic then updates the outputs in place. Left
to itself, XLA repeats a stencil for each output that shares it, and does not vectorise one that is
fused with the padding of its result.
"""

from __future__ import annotations

import functools
import operator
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
from .graphs import Layers, evaluate

_simplified = functools.lru_cache(maxsize=256)(simplify)


def run_kernel(kernel: Kernel, values: Mapping[str, Array], box: Box) -> dict[str, Array]:
    """An array that is never read at an offset may be `trimmed`, which is quicker."""
    kernel, shape = _simplified(kernel), _trimmed_shape(kernel)
    first = {name: 0 if is_trimmed(kernel, a) else kernel.start[0] for name, a in values.items()}
    layers = Layers(shape[0], shape[1:], first, values[kernel.outputs[0][0]].dtype)
    corner = (kernel.start[0], *[0] * (len(shape) - 1))
    masked = box.clipped | {axis for axis, n in enumerate(shape) if kernel.size[axis] < n}
    masks = [box.mask(axis, corner[axis], shape[axis]) for axis in sorted(masked)]

    def inside(masks: list[Array], new: Array, old: Array | float) -> Array:
        new = jnp.broadcast_to(new, shape)
        return jnp.where(functools.reduce(operator.and_, masks), new, old) if masks else new

    # A stencil that is itself a trimmed output needs no second pass.
    stencils = _stencils(kernel)
    finished = {root for name, root in kernel.outputs if is_trimmed(kernel, values[name])}
    finished &= set(stencils)
    early = [*stencils, *_factors(kernel, stencils)]

    def first_pass(given: tuple[dict[str, Array], list[Array]]) -> list[Array]:
        results = zip(early, evaluate(layers, early, given[0], {}), strict=True)
        return [inside(given[1], new, 0) if node in finished else new for node, new in results]

    read = {name: values[name] for name in reads(early)}
    known = dict(zip(early, _unfused(first_pass, (read, masks)) if early else [], strict=True))
    updated = {}
    results = evaluate(layers, kernel.roots, values, known)
    for (name, root), new in zip(kernel.outputs, results, strict=True):
        old = values[name]
        if is_trimmed(kernel, old):
            updated[name] = new if root in finished else inside(masks, new, old)
        else:
            new = inside(masks, new, trimmed(kernel, old))
            updated[name] = lax.dynamic_update_slice(old, new, corner)
    return updated


def _trimmed_shape(kernel: Kernel) -> tuple[int, ...]:
    return kernel.size[0], *kernel.shape[1:]


def is_trimmed(kernel: Kernel, array: Array) -> bool:
    return 1 < kernel.size[0] < kernel.shape[0] and array.shape == _trimmed_shape(kernel)


def trimmed(kernel: Kernel, array: Array) -> Array:
    """Only the layers of the kernel's region."""
    return lax.slice_in_dim(array, kernel.start[0], kernel.start[0] + kernel.size[0])


def untrimmed(kernel: Kernel, array: Array) -> Array:
    ends = kernel.start[0], kernel.shape[0] - kernel.start[0] - kernel.size[0]
    return jnp.pad(array, [ends, *[(0, 0)] * (array.ndim - 1)])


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


def _factors(kernel: Kernel, stencils: Sequence[Node]) -> list[Node]:
    """What the second pass needs that varies along fewer axes. XLA would redo it for each point."""
    ndim = len(kernel.shape)
    users = (node for node in in_order(kernel.roots, skip=stencils) if len(node.axes) == ndim)
    operands = (operand for node in users for operand in node.operands)
    return list(dict.fromkeys(each for each in operands if len(each.axes) < ndim and each.operands))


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
            if not first or first.size[0] == 1 or (first.start, first.size) != (one.start, one.size):
                refused.add(name)
    return {name: kernel for name, kernel in found.items() if name not in refused}
