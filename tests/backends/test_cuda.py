"""What can be tested of GPUs without one."""

import os
import runpy
import subprocess
import sys

import jax
import pytest
from support import EXAMPLES, ROOT

import halo

MODEL_FILES = sorted(path.stem for path in EXAMPLES.glob("*.yaml"))
FEWER_LEVELS = {"cylinder": {"grid.x.cells": 44, "grid.y.cells": 11}}  # of multigrid, to trace


def for_cuda(function, make_argument):
    """The lowered program. Exporting refuses a callback, and a call into a library of the host."""
    shapes = jax.eval_shape(make_argument)
    return jax.export.export(jax.jit(function), platforms=["cuda"])(shapes).mlir_module()


def time_loop(simulation, **given):
    def steps(state):
        state, series = simulation.record(state, 20)
        return state.fields, series

    return for_cuda(steps, lambda: simulation.initial_state(**given))


def on_one_block(model, backend="xla", **options):
    return halo.Simulation(model, transport="serial", backend=backend, **options)


def example(name, backend="xla"):
    return on_one_block(halo.load(EXAMPLES / f"{name}.yaml", FEWER_LEVELS.get(name, {})), backend)


@pytest.mark.parametrize("name", MODEL_FILES)
def test_an_example_lowers_for_cuda(name):
    assert "stablehlo.while" in time_loop(example(name))


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[] if n == "acoustic" else pytest.mark.long) for n in MODEL_FILES],
)
def test_an_example_lowers_with_its_steps_in_batches(name, monkeypatch):
    """That is the loop which a GPU runs. It traces the step several times."""
    simulation = example(name)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert time_loop(simulation).count("stablehlo.while") > 1


def test_the_gradient_of_the_inversion_lowers_for_cuda():
    script = runpy.run_path(EXAMPLES / "inversion.py")
    simulation = on_one_block(script["wave_model"](cells=16))
    traces = script["survey"](simulation, shots=2)
    wavelet = script["ricker"](simulation.model.time, width=25, delay=30)
    gradient = jax.grad(lambda velocity: (traces(velocity, wavelet) ** 2).sum())
    assert "stablehlo.while" in for_cuda(gradient, lambda: jax.numpy.ones((16, 16), "float32"))


def test_the_learned_closure_lowers_for_cuda():
    script = runpy.run_path(EXAMPLES / "closure.py")
    model, external = script["burgers"](32, closed=True), {"closure": script["network"]}
    weights = {"closure": script["untrained"]()}
    assert "stablehlo.while" in time_loop(on_one_block(model, external=external), weights=weights)


def test_native_kernels_do_not_lower_for_cuda():
    simulation = example("square_wave", backend="native")
    with pytest.raises((ValueError, NotImplementedError), match=r"custom calls|cuda"):
        time_loop(simulation)


def gpu_benchmark(*arguments):
    command = [sys.executable, ROOT / "benchmarks/gpu.py", *arguments]
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    return subprocess.check_output(command, env=environment, text=True, timeout=300)


def test_the_gpu_benchmark_says_when_there_is_no_gpu():
    assert "no GPU" in gpu_benchmark()


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="contenders are bound to cores")
def test_the_gpu_benchmark_can_run_on_the_cpu():
    table = gpu_benchmark("small", "--platform=cpu", "--steps=4", "--turns=1")
    assert "| jet, 180x360 | agree |" in table
