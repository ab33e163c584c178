"""Runs a sweep that reaches beyond its arrays, on padded copies of them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from ...kernel.graph import moved
from ...kernel.sweep import AtPoints, Sweep, enclosing, in_wider_arrays, regions_read

RunWider = Callable[[Mapping[str, Array], Array], dict[str, Array]]
"""(values, boxes) -> what the sweep writes"""


def with_room(
    run: Callable[[Sweep, Mapping[str, Array], Array], dict[str, Array]],
    sweep: Sweep,
    values: Mapping[str, Array],
    boxes: Array,
) -> dict[str, Array]:
    """What `run` gives for a sweep whose regions, or what they read, may not fit in its arrays."""
    low, high = _missing_layers(sweep)
    roomy = in_wider_arrays(sweep, low, high)
    return run_padded(functools.partial(run, roomy), sweep, values, boxes, low, high)


@functools.lru_cache(maxsize=256)
def _missing_layers(sweep: Sweep) -> tuple[list[int], list[int]]:
    regions = [(each.start, moved(each.start, each.size)) for each in sweep.passes]
    first, end = np.array(enclosing([*regions, *regions_read(sweep.passes, sweep.arguments)]))
    return np.maximum(0, -first).tolist(), np.maximum(0, end - sweep.shape).tolist()


def run_padded(
    run: RunWider,
    sweep: Sweep,
    values: Mapping[str, Array],
    boxes: Array,
    low: Sequence[int],
    high: Sequence[int],
) -> dict[str, Array]:
    """What `run` gives, which expects so many further layers along each axis."""
    if not any(low) and not any(high):
        return run(values, boxes)
    ndim, padded = len(sweep.shape), dict(values)
    for name, axes in sweep.arguments.items():
        if axes and values[name].ndim:
            widths = [(low[axis], high[axis]) if axis in axes else (0, 0) for axis in range(ndim)]
            padded[name] = jnp.pad(values[name], [(0, 0)] * (name in sweep.stacked) + widths)
    for name in {each.indices for each in sweep.passes if isinstance(each, AtPoints)}:
        padded[name] = values[name] + np.array(low, np.int32)
    results = run(padded, boxes + np.array(low, np.int32)[:, None])
    window = (..., *(slice(at, at + n) for at, n in zip(low, sweep.shape, strict=True)))
    return {name: each if name in sweep.lists else each[window] for name, each in results.items()}
