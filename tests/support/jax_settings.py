"""How JAX is set up, in the test process and in the ranks that it starts."""

import gc
import os

import jax


def configure_jax(devices):
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_num_cpu_devices", devices)
    gc.set_threshold(50_000)  # tracing makes so many objects that collecting takes a tenth of it


def quick_flags():
    """XLA_FLAGS for a process that is to compile quickly."""
    from halo.testing.trial import quick_options

    flags = (f"--{name}={str(value).lower()}" for name, value in quick_options().items())
    return " ".join([os.environ.get("XLA_FLAGS", ""), *flags]).strip()
