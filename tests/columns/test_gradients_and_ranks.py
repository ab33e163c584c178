"""Derivatives through all that columns bring, with the absent axis split too, and on real ranks."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.ranks import on_ranks
from support.small_models import line, model_of

import halo

GRID = {"z": {"faces": [-3, -2, -1.2, -0.7, -0.3, 0]}, "x": line(13)}
ROW = {"axes": ["x"]}
FIELDS = {
    "T": {
        "initial": "sin(x + 2 * z)",
        "mask": "(z > -2 or x > 4) and abs(x - 8.5) > 0.4",
        "coast": "free_slip",
        "boundary": {"top": {"neumann": "k * (eta - T)"}, "bottom": {"neumann": "-old(T)**2 * T"}},
    },
    "eta": ROW | {"boundary": {"west": "free_slip", "east": {"dirichlet": "k * U"}}},
    "U": ROW | {"at": "u", "boundary": {"west": {"dirichlet": "k * edge(T, z, high)"}}},
    "p": ROW | {"boundary": {"x": "free_slip"}},
    "total": {"axes": []},
}
SUBSTEP = [{"eta": "eta - 0.3 * diff(U, x)"}, {"U": "U - 0.3 * k * diff(eta, x) + force / 9"}]
SECTIONS = {
    "parameters": {"k": 0.7},
    "define": {"force": "mean(diff(cumint(T, z, high), x), z)"},
    "tendencies": {"T": "p * sin(total) - avg(cumint(T, z, low), z)", "total": "mean(eta * T)"},
    "updates": [
        {"T": "solve(T - dt * laplacian(T, z) == old(T))"},
        {"repeat": 5, "updates": SUBSTEP},
        {"p": "solve((2 + total**2) * p - laplacian(p) == eta + amax(T, z) + edge(T, z, low))"},
    ],
    "time": {"dt": 0.2, "steps": 2, "scheme": "ab2"},
}
START = np.append(np.cos(np.arange(13.0)), 0.7)
"""The initial eta, and then k."""
DIRECTION = np.sin(np.arange(1.0, 15) ** 2)


def simulation_of(transport, blocks, backend):
    model = model_of(GRID, FIELDS, **SECTIONS)
    return halo.Simulation(model, transport=transport, blocks=blocks, backend=backend)


def final_state(simulation, start):
    return simulation.advance(simulation.initial_state({"eta": start[:-1]}, {"k": start[-1]}), 2)


def cost_of(simulation):
    text = "integral(T**2) + integral(U**2) + sum(p**2) + total"
    return lambda start: simulation.evaluate(text, final_state(simulation, start))


@pytest.fixture(scope="module")
def differences():
    """The cost's slope along each of its arguments, on one block, by way of vmap."""
    steps = 1e-6 * np.eye(len(START))
    costs = jax.jit(jax.vmap(cost_of(simulation_of("serial", 1, "xla"))))
    above, below = costs(START + steps), costs(START - steps)
    assert abs(above - below).min() > 1e-9
    return (above - below) / 2e-6


@pytest.mark.long
def test_a_gradient_agrees_with_differences(differences):
    cost = cost_of(simulation_of("shard_map", {"z": 2, "x": 2}, "xla"))
    np.testing.assert_allclose(jax.jit(jax.grad(cost))(START), differences, 1e-6, 1e-7)


@pytest.mark.long
def test_a_batch_of_tangents_agrees_with_differences(differences):
    cost = cost_of(simulation_of("serial", {"z": 2}, "native"))
    directions = np.stack([DIRECTION, DIRECTION[::-1]])
    slopes = jax.jit(jax.vmap(lambda each: jax.jvp(cost, [jnp.asarray(START)], [each])[1]))
    np.testing.assert_allclose(slopes(directions), directions @ differences, 1e-6)


def fields_on(transport, blocks):
    simulation = simulation_of(transport, blocks, "native")
    return simulation.gather(final_state(simulation, START))


def on_a_rank():
    cost = cost_of(simulation_of("mpi4jax", {"z": 2}, "native"))
    fields = [fields_on("mpi4jax", {axis: 2}) for axis in GRID]
    return fields, np.asarray(jax.jit(jax.grad(cost))(START))


@pytest.mark.long
def test_ranks_give_the_bits_of_one_block_and_the_right_gradient(differences):
    whole = fields_on("serial", 1)
    for fields, gradient in on_ranks(2, on_a_rank, timeout=200):
        np.testing.assert_equal(fields, [whole, whole])
        np.testing.assert_allclose(gradient, differences, 1e-6, 1e-7)
