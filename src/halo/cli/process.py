"""The process-wide settings that the command makes. A library must leave them to its user."""

from __future__ import annotations

import contextlib
import ctypes
import os
import warnings
from pathlib import Path

import jax
import platformdirs

from ..parallel.launcher import launcher_rank

_M_MMAP_THRESHOLD = -3


def set_up_process(dtype: str) -> None:
    # Left to itself, glibc keeps a freed block for each thread that has ever made one.
    with contextlib.suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**20)
    if dtype == "float64":
        jax.config.update("jax_enable_x64", True)
    # The ranks of an MPI job would all write one entry, and JAX does not write them atomically.
    if launcher_rank() is None and not jax.config.values["jax_compilation_cache_dir"]:
        cache = os.environ.get("HALO_CACHE_DIR") or platformdirs.user_cache_dir("halo")
        jax.config.update("jax_compilation_cache_dir", str(Path(cache, "xla").absolute()))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        # A cache that is damaged or read-only only costs the compilation.
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
