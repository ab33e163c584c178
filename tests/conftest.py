"""Settings that every test shares."""

import compileall
import gc
import os
import shutil
import tempfile
from pathlib import Path

import jax
import pytest
from hypothesis import HealthCheck, settings
from jax._src import compiler
from support import ROOT
from support.jax_settings import configure_jax

from halo.testing.trial import quick_options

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
        # Under PYTHONDONTWRITEBYTECODE, each of a hundred subprocesses would compile halo anew.
        compileall.compile_dir(ROOT / "src", quiet=2)
    # Many tests compile the same few programs. The command keeps its own in this folder too.
    jax.config.update("jax_compilation_cache_dir", str(Path(os.environ["HALO_CACHE_DIR"], "xla")))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # A worker may read an entry that another is still writing, and then compiles it itself.
    config.addinivalue_line("filterwarnings", "ignore:Error (reading|writing) persistent compil")


def pytest_collection_finish():
    gc.freeze()  # the collector need not look at all that is imported again and again


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def quick_compiling(request, monkeypatch):
    """Switch XLA's optimiser off, since on a few cells it takes most of a test's time."""
    if request.node.get_closest_marker("optimised"):
        return
    options, options_for = quick_options(), compiler.get_compile_options

    def with_options(*arguments, env_options_overrides=None, **keywords):
        overrides = options | (env_options_overrides or {})
        return options_for(*arguments, env_options_overrides=overrides, **keywords)

    monkeypatch.setattr(compiler, "get_compile_options", with_options)
    # For subprocesses. XLA has read the variable already in this one.
    flags = [f"--{name}={str(value).lower()}" for name, value in options.items()]
    monkeypatch.setenv("XLA_FLAGS", " ".join([*os.environ.get("XLA_FLAGS", "").split(), *flags]))
