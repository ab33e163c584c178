"""The back end that runs a sweep as jax.numpy, one pass after another."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ...kernel.sweep import Pass, Sweep
from ..backend import Backend, Trim

if TYPE_CHECKING:
    from jax import Array
    from jax.typing import ArrayLike


class Xla(Backend):
    name = "xla"

    def run_sweep(
        self, sweep: Sweep, values: Mapping[str, Array], boxes: ArrayLike, repeats: ArrayLike
    ) -> dict[str, Array]:
        from ..passes.derivatives import differentiable
        from ..passes.stepwise import run_stepwise
        from .kernels import run_kernel

        return run_stepwise(differentiable(run_kernel), sweep, values, boxes, repeats)

    def trims(self, passes: Sequence[Pass]) -> dict[str, Trim]:
        from ..passes.trimming import trimmable, trimmed, untrimmed

        return {
            name: Trim(functools.partial(trimmed, kernel), functools.partial(untrimmed, kernel))
            for name, kernel in trimmable(passes).items()
        }
