"""Derivatives whose values are known, and the memory that reverse mode takes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import EXAMPLES
from support.small_models import line, simulate

import halo


@pytest.mark.parametrize(
    ("text", "h", "expected"),
    [
        ("sum(k * h)", [1, 2, 3, 4], 10),
        ("sum(k / h)", [1, 2, 4], 1.75),
        ("sum(where(h > 0, k / h, 0))", [1, 2, 0], 1.5),
    ],
)
def test_a_shared_parameter_has_the_whole_derivative(text, h, expected):
    simulation = simulate({"x": line(len(h))}, {"h": {}}, blocks=2, parameters={"k": 1})
    state = simulation.initial_state({"h": np.array(h)})
    assert jax.jit(jax.grad(lambda k: simulation.evaluate(text, state, {"k": k})))(3.0) == expected


def test_masked_cells_slack_and_gaps_in_data_leave_a_gradient_finite():
    simulation = simulate(
        {"x": line(5)},
        {"c": {"initial": "k * sqrt(5 - x)", "mask": "depth > 0"}},
        blocks=2,
        parameters={"k": 1},
        inputs={"depth": np.array([np.nan, 0, 1, 2, 4])},
        updates=[{"c": "k * c / depth"}],
    )

    def total(k):
        state = simulation.advance(simulation.initial_state(parameters={"k": k}), 2)
        return jnp.sum(simulation.evaluate("c", state))

    expected = 3 * 2**2 * (2.5**0.5 + 1.5**0.5 / 4 + 0.5**0.5 / 16)
    assert jax.jit(jax.grad(total))(2.0) == pytest.approx(expected)


def test_second_derivatives_pass_through_any_number_of_steps():
    simulation = simulate(
        {"x": line(1)}, {"c": {"initial": 1}}, parameters={"k": 1}, updates=[{"c": "k * c"}]
    )
    state = simulation.initial_state()

    def last(k):  # 37 is prime, so that the segments leave a rest
        return simulation.evaluate("sum(c)", simulation.advance(state, 37, {"k": k}))

    assert jax.jit(jax.hessian(last))(1.0) == 37 * 36


def test_second_derivatives_pass_through_compiled_kernels():
    simulation = simulate(
        {"x": line(5, periodic=True)},
        {"c": {"initial": "x"}},
        blocks=2,
        backend="native",
        parameters={"k": 1},
        updates=[{"c": "k * shift(c, x, 1)"}],
    )
    state = simulation.initial_state()

    def total(k):
        return simulation.evaluate("c", simulation.advance(state, 3, {"k": k})).sum()

    assert jax.jit(jax.hessian(total))(2.0) == 6 * 2 * 12.5


def test_a_gradient_through_2000_steps_of_the_jet_fits_in_2_gb():
    simulation = halo.Simulation(halo.load(EXAMPLES / "shallow_water.yaml"), transport="serial")
    start = jax.eval_shape(simulation.initial_state)

    def energy(state):
        return simulation.evaluate("mean(v**2)", simulation.advance(state, 2000))

    compiled = jax.jit(jax.grad(energy, allow_int=True)).lower(start).compile()
    needed = compiled.memory_analysis().temp_size_in_bytes
    one_state = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(start))
    assert needed < 4 * np.sqrt(2000) * one_state < 2e9
