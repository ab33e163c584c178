"""WENO-Z: its order, its indifference to the scale, and its derivatives."""

import jax
import numpy as np
import pytest
from support.numpy_stencils import weno_z

import halo

BACKENDS = ["native", "xla"]
ROUGH = np.random.default_rng(0).normal(size=24) + 4 * (np.arange(24) > 9)


def ring(cells, tendency="-diff(wenoz(c, 1, x), x)", dtype="float32", backend="native"):
    model = halo.Model(
        {"x": {"cells": cells, "extent": [0, cells], "periodic": True}},
        {"c": {}},
        {"scheme": "rk3", "dt": 0.4, "steps": 1},
        dtype=dtype,
        tendencies={"c": tendency},
    )
    return halo.Simulation(model, transport="serial", backend=backend)


def stepped(simulation, steps=1):
    def final(c):
        return simulation.evaluate(
            "c", simulation.advance(simulation.initial_state({"c": c}), steps)
        )

    return jax.jit(final)


def test_a_square_wave_overshoots_alike_at_any_height():
    square = np.isin(np.arange(200), range(50, 110)).astype("float32")
    by_wenoz = stepped(ring(200), 500)
    usual = by_wenoz(square)
    assert -1e-4 < usual.min() < usual.max() < 1 + 1e-4
    for height in (1e-30, 1e-6, -7, 1e30):
        np.testing.assert_allclose(by_wenoz(square * height) / height, usual, atol=1e-4)
    by_weno = stepped(ring(200, "-diff(weno(c, 1, x), x)"), 500)
    assert by_weno(square * 1e-6).max() > 1.05e-6


def test_it_follows_any_factor_and_offset():
    step = stepped(ring(24, dtype="float64", backend="xla"))
    for k, b in ((1e-200, 0), (-3, 35), (1e200, 1e201)):
        np.testing.assert_allclose((step(k * ROUGH + b) - b) / k, step(ROUGH), atol=1e-12)


def test_its_flux_form_has_the_fifth_order_even_at_peaks():
    errors = []
    for cells in (80, 160):
        simulation = ring(cells, dtype="float64", backend="xla")
        x = 2 * np.pi * (np.arange(cells) + 0.5) / cells
        state = simulation.initial_state({"c": np.sin(x - np.sin(x) / np.pi)})
        slope = simulation.evaluate("diff(wenoz(c, -1, x), x)", state) * cells / (2 * np.pi)
        errors.append(abs(slope - np.cos(x - np.sin(x) / np.pi) * (1 - np.cos(x) / np.pi)).max())
    assert np.log2(errors[0] / errors[1]) == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("backend", BACKENDS)
def test_its_derivatives_are_the_same_at_any_scale_and_finite_on_flat_values(backend):
    step, rough = stepped(ring(24, backend=backend)), ROUGH.astype("float32")
    direction = np.cos(np.arange(24), dtype="float32")

    @jax.jit
    def both_ways(c):
        return jax.jvp(step, [c], [direction])[1], jax.vjp(step, c)[1](direction)[0]

    for scale in (1e-30, 1e30):
        np.testing.assert_allclose(both_ways(rough * scale), both_ways(rough), atol=1e-4)
    vanishing = 10 ** (-2 * np.arange(24, dtype="float32"))
    assert np.isfinite(both_ways(vanishing)).all()
    linear = stepped(ring(24, "-diff(upwind(c, 1, x, order=5), x)", backend="xla"))
    np.testing.assert_allclose(both_ways(rough * 0 + 35)[0], linear(direction), atol=1e-5)


def test_its_first_and_second_derivatives_pass_a_taylor_test():
    step, direction = stepped(ring(24, dtype="float64", backend="xla")), np.cos(np.arange(24))

    def cost(size):
        return (step(ROUGH + size * direction) ** 3).sum()

    slope, bend = jax.jit(lambda s: jax.jvp(jax.grad(cost), [s], [1.0]))(0.0)
    rests = [cost(h) - cost(0) - h * slope - h * h * bend / 2 for h in (2e-3, 1e-3)]
    assert np.log2(rests[0] / rests[1]) == pytest.approx(3, abs=0.1)


def test_beside_a_coast_it_narrows_to_three_values_and_then_to_one():
    field = {"mask": "3 < x < 20", "coast": "free_slip"}
    model = halo.Model({"x": {"cells": 24, "extent": [0, 24]}}, {"c": field}, dtype="float64")
    simulation, c = halo.Simulation(model), ROUGH * 1e-9
    faces = simulation.evaluate("wenoz(c, 1, x)", simulation.initial_state({"c": c}))
    np.testing.assert_allclose(faces[4:7], [c[3], weno_z(c[3:6]), weno_z(c[3:8])], rtol=1e-12)
