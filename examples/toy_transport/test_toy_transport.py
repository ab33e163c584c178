"""After `pip install .`, run `pytest` in this folder."""

import jax

import halo.testing

jax.config.update("jax_num_cpu_devices", 4)


def test_the_toy_transport_conforms():
    halo.testing.check_transport("toy", examples=3)
