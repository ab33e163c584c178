"""Runs a kernel: its stencils fill temporary arrays, and pointwise arithmetic then updates."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ...kernel.graph import Kernel
from ...kernel.reach import read_reaches
from ...kernel.simplify import simplify
from ...kernel.sweep import Pass, written_by
from ..boxes import Box
from .graphs import Known, Layers, evaluate
from .levels import Item, Span, levels_of

_simplified = functools.lru_cache(maxsize=256)(simplify)


def run_kernel(kernel: Kernel, values: Mapping[str, Array], box: Box) -> dict[str, Array]:
    """An array that is never read at an offset may be `trimmed`, which is quicker."""
    kernel, shape = _simplified(kernel), _trimmed_shape(kernel)
    first = {name: 0 if is_trimmed(kernel, a) else kernel.start[0] for name, a in values.items()}
    layers = Layers(shape[0], shape[1:], first, values[kernel.outputs[0][0]].dtype)
    corner, here = (kernel.start[0], *[0] * (len(shape) - 1)), Span((0,) * len(shape), 0)
    masked = sorted(box.clipped | {axis for axis, n in enumerate(shape) if kernel.size[axis] < n})
    in_place = frozenset(n for n, _ in kernel.outputs if not is_trimmed(kernel, values[n]))
    levels = levels_of(kernel, in_place)
    # A trimmed output that has an array at some level needs nothing more.
    finished = {(root, here) for name, root in kernel.outputs if name not in in_place}
    finished &= {item for items in levels for item in items if len(item[0].axes) == len(shape)}

    def inside(masks: list[Array], new: Array, old: Array | float) -> Array:
        new = jnp.broadcast_to(new, shape)
        return jnp.where(functools.reduce(operator.and_, masks), new, old) if masks else new

    def run_level(items: list[Item], done: list[Item], given: Any) -> Any:
        values, arrays, ranges = given
        masks = [box._replace(ranges=ranges).mask(a, corner[a], shape[a]) for a in masked]
        results = zip(items, evaluate(layers, items, values, _by_node(done, arrays)), strict=True)
        return [inside(masks, new, 0) if item in finished else new for item, new in results], masks

    done: list[Item] = []
    arrays: list[Array] = []
    for items in levels:  # the last level's masks make every update wait for it
        level = functools.partial(run_level, items, done)
        new, masks = _unfused(level, (dict(values), arrays, box.ranges))
        done, arrays = done + items, arrays + new
    roots = [(root, here) for root in kernel.roots]
    results, updated = evaluate(layers, roots, values, _by_node(done, arrays)), {}
    for (name, root), new in zip(kernel.outputs, results, strict=True):
        if name in in_place:
            new = inside(masks, new, trimmed(kernel, values[name]))
            updated[name] = lax.dynamic_update_slice(values[name], new, corner)
        else:
            updated[name] = new if (root, here) in finished else inside(masks, new, values[name])
    return updated


def _by_node(items: Sequence[Item], arrays: Sequence[Array]) -> Known:
    known: Known = {}
    for (node, span), array in zip(items, arrays, strict=True):
        known.setdefault(node, {})[span] = array
    return known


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


def _unfused(function: Callable[[Any], Any], argument: Any) -> Any:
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
            if (
                not first
                or first.size[0] == 1
                or (first.start, first.size) != (one.start, one.size)
            ):
                refused.add(name)
    return {name: kernel for name, kernel in found.items() if name not in refused}
