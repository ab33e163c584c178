"""Derivatives of solves, against differences, on a grid whose cells differ in volume."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.ranks import on_ranks
from support.small_models import line, model_of

import halo

GRID = {"y": {"cells": 7, "faces": "3 * s**2 + s"}, "x": line(9, periodic=True)}
RANDOM = np.random.default_rng(0)
POINT = {"f": RANDOM.normal(size=(7, 9)), "k": RANDOM.uniform(1, 2, (7, 9)), "a": 1.5, "wall": 0.3}
DIRECTION = {name: RANDOM.normal(size=np.shape(value)) for name, value in POINT.items()}
WEIGHTS = RANDOM.normal(size=(7, 9))
DIFFUSION = "div(x=avg(k, x) * diff(p, x), y=a * avg(k, y) * diff(p, y))"
EQUATIONS = {
    "tridiagonal": "diff(a * avg(k, y) * diff(p, y), y) + avg(diff(p, y), y) / 9 - p == f",
    "transform": "laplacian(p, x) + a * laplacian(p, y) == f * k",
    "multigrid": f"{DIFFUSION} == f",
    "krylov": f"{DIFFUSION} + avg(diff(p, x), x) == f",
}
WALLS = {
    "fixed": {"south": {"dirichlet": "wall"}, "north": {"robin": {"a": "a", "b": 1, "value": 1}}},
    "floating": {"south": {"neumann": "wall"}, "north": {"neumann": 0}},
}


def cost_by(method, walls, backend):
    plain = {"boundary": {"y": {"neumann": 0}}}
    solve = f"solve({EQUATIONS[method]}, method={method}, tolerance=1e-13)"
    model = model_of(
        GRID,
        {"p": {"boundary": WALLS[walls]}, "f": plain, "k": plain},
        parameters={"a": 1, "wall": 0},
        constraints=[{"p": solve}],
        time=None,
    )
    simulation = halo.Simulation(model, transport="serial", backend=backend)

    def cost(point):
        fields = {"f": point["f"], "k": point["k"]}
        state = simulation.initial_state(fields, {"a": point["a"], "wall": point["wall"]})
        return jnp.sum(WEIGHTS * jnp.sin(simulation.evaluate("p", state)))

    return cost


def along(sizes, names):
    return {
        name: POINT[name] + np.multiply.outer(sizes, DIRECTION[name] * (name in names))
        for name in POINT
    }


CASES = [
    pytest.param(method, walls, backend, marks=[] if is_quick else pytest.mark.long)
    for method in EQUATIONS
    for walls in WALLS
    for backend in ("native", "xla")
    for is_quick in [(method, walls, backend) == ("multigrid", "floating", "native")]
]


@pytest.mark.parametrize(("method", "walls", "backend"), CASES)
def test_the_gradient_is_that_of_the_equation(method, walls, backend):
    both = jax.jit(jax.vmap(jax.value_and_grad(cost_by(method, walls, backend))))
    for name in POINT:
        costs, gradients = both(along([0, 1e-6, -1e-6], [name]))
        slope = np.vdot(gradients[name][0], DIRECTION[name])
        assert abs(slope) > 1e-3
        assert slope == pytest.approx(float(costs[1] - costs[2]) / 2e-6, rel=1e-5)


@pytest.mark.long
@pytest.mark.parametrize("method", EQUATIONS)
def test_a_second_derivative_is_that_of_the_equation(method):
    gradient = jax.grad(cost_by(method, "floating", "native"))
    curvature = jax.jit(lambda point: jax.jvp(gradient, (point,), (DIRECTION,)))
    results = [
        curvature({k: v[n] for k, v in along([0, 1e-6, -1e-6], POINT).items()}) for n in range(3)
    ]
    for name in POINT:
        difference = (results[1][0][name] - results[2][0][name]) / 2e-6
        np.testing.assert_allclose(
            results[0][1][name], difference, atol=1e-5 * abs(difference).max()
        )


def test_a_gradient_passes_through_implicit_steps_in_a_repeat():
    """Each turn of backward Euler divides a sine by 1 + 4 k sin(pi/8)**2."""
    step = {"c": "solve(c - k * laplacian(c) == old(c))"}
    model = model_of(
        {"x": line(8, periodic=True)},
        {"c": {"initial": "sin(pi * x/4)"}},
        parameters={"k": 1},
        updates=[{"repeat": 2, "updates": [step]}],
    )
    simulation = halo.Simulation(model, transport="shard_map", blocks=3, backend="xla")

    def variance(k):
        state = simulation.advance(simulation.initial_state(), 5, {"k": k})
        return simulation.evaluate("mean(c**2)", state)

    rate = 4 * np.sin(np.pi / 8) ** 2
    assert jax.grad(variance)(0.2) == pytest.approx(-10 * rate / (1 + 0.2 * rate) ** 21)


def _slope_with_a_changing_matrix():
    model = model_of(
        {"x": line(8, periodic=True)},
        {"p": {"initial": "sin(pi * x/4)"}},
        parameters={"k": 1},
        updates=[{"p": "solve(-k * (1 + t) * laplacian(p) == old(p), method=multigrid)"}],
    )
    simulation = halo.Simulation(model, transport="mpi4jax", blocks=2)

    def variance(k):
        state = simulation.advance(simulation.initial_state(), 2, {"k": k})
        return simulation.evaluate("mean(p**2)", state)

    return float(jax.grad(variance)(1.0))


@pytest.mark.long
def test_a_gradient_on_mpi_ranks_passes_through_a_matrix_that_changes():
    """The two steps divide a sine by k r and by 2 k r."""
    rate = 4 * np.sin(np.pi / 8) ** 2
    slopes = on_ranks(2, _slope_with_a_changing_matrix, timeout=200)
    assert slopes == pytest.approx([-2 / (2 * rate**2) ** 2] * 2, rel=1e-6)
