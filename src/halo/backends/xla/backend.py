"""The back end that runs a sweep as jax.numpy, one pass after another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ...kernel.reach import read_reaches
from ...kernel.sweep import Kernel, Pass, Sweep
from ..backend import Backend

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

    def trimmable(self, passes: Sequence[Pass]) -> dict[str, Kernel]:
        """The arrays that are only ever touched within one region."""
        found: dict[str, Kernel] = {}
        refused: set[str] = set()
        for each in passes:
            reaches = read_reaches(each.roots, len(each.shape))
            refused |= {name for name, reach in reaches.items() if not reach.is_pointwise}
            for name in (*reaches, *each.written):
                if not isinstance(each, Kernel) or each.size[0] == 1:
                    refused.add(name)
                    continue
                first = found.setdefault(name, each)
                if (first.start, first.size) != (each.start, each.size):
                    refused.add(name)
        return {name: kernel for name, kernel in found.items() if name not in refused}
