"""`run.gradient_memory` trades memory for recomputation, and changes no gradient."""

import jax
import numpy as np
import pytest

import halo

CELLS, STEPS = 200, 400


def gradient(gradient_memory, steps_per_exchange, equation="laplacian(c) - c**3"):
    """The compiled gradient, and the megabytes that it needs."""
    side = halo.Axis(CELLS, (0, CELLS))
    model = halo.Model(
        halo.Grid(y=side, x=side),
        fields={"c": halo.Field(boundary={"x": halo.Neumann(0), "y": halo.Dirichlet(1)})},
        tendencies={"c": equation},
        time=halo.Time(dt=0.01, steps=STEPS, scheme="euler"),
        run=halo.Run(steps_per_exchange=steps_per_exchange, gradient_memory=gradient_memory),
    )
    simulation = halo.Simulation(model, transport="serial", backend="native")

    def total(c):
        state = simulation.advance(simulation.initial_state({"c": c}), STEPS)
        return simulation.evaluate("sum(c)", state)

    compiled = jax.jit(jax.grad(total)).lower(start()).compile()
    return compiled, compiled.memory_analysis().temp_size_in_bytes / 1e6


def start():
    return np.random.default_rng(0).random((CELLS, CELLS), np.float32)


# One state takes 0.17 MB, and so all 400 take 68.
@pytest.mark.parametrize("steps_per_exchange", [pytest.param(1, marks=pytest.mark.long), 4])
def test_a_smaller_budget_takes_less_memory_for_the_same_gradient(steps_per_exchange):
    ample, ample_megabytes = gradient(100, steps_per_exchange)
    tight, tight_megabytes = gradient(4, steps_per_exchange)
    assert ample_megabytes > 68 / steps_per_exchange
    assert tight_megabytes < 4 + 2  # the rest is for the cotangents and the loop's own arrays
    np.testing.assert_allclose(tight(start()), ample(start()), rtol=1e-5)


def test_no_state_is_kept_if_the_adjoint_reads_none():
    assert gradient(100, 4, "laplacian(c)")[1] < 2


def test_a_budget_that_is_no_number_is_refused():
    with pytest.raises(halo.InputError, match="whole number of megabytes"):
        halo.Run(gradient_memory="2 GB")
