"""Runs a kernel: its stencils fill temporary arrays, and pointwise arithmetic then updates."""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ...jax_support.fusion import unfused
from ...kernel.evaluation import Item, Span
from ...kernel.simplify import simplify
from ...kernel.sweep import Kernel
from ..passes.boxes import Box
from ..passes.trimming import is_trimmed, trimmed, trimmed_shape
from .graphs import Known, LayerRun, evaluate_layers
from .levels import levels_of

_simplified = functools.lru_cache(maxsize=256)(simplify)


def run_kernel(kernel: Kernel, values: Mapping[str, Array], box: Box) -> dict[str, Array]:
    """An array that is never read at an offset may be `trimmed`, which is quicker."""
    kernel, shape = _simplified(kernel), trimmed_shape(kernel)
    first = {name: 0 if is_trimmed(kernel, a) else kernel.start[0] for name, a in values.items()}
    layers = LayerRun(shape[0], shape[1:], first, values[kernel.outputs[0][0]].dtype)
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
        results = zip(
            items, evaluate_layers(layers, items, values, _by_node(done, arrays)), strict=True
        )
        return [inside(masks, new, 0) if item in finished else new for item, new in results], masks

    done: list[Item] = []
    arrays: list[Array] = []
    for items in levels:  # the last level's masks make every update wait for it
        level = functools.partial(run_level, items, done)
        new, masks = unfused(level, (dict(values), arrays, box.ranges))
        done, arrays = done + items, arrays + new
    roots = [(root, here) for root in kernel.roots]
    results, updated = evaluate_layers(layers, roots, values, _by_node(done, arrays)), {}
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
