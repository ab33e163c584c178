"""Gradients through a `vmap` that batches only some of what a kernel reads and writes."""

import jax
import numpy as np
import pytest
from support.small_models import line, model_of

import halo


@pytest.mark.parametrize("backend", ["native", "xla"])
def test_an_ensemble_over_one_parameter_has_a_gradient_by_another(backend):
    model = model_of(
        {"x": line(6, periodic=True)},
        {"p": {"initial": "x"}, "q": {"initial": "x"}},
        parameters={"a": 1, "b": 1},
        constraints=[{"p": "a * p", "q": "b * q"}, {"p": "shift(p, x, 1)"}],
    )
    simulation = halo.Simulation(model, transport="serial", backend=backend)

    def size(a, b):
        state = simulation.initial_state(parameters={"a": a, "b": b})
        return simulation.evaluate("sum(p * p)", state)

    members = jax.jit(jax.vmap(size, (None, 0)))
    slope = jax.grad(lambda a: members(a, np.array([1.0, 2])).sum())(3.0)
    assert slope == 2 * 2 * 3 * (np.arange(0.5, 6) ** 2).sum()


def test_serial_blocks_that_share_a_solve_s_coefficients_have_the_gradient_of_one_block():
    model = model_of(
        {"z": line(4), "x": line(6)},
        {"p": {"boundary": {"x": {"neumann": "-a * p"}}}},
        parameters={"a": 1},
        constraints=[{"p": "solve(p - laplacian(p, x) == x)"}],
    )

    def slope(blocks):
        simulation = halo.Simulation(model, transport="serial", blocks=blocks, backend="xla")

        def size(a):
            return simulation.evaluate("sum(p * p)", simulation.initial_state(parameters={"a": a}))

        return float(jax.jit(jax.grad(size))(0.3))

    assert slope({"z": 2}) == pytest.approx(slope(1), rel=1e-12)
