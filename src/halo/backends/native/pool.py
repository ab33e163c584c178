"""The threads that help with sweeps. pool.c has them, and the whole process shares them."""

from __future__ import annotations

import ctypes
import functools

from . import compiler
from .library import c_source
from .toolchain import CompilerError


def allow_threads(count: int) -> None:
    """Let this process's sweeps keep so many threads busy in all, counting those that call."""
    if library := _library():
        library.halo_allow_threads(count)


@functools.cache
def _library() -> ctypes.CDLL | None:
    try:
        library = compiler.load(c_source(__package__, "pool.h", "pool.c"))
    except CompilerError:  # a system without POSIX threads runs each sweep on one
        return None
    return ctypes.CDLL(library._name, ctypes.RTLD_GLOBAL)  # so that the sweeps find it
