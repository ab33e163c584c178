"""Runs a sweep one pass after another: on XLA always, and on any back end to differentiate it."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from ...kernel.sweep import Fill, Kernel, Sweep
from .boxes import Box
from .derivatives import Arrays, RunKernel
from .fills import run_fills


def run_stepwise(
    run_kernel: RunKernel,
    sweep: Sweep,
    values: Mapping[str, Array],
    boxes: ArrayLike,
    repeats: ArrayLike,
) -> Arrays:
    def once(arrays: Arrays, ranges: Array, own: Arrays) -> Arrays:
        arrays = {name: values[name] for name in sweep.arguments} | own | arrays
        boxed = [(each, Box(ranges[n], sweep.clipped[n])) for n, each in enumerate(sweep.passes)]
        for _, group in itertools.groupby(boxed, lambda pair: type(pair[0])):
            passes = list(group)
            arrays = run_fills([(p, box) for p, box in passes if isinstance(p, Fill)], arrays)
            for kernel, box in passes:
                if isinstance(kernel, Kernel):
                    arrays |= run_kernel(kernel, arrays, box)
        return {name: arrays[name] for name in sweep.written}

    def unless_skipped(arrays: Arrays, given: tuple[Array, Array, Arrays]) -> tuple[Arrays, None]:
        wanted, ranges, own = given
        return lax.cond(wanted, lambda arrays: once(arrays, ranges, own), dict, arrays), None

    arrays, boxes = {name: values[name] for name in sweep.written}, jnp.asarray(boxes)
    stacked = {name: values[name] for name in sweep.stacked}
    if sweep.repeats == 1:
        return once(arrays, boxes[0], {name: each[0] for name, each in stacked.items()})
    wanted = jnp.arange(sweep.repeats) >= sweep.repeats - jnp.asarray(repeats)
    return lax.scan(unless_skipped, arrays, (wanted, boxes, stacked))[0]
