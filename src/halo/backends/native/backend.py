"""The back end that compiles a sweep to one C function."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from ...kernel.sweep import Sweep
from ..backend import Backend, Costs, Unavailable
from .toolchain import CompilerError, current_compiler

if TYPE_CHECKING:
    from jax import Array
    from jax.typing import ArrayLike

_TOO_FEW_POINTS_FOR_THREADS = 4096


class Native(Backend):
    name = "native"
    platforms = ("cpu",)
    costs = Costs(operation=0.01, byte_from_memory=0.05, call=3e4, cache_bytes=4e6)
    threads = 1
    """How many threads the sweeps of this process may keep busy, in all its blocks together."""

    def run_sweep(
        self, sweep: Sweep, values: Mapping[str, Array], boxes: ArrayLike, repeats: ArrayLike
    ) -> dict[str, Array]:
        from . import call, pool

        if math.prod(sweep.shape) > _TOO_FEW_POINTS_FOR_THREADS:
            pool.allow_threads(self.threads)
        return call.run_sweep(sweep, values, boxes, repeats)

    def blank_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """A single zero will do. XLA would keep an array of them, and copy it for each call."""
        return ()

    def check_installed(self) -> None:
        with _needing_a_compiler():
            current_compiler()

    def check_working(self) -> None:
        from . import call

        with _needing_a_compiler():
            call.check_compiler()


@contextlib.contextmanager
def _needing_a_compiler() -> Iterator[None]:
    try:
        yield
    except CompilerError as error:
        remedy = "Install gcc or clang, point CC at one, or use the xla back end."
        raise Unavailable(str(error), remedy) from None
