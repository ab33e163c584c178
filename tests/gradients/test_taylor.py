"""Derivatives of whole runs, on every transport."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.ranks import on_ranks
from support.small_models import line, model_of

import halo

CELLS = 11
RANDOM = np.random.default_rng(0)
POINT = {"h": 1 + 0.1 * RANDOM.normal(size=CELLS), "g": 1.0, "inflow": 0.1, "rain": 0.2}
DIRECTION = {name: RANDOM.normal(size=np.shape(value)) for name, value in POINT.items()}
SIZES = 1e-3 / 2 ** np.arange(3)


def channel():
    """Parameters act in an equation, on a wall and through a source."""
    return model_of(
        {"x": line(CELLS)},
        {
            "h": {"boundary": {"x": {"neumann": 0}}},
            "u": {"at": "u", "boundary": {"west": {"dirichlet": "inflow"}, "east": "no_slip"}},
        },
        parameters={"g": 1, "inflow": 0, "rain": 0},
        points={"spring": {"x": 6.2}, "gauges": {"x": [0.2, 5.9]}},
        tendencies={
            "h": "-diff(avg(h, x) * u, x) + inject(spring, rain * sin(t))",
            "u": "-g * diff(h, x) - mean(h) * u / avg(h, x)",
        },
        time={"scheme": "ab2", "dt": 0.1, "steps": 20},
        output={"series": {"level": "sample(h, gauges)"}},
    )


def cost(simulation, point):
    parameters = {name: value for name, value in point.items() if name != "h"}
    state, series = simulation.record(simulation.initial_state({"h": point["h"]}, parameters), 20)
    return jnp.sum(series["level"] ** 2) + simulation.evaluate("g * integral(u**2)", state)


def probe(transport, backend, blocks):
    """The costs and gradients at the point and along the direction, by vmap."""
    simulation = halo.Simulation(channel(), transport=transport, backend=backend, blocks=blocks)
    function = functools.partial(cost, simulation)
    points = jax.tree.map(lambda x, d: x + np.multiply.outer([0, *SIZES], d), POINT, DIRECTION)
    costs, gradients = jax.jit(jax.vmap(jax.value_and_grad(function)))(points)
    return jax.tree.map(np.asarray, (costs, {name: each[0] for name, each in gradients.items()}))


def slope(gradient):
    return sum(np.sum(gradient[name] * DIRECTION[name]) for name in POINT)


@functools.cache
def on_one_block():
    return probe("serial", "xla", 1)


@pytest.mark.parametrize("transport", ["serial", "shard_map", "mpi4jax"])
def test_the_remainder_of_the_gradient_falls_at_slope_two(transport):
    if transport == "mpi4jax":
        outcomes = on_ranks(2, probe, transport, "native", 2)
    else:
        outcomes = [on_one_block() if transport == "serial" else probe(transport, "native", 2)]
    for costs, gradient in outcomes:
        remainders = abs(costs[1:] - costs[0] - SIZES * slope(gradient))
        np.testing.assert_allclose(np.log2(remainders[:-1] / remainders[1:]), 2, atol=0.01)
        for name, expected in on_one_block()[1].items():
            assert np.all(expected != 0)
            np.testing.assert_allclose(gradient[name], expected, 1e-10)


def test_forward_mode_gives_the_same_slope():
    simulation = halo.Simulation(channel(), transport="shard_map", backend="xla", blocks=3)
    function = functools.partial(cost, simulation)
    forward = jax.jit(lambda point: jax.jvp(function, (point,), (DIRECTION,))[1])(POINT)
    assert forward == pytest.approx(slope(on_one_block()[1]), rel=1e-10)
