"""How JAX is set up, in the test process and in the ranks that it starts."""

import jax


def configure_jax(devices):
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_num_cpu_devices", devices)
