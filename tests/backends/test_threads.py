"""Threads share a block's sweeps and a process's cores, and never change a bit of the result."""

import os
import platform
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest
from support import EXAMPLES
from support.random_model import STAGES, RandomModel

import halo
from halo.backends.native import backend, caches, call, generate, pool, wavefront
from halo.backends.native.library import c_source
from halo.backends.native.toolchain import current_compiler
from halo.parallel import resources
from halo.schedule import threads_or_blocks
from halo.schedule.split import split_in_process

MODELS = {
    "jet": (EXAMPLES / "shallow_water.yaml").read_text().replace("360,", "45,"),
    "tiles, points and values that fade into denormals": """
        grid:
          z: {cells: 90, extent: [0, 90]}
          y: {cells: 43, extent: [0, 43]}
          x: {cells: 11, extent: [0, 11], periodic: true}
        fields:
          p: {initial: noise(1) * exp(-z), boundary: {z: {dirichlet: 0}, y: {neumann: 0}}}
          old: {initial: p}
        points: {source: {z: 20.2, y: 21.4, x: 3}}
        updates:
          - p: 2*p - old + laplacian(p, order=4) / 9 + inject(source, sin(t)) * cos(y + t)
            old: p
        time: {dt: 1, steps: 1}
        """,
}
STEPS = 37


@pytest.fixture(autouse=True)
def small_sweeps_take_threads(monkeypatch):
    monkeypatch.setattr(backend, "_TOO_FEW_POINTS_FOR_THREADS", 0)
    monkeypatch.setattr(generate, "_VECTORS_FOR_A_THREAD", 1)
    monkeypatch.setattr(wavefront, "host_caches", lambda: caches.Caches(2**13, 2**17))
    call._compile.cache_clear()
    yield
    call._compile.cache_clear()
    pool.allow_threads(1)


def assert_same_on_any_threads(simulation, steps=STEPS, expected=None):
    advance, start = jax.jit(simulation.advance), simulation.initial_state()
    advance(start, steps)
    for threads in (1, *(2, 3, 5) * 4):
        pool.allow_threads(threads)
        fields = simulation.gather(advance(start, steps))
        expected = expected or fields
        assert all(np.isfinite(each).all() for each in fields.values())
        np.testing.assert_equal(fields, expected)


@pytest.mark.parametrize("name", MODELS)
def test_the_bits_are_the_same_on_any_number_of_threads(name):
    Path("model.yaml").write_text(MODELS[name])
    model = halo.load("model.yaml", {"run.steps_per_exchange": 16})
    assert_same_on_any_threads(halo.Simulation(model, transport="serial", backend="native"))


def test_series_and_gradients_have_the_same_bits_on_any_number_of_threads():
    line = {"y": np.linspace(150, 0, 70), "x": np.linspace(0, 67, 70)}
    model = halo.Model(
        halo.Grid(y=halo.Axis(150, (0, 150), periodic=True), x=halo.Axis(67, (0, 67))),
        fields={"c": halo.Field(initial="noise(1)", boundary={"x": halo.Neumann(0)}), "k": {}},
        points={"line": line},
        tendencies={"c": "k * laplacian(c) + inject(line, sin(t))"},
        time=halo.Time(dt=0.1, steps=STEPS, scheme="euler"),
        output=halo.Output(series={"level": "sample(c, line)"}),
        run=halo.Run(steps_per_exchange=8),
    )
    simulation = halo.Simulation(model, transport="serial", backend="native")

    def misfit(k):
        level = simulation.record(simulation.initial_state({"k": k}), STEPS)[1]["level"]
        return (level**2).sum(), level

    gradient, k = jax.jit(jax.grad(misfit, has_aux=True)), np.ones((150, 67), np.float32)
    gradient(k)
    pool.allow_threads(1)
    expected = jax.device_get(gradient(k))
    assert all(np.ptp(each) > 0.1 for each in expected)
    for threads in (2, 3, 5) * 4:
        pool.allow_threads(threads)
        np.testing.assert_equal(jax.device_get(gradient(k)), expected)


def test_threads_take_the_members_of_a_batch():
    Path("model.yaml").write_text(MODELS["jet"])
    model = halo.load("model.yaml", {"run.steps_per_exchange": 2, "grid.y.cells": 70})
    assert_same_on_any_threads(
        halo.Simulation(model, transport="serial", backend="native", blocks={"y": 5})
    )


