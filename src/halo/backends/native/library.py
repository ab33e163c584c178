"""Calls hand-written C from a JAX program."""

from __future__ import annotations

import ctypes
import functools
import hashlib
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

import jax
from jax import Array
from jax.typing import ArrayLike

from . import compiler


def c_source(package: str, *files: str) -> str:
    """The text of some C files of a package, one after another."""
    return "\n".join(resources.files(package).joinpath(file).read_text() for file in files)


def real_typedef(is_single: bool) -> str:
    """The line of C that makes `real` a float or a double."""
    return f"typedef {'float' if is_single else 'double'} real;\n"


def whole_source(source: str) -> str:
    """A file that can be compiled, from a text that uses EXPORT."""
    return c_source(__package__, "entry.c", "library.c") + source


def call_c(
    source: str,
    function: str,
    arguments: Sequence[ArrayLike],
    results: Sequence[Any],
    in_place: Mapping[int, int] | None = None,
) -> Sequence[Array]:
    """The results of a function that `source` defines with EXPORT, from library.c.

    `results` gives their shapes and dtypes, and `in_place` the result that takes over the buffer
    of an argument. The call has no derivative. Under vmap it runs once for each member.
    """
    shapes = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in results]
    call = jax.ffi.ffi_call(
        _target(source, function),
        shapes,
        vmap_method="sequential",
        input_output_aliases=dict(in_place or {}),
    )
    return call(*arguments)


@functools.cache
def _library(source: str) -> ctypes.CDLL:
    return compiler.load(whole_source(source))


@functools.cache
def _target(source: str, function: str) -> str:
    target = f"halo_{function}_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    handler = jax.ffi.pycapsule(getattr(_library(source), function))
    jax.ffi.register_ffi_target(target, handler, platform="cpu")
    return target
