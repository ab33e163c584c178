"""On `native`, lines that a block holds whole are solved where they are stored."""

import jax
import numpy as np
import pytest
from support.small_models import line, model_of

import halo

GRID = {"z": line(7), "y": line(5, periodic=True), "x": line(19)}
FIELD = {"initial": "noise(1)", "mask": "x + z > 5", "boundary": {"z": "no_slip", "x": "no_slip"}}


def simulation(equation, blocks, field=FIELD, transport="serial"):
    model = model_of(GRID, {"c": field}, parameters={"k": 1}, updates=[{"c": equation}])
    return halo.Simulation(model, transport=transport, blocks=blocks, backend="native")


def after_a_step(simulation, k):
    state = simulation.advance(simulation.initial_state(parameters={"k": k}), 1)
    return simulation.evaluate("c", state)


@pytest.mark.parametrize("axis", GRID)
def test_an_ensemble_of_whole_lines_has_the_bits_of_split_ones(axis):
    equation, ks = f"solve(c - k * x * laplacian(c, {axis}) == old(c))", np.array([0.5, 3])
    whole, split = simulation(equation, 1), simulation(equation, {axis: 2})
    members = jax.vmap(lambda k: after_a_step(whole, k))(ks)
    assert 0 < abs(members[1]).max() < abs(members[0]).max()
    np.testing.assert_array_equal(members, [after_a_step(split, k) for k in ks])


@pytest.mark.parametrize("transport", ["serial", "shard_map"])
def test_whole_lines_may_lie_in_uneven_blocks_in_an_ensemble_and_under_grad(transport):
    equation, ks = "solve(c - k * x * laplacian(c, z) == old(c))", np.array([0.5, 3])
    whole, uneven = simulation(equation, 1), simulation(equation, {"x": 3}, transport=transport)
    expected = [after_a_step(whole, k) for k in ks]
    np.testing.assert_array_equal(after_a_step(uneven, ks[0]), expected[0])
    np.testing.assert_array_equal(jax.vmap(lambda k: after_a_step(uneven, k))(ks), expected)

    slope = jax.jit(jax.grad(lambda k: (after_a_step(uneven, k) ** 2).sum()))(ks[0])
    below, above = ((after_a_step(whole, ks[0] + step) ** 2).sum() for step in (-1e-5, 1e-5))
    np.testing.assert_allclose(slope, (above - below) / 2e-5, 1e-7)


def test_a_resonance_gives_no_finite_value():
    ring = simulation("solve(laplacian(c, y) + k * c == noise(1))", 1, {})
    assert np.isfinite(after_a_step(ring, 1.0)).all()
    assert not np.isfinite(after_a_step(ring, 4 * np.sin(np.pi / 5) ** 2)).any()
