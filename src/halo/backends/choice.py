"""Picks a back end by name."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
from jax import Array

from ..errors import InputError, suggest
from ..kernel.graph import Kernel
from . import xla
from .native import call as native
from .native.compiler import CompilerError


class Backend(NamedTuple):
    name: str
    run: Callable[[Kernel, Mapping[str, Array]], dict[str, Array]]


XLA = Backend("xla", xla.run)
NATIVE = Backend("native", native.run)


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
