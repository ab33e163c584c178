"""Picks a back end by name."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
from jax import Array
from jax.typing import ArrayLike

from ..errors import InputError, suggest
from ..kernel.graph import Kernel
from ..kernel.sweep import Sweep, sweep_of
from .derivatives import differentiable
from .native import call as native
from .native.compiler import CompilerError
from .stepwise import run_stepwise
from .xla.kernels import run_kernel


class Backend(NamedTuple):
    name: str
    sweep: Callable[[Sweep, Mapping[str, Array], ArrayLike, ArrayLike], dict[str, Array]]
    """(sweep, values, boxes, repeats) -> the arrays that it writes"""

    def run(self, kernel: Kernel, values: Mapping[str, Array]) -> dict[str, Array]:
        """The kernel's outputs. `values` holds what it reads, and the arrays that it replaces."""
        sweep = sweep_of(kernel)
        return self.sweep(sweep, values, sweep.whole_boxes, 1)


XLA = Backend("xla", functools.partial(run_stepwise, differentiable(run_kernel)))
NATIVE = Backend("native", native.run_sweep)


def choose_backend(name: str, quiet: bool = False) -> Backend:
    if name not in (choices := ("auto", "native", "xla")):
        raise InputError(f"unknown back end '{name}'", suggest(name, choices))
    if name == "xla":
        return XLA
    if (platform := jax.default_backend()) != "cpu":
        if name == "auto":
            return XLA
        raise InputError(
            f"the native back end runs on CPUs, and JAX is using the {platform}",
            "Use the xla back end, or set JAX_PLATFORMS=cpu.",
        )
    try:
        native.check_compiler()
    except CompilerError as error:
        if name == "native":
            raise InputError(
                f"the native back end is not available: {error}",
                "Install gcc or clang, point CC at one, or use the xla back end.",
            ) from None
        if not quiet:
            logging.getLogger("halo").warning("halo: using xla, which is slower: %s", error)
        return XLA
    return NATIVE
