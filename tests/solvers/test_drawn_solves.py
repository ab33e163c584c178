"""Drawn equations have the solution that SuperLU finds for the NumPy oracle's matrix."""

import random
from typing import NamedTuple

import jax
import numpy as np
import pytest
from support.numpy_model import NumpyModel
from support.random_geometry import SHAPES
from support.random_solves import LANDS, OPERATORS, SolveModel

import halo
from halo.model import program_of

# The errors allowed, as shares of the largest value. The drawn tolerances are 1e-12 and 1e-6.
ERRORS = {"float64": 1e-9, "float32": 2e-4}
QUICK = (7, 14, 28, 33)
LONG = (*range(24), 27, 35)  # in the last two, coupled fields share a free constant


class Draw(NamedTuple):
    seed: int
    operator: str
    axes: int
    shape: str
    land: str
    dtype: str
    method: str
    backend: str
    transport: str

    def model(self):
        return SolveModel(*self[:7])


def draw(seed):
    """The methods and the back ends come up in rotation, and everything else at random."""
    choice, method = random.Random(f"solve {seed}").choice, list(OPERATORS)[seed % 4]
    shapes, lands = (*SHAPES, "box", "box", "stretched", "fold"), (*LANDS, "none", "free_slip")
    if method == "transform":
        shapes, lands = ("box", "box", "stretched", "stretched", "sphere", "poles"), ["none"]
    return Draw(
        seed,
        operator=choice(OPERATORS[method]),
        axes=choice((1, 2, 2, 2, 3)),
        shape=choice(shapes),
        land=choice(lands),
        dtype=choice(("float64", "float64", "float32")),
        method=choice((method, method, "auto")),
        backend=("native", "xla", "native")[seed // 4 % 3],
        transport=choice(("serial", "shard_map")),
    )


def unknowns(drawn, **how):
    with jax.enable_x64(drawn.dtype == "float64"):
        simulation = halo.Simulation(halo.Model(**drawn.data), **how)
        state = simulation.initial_state()
        if not drawn.is_steady:
            state = simulation.advance(state, drawn.data["time"]["steps"])
        return {name: array for name, array in simulation.gather(state).items() if name != "c"}


def check(case, same_bits):
    drawn = case.model()
    print(case, drawn.blocks, drawn.data | {"inputs": list(drawn.data["inputs"])})
    found = unknowns(drawn, transport=case.transport, backend=case.backend, blocks=drawn.blocks)
    expected = NumpyModel(drawn.data).run()
    error = ERRORS[case.dtype] * max(abs(expected[name][-1]).max() for name in found)
    for name, values in found.items():
        assert values.dtype == case.dtype
        np.testing.assert_allclose(values, expected[name][-1], 0, error, False, name)
    if same_bits and case.backend == "native":
        whole = unknowns(drawn, transport="serial", backend="native", blocks=1)
        np.testing.assert_equal(found, whole)


@pytest.mark.parametrize("seed", QUICK)
def test_a_drawn_solve_agrees_with_scipy(seed):
    check(draw(seed), same_bits=False)


@pytest.mark.long
@pytest.mark.optimised
@pytest.mark.parametrize("seed", LONG)
def test_a_drawn_solve_agrees_with_scipy_and_has_the_same_bits_on_any_split(seed):
    check(draw(seed), same_bits=True)
    jax.clear_caches()  # or the compiled programs fill the memory


def reached(case):
    drawn = case.model()
    (system,) = program_of(halo.Model(**drawn.data)).solved["p"]
    is_uneven = any(drawn.grid[axis]["cells"] % count for axis, count in drawn.blocks.items())
    return system.method, case.backend, is_uneven


def test_the_quick_draws_reach_every_method():
    assert {reached(draw(seed))[0] for seed in QUICK} == set(OPERATORS)


@pytest.mark.long
def test_the_draws_reach_every_method_on_both_back_ends_and_an_uneven_split():
    wanted = {(method, backend, True) for method in OPERATORS for backend in ("native", "xla")}
    assert {reached(draw(seed)) for seed in LONG} >= wanted
