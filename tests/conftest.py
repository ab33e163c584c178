"""Settings that every test shares."""

import os
import shutil
import tempfile

import jax
import pytest
from hypothesis import HealthCheck, settings
from support.jax_settings import configure_jax

configure_jax(devices=8)
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

MARKERS = [
    "optimised: keeps XLA's optimiser on, for tests that take many steps or check how XLA rounds",
    "long: left out unless `-m` selects it, as `make test-long` does",
]


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    config.option.markexpr = config.option.markexpr or "not long"
    os.environ["MPIR_CVAR_ENABLE_HEAVY_YIELD"] = "1"  # there are more ranks than cores
    # Workers and subprocesses inherit it: they share compiled kernels, but not the user's.
    if not hasattr(config, "workerinput"):
        os.environ["HALO_CACHE_DIR"] = cache = tempfile.mkdtemp(prefix="halo-tests-")
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def quick_compiling(request, monkeypatch):
    """Switch XLA's optimiser off, since on a few cells it takes most of a test's time."""
    quick = request.node.get_closest_marker("optimised") is None
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", str(quick))
    jax.config.update("jax_disable_most_optimizations", quick)
