"""Runs a sweep one pass after another: on XLA always, and on `native` for second derivatives."""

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
from .points import run_at_points


def run_stepwise(
    run_kernel: RunKernel,
    sweep: Sweep,
    values: Mapping[str, Array],
    boxes: ArrayLike,
    repeats: ArrayLike,
) -> Arrays:
    def once(arrays: Arrays, ranges: Array, own: Arrays) -> tuple[Arrays, Arrays]:
        arrays = {name: values[name] for name in sweep.arguments} | own | arrays
        boxed = [(each, Box(ranges[n], sweep.clipped[n])) for n, each in enumerate(sweep.passes)]
        for _, group in itertools.groupby(boxed, lambda pair: type(pair[0])):
            passes = list(group)
            arrays = run_fills([(p, box) for p, box in passes if isinstance(p, Fill)], arrays)
            for one, box in passes:
                if isinstance(one, Kernel):
                    arrays |= run_kernel(one, arrays, box)
                elif not isinstance(one, Fill):
                    arrays |= run_at_points(one, arrays, box)
        return results(arrays)

    def results(arrays: Arrays) -> tuple[Arrays, Arrays]:
        """What a repeat hands to the next, and what it has written for itself."""
        own = {name: arrays[name] for name in sweep.written if name in sweep.stacked}
        return {name: arrays[name] for name in sweep.written if name not in own}, own

    def unless_skipped(arrays: Arrays, given: tuple[Array, Array, Arrays]) -> tuple[Arrays, Arrays]:
        wanted, ranges, own = given
        return lax.cond(
            wanted, lambda arrays: once(arrays, ranges, own), lambda a: results(a | own), arrays
        )

    (arrays, _), boxes = results(dict(values)), jnp.asarray(boxes)
    stacked = {name: values[name] for name in sweep.stacked}
    if sweep.repeats == 1:
        arrays, own = once(arrays, boxes[0], {name: each[0] for name, each in stacked.items()})
        return arrays | {name: each[None] for name, each in own.items()}
    wanted = jnp.arange(sweep.repeats) >= sweep.repeats - jnp.asarray(repeats)
    arrays, own = lax.scan(
        unless_skipped, arrays, (wanted, boxes, stacked), reverse=sweep.backwards
    )
    return arrays | own