@pytest.mark.long
@pytest.mark.parametrize("seed", range(int(os.environ.get("HALO_RANDOM_MODELS", 12))))
def test_random_models_on_threads_have_the_bits_of_single_steps(seed):
    class Tall(RandomModel):
        def axes(self):
            axes = super().axes()
            first = axes[self.names[0]]
            low, high = first["extent"]
            first |= {"cells": 8 * first["cells"], "extent": [low, low + 8 * (high - low)]}
            return axes

    data = Tall(seed, list(STAGES)[seed % len(STAGES)], axes=2 + seed % 3 % 2, deep=True).data
    plain, deep = (
        halo.Simulation(
            halo.Model(**data | {"run": {"steps_per_exchange": steps}}),
            transport="serial",
            backend="native",
        )
        for steps in (1, 4)
    )
    assert_same_on_any_threads(deep, 6, plain.gather(plain.advance(plain.initial_state(), 6)))


def test_the_pool_shares_its_cores_takes_no_signals_and_survives_a_fork():
    source = c_source("halo.backends.native", "pool.h", "pool.c")
    Path("trial.c").write_text(source + Path(__file__).with_name("pool_trial.c").read_text())
    subprocess.run([*current_compiler().command, "-pthread", "trial.c", "-o", "trial"], check=True)
    said = subprocess.check_output(["./trial"], text=True, timeout=60)
    assert said.splitlines() == [
        "alone: 4 threads, of which 1 take signals",
        "asking for two: 2 threads, of which 1 take signals",
        "after sleeping: 4 threads, of which 1 take signals",
        "in a child: 4 threads, of which 1 take signals",
        "beside another call: 2 threads, of which 1 take signals",
    ]


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ([], 8),
        ([("here", 0xFF)], 4),
        ([("here", 0xFF00), ("there", 0xFF)], 8),
        ([("here", 0x01)] * 9, 1),
    ],
)
def test_processes_share_the_cores_that_they_have_in_common(others, expected, monkeypatch):
    monkeypatch.delenv("HALO_THREADS", raising=False)
    monkeypatch.setattr(platform, "node", lambda: "here")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(resources, "_PROCESS", Path("absent"))
    assert resources.fair_threads(lambda own: [own, *others]) == expected
    monkeypatch.setenv("HALO_THREADS", "3")
    assert resources.fair_threads(lambda own: [own, *others]) == 3


@pytest.mark.parametrize(
    ("cores", "settings", "backend", "threads", "blocks"),
    [
        (2, {}, None, "auto", 1),
        (8, {}, "native", "auto", 2),
        (8, {}, None, "2", 4),
        (2, {}, None, "1", 2),
        (2, {}, "xla", "auto", 2),
        (2, {"run.blocks": 2}, None, "auto", 2),
        (2, {"run.steps_per_exchange": 1}, None, "auto", 2),
        (2, {"output.every": 1}, None, "auto", 2),
        (2, {"output.series": {"mass": "sum(h)"}}, None, "auto", 2),
        (2, {"grid.y.cells": 20, "grid.x.cells": 20_000}, None, "auto", 2),
    ],
)
def test_auto_leaves_to_threads_the_cores_that_they_can_use(
    cores, settings, backend, threads, blocks, monkeypatch
):
    monkeypatch.setenv("HALO_THREADS", threads)
    monkeypatch.setattr(threads_or_blocks, "may_have_accelerators", lambda: False)
    large = {"grid.y.cells": 1000, "grid.x.cells": 1000}
    model = halo.load(EXAMPLES / "shallow_water.yaml", large | settings)
    assert split_in_process(model, None, lambda: range(1, cores + 1), backend).size == blocks


@pytest.mark.parametrize("text", ["0", "-2", "two", "1.5"])
def test_a_bad_number_of_threads_is_refused(text, monkeypatch):
    monkeypatch.setenv("HALO_THREADS", text)
    with pytest.raises(halo.InputError, match=f"HALO_THREADS is '{text}'"):
        halo.Simulation(halo.load(EXAMPLES / "heat.yaml"), transport="serial")


def test_the_caches_are_read_as_linux_describes_them(monkeypatch):
    monkeypatch.setattr(caches, "_CPU", Path("cpu"))
    usual = caches.host_caches.__wrapped__()
    described = [("1", "48K", "101"), ("2", "2048K", "101"), ("3", "32768K", "ff,000000ff")]
    for index, texts in enumerate([*described, ("2", "", "")]):
        Path(f"cpu/cache/index{index}").mkdir(parents=True)
        for name, text in zip(("level", "size", "shared_cpu_map"), texts, strict=True):
            Path(f"cpu/cache/index{index}/{name}").write_text(f"{text}\n")
    assert caches.host_caches.__wrapped__() == (2 * 2**20, 6 * 2**20) != usual
