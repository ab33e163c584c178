"""A round holds a short last axis elsewhere, which changes no bit and costs no copy in the loop."""

import jax
import numpy as np
import pytest
from support import compiled_loop

import halo

STEPS = 7
SHAPES = {
    "flat": {"z": 9, "y": 24, "x": 5},
    "long": {"z": 30, "y": 9, "x": 5},
    "narrow": {"y": 40, "x": 5},
}


def simulation(shape, steps_per_exchange, periodic="y", dtype="float32", **where):
    cells = SHAPES[shape]
    walls = {axis: halo.Neumann("sin(t)") for axis in cells if axis != periodic}
    model = halo.Model(
        halo.Grid(**{a: halo.Axis(n, (0, n), periodic=a == periodic) for a, n in cells.items()}),
        dtype=dtype,
        fields={
            "c": halo.Field(initial="noise(1)", boundary=walls),
            "k": halo.Field(initial="1 + noise(2)**2 / 9"),
        },
        points={"wells": {axis: np.linspace(n, 0.3, 6) for axis, n in cells.items()}},
        tendencies={"c": "k * laplacian(c) + cos(x * t) * y + inject(wells, t)"},
        time=halo.Time(dt=0.02, steps=STEPS, scheme="ab2"),
        output=halo.Output(series={"level": "sample(c, wells)"}),
        run=halo.Run(steps_per_exchange=steps_per_exchange),
    )
    return halo.Simulation(model, **({"transport": "serial", "backend": "native"} | where))


def recorded(simulation):
    state, series = simulation.record(simulation.initial_state(), STEPS)
    return simulation.gather(state)["c"], np.asarray(series["level"])


@pytest.mark.parametrize(
    ("shape", "order"),
    [
        ("flat", (0, 2, 1)),
        pytest.param("long", (1, 2, 0), marks=pytest.mark.long),
        ("narrow", (1, 0)),
    ],
)
def test_the_bits_are_the_same_with_the_longest_axis_last(shape, order):
    reordered = simulation(shape, 3, transport="shard_map", blocks={"y": 2})
    assert reordered._engine.blocks.storage.round_order == order
    np.testing.assert_equal(recorded(reordered), recorded(simulation(shape, 1)))


def test_the_loop_transposes_no_array():
    reordered = simulation("flat", 4)
    program = jax.jit(reordered.advance).lower(reordered.initial_state(), STEPS).compile().as_text()
    cells = int(np.prod(reordered._engine.blocks.storage.shape))
    for loop in compiled_loop.loops(program):
        assert not compiled_loop.large_results(loop, cells)


@pytest.mark.long
def test_the_gradient_is_the_same_with_the_longest_axis_last():
    def gradient(steps_per_exchange):
        own = simulation("long", steps_per_exchange, dtype="float64")

        def misfit(k):
            return (own.record(own.initial_state({"k": k}), STEPS)[1]["level"] ** 2).sum()

        return jax.jit(jax.grad(misfit))(np.ones(tuple(SHAPES["long"].values())))

    expected = gradient(1)
    assert abs(expected).max() > 0.01
    np.testing.assert_allclose(gradient(3), expected, atol=1e-12)
