import jax
import pytest


@pytest.fixture(autouse=True)
def quick_compiling(request):
    """On a few cells, XLA's optimiser is most of the time. The random equations keep it."""
    jax.config.update("jax_disable_most_optimizations", "random" not in request.path.name)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
