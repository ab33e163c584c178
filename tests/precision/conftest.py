import jax
import pytest


@pytest.fixture(autouse=True)
def without_64_bit_types():
    """As JAX is for a user of float32. The rest of the tests switch those types on."""
    jax.config.update("jax_enable_x64", False)
    yield
    jax.config.update("jax_enable_x64", True)
