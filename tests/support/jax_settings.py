"""How JAX is set up, in the test process and in the ranks that it starts."""

import gc

import jax


def configure_jax(devices):
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_num_cpu_devices", devices)
    gc.set_threshold(50_000)  # tracing makes so many objects that collecting takes a tenth of it
