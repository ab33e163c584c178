"""Generated C stays within its buffers. Run as a script, it runs the cases that it is given."""

import os
import platform
import re
import shlex
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import scipy.sparse
from support import sanitizing_cc
from support.jax_settings import configure_jax
from support.random_model import STAGES, RandomModel

import halo


def waves(cells, periodic="", dtype="float32", steps_per_exchange=1, blocks=1):
    """A staggered pair of fields, with wide stencils, a source and each kind of wall."""
    grid = {a: halo.Axis(n, (0, n), periodic=a in periodic) for a, n in cells.items()}
    walled = [axis for axis in cells if axis not in periodic]
    h_walls = {"low": halo.Neumann("sin(t)"), "high": halo.Robin(1, 2, "x")}
    model = halo.Model(
        halo.Grid(**grid),
        dtype=dtype,
        parameters={"k": 0.1},
        fields={
            "h": halo.Field(initial="sin(x)", boundary=dict.fromkeys(walled, h_walls)),
            "u": halo.Field(at="u", boundary=dict.fromkeys(walled, halo.Dirichlet("t"))),
        },
        points={"source": dict.fromkeys(cells, 0.2)},
        tendencies={
            "h": "k * laplacian(h, order=4) - diff(u, x) + inject(source)",
            "u": "-cos(x) * diff(h**2, x, order=4)",
        },
        time=halo.Time(dt=0.1, steps=5, scheme="ab2"),
        run=halo.Run(steps_per_exchange=steps_per_exchange),
    )
    return halo.Simulation(model, transport="serial", backend="native", blocks=blocks)


def advanced(simulation):
    return simulation.gather(simulation.advance(simulation.initial_state(), 5))


def gradient(simulation):
    def energy(k):
        state = simulation.advance(simulation.initial_state(parameters={"k": k}), 2)
        return simulation.evaluate("sum(h**2)", state)

    return jax.jit(jax.grad(energy))(0.1)


def sparse_products():
    matrix = scipy.sparse.random_array((53, 37), density=0.2, rng=0).tolil()
    matrix[5] = 1  # a long row
    operator = halo.SparseOperator(matrix.tocsr(), transport="serial", blocks=2, backend="native")
    x = operator.scatter(np.ones(37))

    def size(entries, x):
        y = operator.with_entries(entries) @ x
        return operator.dot(y, y)

    return jax.jit(jax.value_and_grad(size, (0, 1)))(matrix.tocsr().tocoo().data, x)


def solves():
    """One by each method, with free constants, on blocks of unequal size."""
    walls = {"y": halo.Neumann(0)}
    equations = {
        "a": "solve(a - laplacian(a, y) == f, method=tridiagonal)",
        "b": "solve(laplacian(b) == f - mean(f), method=transform)",
        "c": "solve(laplacian(c) == laplacian(wet), method=multigrid)",
        "d": "solve(d - laplacian(d) + avg(diff(d, x), x) == f, method=krylov)",
        "whole": "solve(whole - laplacian(whole, x) == f, method=tridiagonal)",
    }
    fields = {name: halo.Field(boundary=walls) for name in ("a", "b", "d", "whole")}
    coastal = {"mask": "abs(x - 20) + abs(y - 9) > 5", "coast": "free_slip"}
    model = halo.Model(
        halo.Grid(y=halo.Axis(35, (0, 35)), x=halo.Axis(45, (0, 45), periodic=True)),
        fields=fields
        | {"c": halo.Field(**coastal), "wet": halo.Field(initial="noise(1)", **coastal)}
        | {"f": halo.Field(initial="noise(2)")},
        constraints=[{name: text} for name, text in equations.items()],
        time=halo.Time(dt=1, steps=0),
    )
    simulation = halo.Simulation(model, transport="serial", backend="native", blocks={"y": 2})
    return simulation.gather(simulation.initial_state())


