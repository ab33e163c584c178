"""Settings that every test shares."""

import os
import shutil
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from support.jax_settings import configure_jax

configure_jax(devices=8)
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_configure(config):
    # Workers and subprocesses inherit it: they share compiled kernels, but not the user's.
    if not hasattr(config, "workerinput"):
        os.environ["HALO_CACHE_DIR"] = cache = tempfile.mkdtemp(prefix="halo-tests-")
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