def random_models():
    for seed in range(12):
        scheme = list(STAGES)[seed % len(STAGES)]
        drawn = RandomModel(seed, scheme, axes=1 + seed // 4, deep=seed % 4 < 2)
        model = halo.Model(**drawn.data)
        blocks = drawn.blocks if seed % 3 else 1
        yield advanced(halo.Simulation(model, transport="serial", backend="native", blocks=blocks))


def floats_and_means():
    """Points in every corner and on every wall, which move and are averaged over."""
    grid = {"z": {"faces": [0, 1, 2.5]}, "y": halo.Axis(3, (0, 3)), "x": halo.Axis(5, (0, 5), True)}
    corners = {"z": [0, 2.5] * 4, "y": [0, 0, 3, 3] * 2, "x": [0] * 4 + [4.999] * 4}
    model = halo.Model(
        grid=grid,
        fields={at: halo.Field(at=at, initial="x - y") for at in "uvw"},
        points={"floats": corners | {"velocity": {"x": "u", "y": "v", "z": "w"}}},
        time=halo.Time(dt=0.3, steps=3),
        output=halo.Output(mean=["u"]),
    )
    simulation = halo.Simulation(model, transport="serial", backend="native", blocks={"x": 2})
    return simulation.run(in_memory=True, progress=False).u_mean[-1].values


CASES = {
    "one axis": lambda: advanced(waves({"x": 19})),
    "two axes, deep halos": lambda: advanced(
        waves({"y": 15, "x": 35}, "x", "float64", steps_per_exchange=2, blocks={"y": 2, "x": 2})
    ),
    "three axes": lambda: advanced(waves({"z": 3, "y": 4, "x": 17}, "y", steps_per_exchange=3)),
    "gradient": lambda: gradient(waves({"y": 3, "x": 5}, "y")),
    "sparse": sparse_products,
    "solves": solves,
    "floats and means": floats_and_means,
    "random models": lambda: list(random_models()),
}
QUICK = [name for name in CASES if name not in ("solves", "floats and means", "random models")]


def sanitized(cases, *flags):
    def library(name):
        path = subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        assert Path(path).is_absolute(), f"gcc has no {name}"
        return path

    settings = {
        "CC": shlex.join([sys.executable, "-S", sanitizing_cc.__file__, "gcc", *flags]),
        # The sanitizer must find C++'s library at the start, or XLA's first exception is fatal.
        "LD_PRELOAD": f"{library('libasan.so')} {library('libstdc++.so')}",
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:redzone=128:quarantine_size_mb=16",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    command = [sys.executable, __file__, *cases]
    return subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=900, check=False
    )


def assert_clean(cases, *flags):
    result = sanitized(cases, *flags)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.splitlines() == cases


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs LD_PRELOAD and gcc")


@pytest.mark.long
def test_kernels_stay_within_their_buffers():
    assert_clean(QUICK)


@pytest.mark.long
def test_the_solvers_floats_and_means_stay_within_their_buffers():
    assert_clean(["solves", "floats and means"])


@pytest.mark.long
def test_the_kernels_of_random_models_stay_within_their_buffers():
    assert_clean(["random models"])


@pytest.mark.long
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the flag is for x86")
def test_so_do_kernels_without_masked_stores_which_the_sanitizer_cannot_see():
    assert_clean(QUICK, "-mno-avx512f")


def test_a_planted_overrun_is_caught_in_the_kernel():
    result = sanitized(["one axis"], "-DPLANT_OVERRUN")
    assert result.returncode != 0
    assert re.search(r"ERROR: AddressSanitizer.*(READ|WRITE) of size", result.stderr, re.DOTALL)
    # The first frame is generated code, and not the sanitizer's own memcpy.
    assert re.search(rf"#0 .*{re.escape(os.environ['HALO_CACHE_DIR'])}", result.stderr)


if __name__ == "__main__":
    del os.environ["LD_PRELOAD"]  # the compiler is not under test
    configure_jax(devices=1)
    for name in sys.argv[1:]:
        assert all(np.isfinite(each).all() for each in jax.tree.leaves(CASES[name]()))
        print(name, flush=True)
