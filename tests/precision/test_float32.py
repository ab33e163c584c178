"""Float32 models at the edges of its range and its precision, against values worked by hand."""

import logging

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import halo

pytestmark = pytest.mark.optimised  # it is the optimiser that rewrites quotients and products
on_both_back_ends = pytest.mark.parametrize("backend", ["native", "xla"])
NORTHING = {"cells": 20, "extent": [5400000, 5400002]}
CENTRES = 0.05 + 0.1 * np.arange(20)


def simulation_of(grid, fields, time=None, *, backend="xla", blocks=1, **others):
    model = halo.Model(grid, fields, time or {"dt": 1, "steps": 1}, **others)
    return halo.Simulation(model, transport="serial", backend=backend, blocks=blocks)


def after(simulation, steps, **given):
    return simulation.gather(simulation.advance(simulation.initial_state(**given), steps))


@on_both_back_ends
@pytest.mark.parametrize("size", [1e9, 1e-2, 1e-5, 1e-10])
def test_the_gradient_of_a_wave_in_si_units_is_the_same_at_any_size(size, backend):
    simulation = simulation_of(
        {"x": {"cells": 16, "extent": [0, size], "periodic": True}},
        {"E": {"initial": "sin(2*pi*x/L)"}, "V": {}, "eps_r": {"initial": 2}},
        {"dt": size * 1e-10, "steps": 20},
        parameters={"L": size, "mu0": 1.25663706e-6, "eps0": 8.8541878e-12},
        tendencies={"E": "V", "V": "laplacian(E) / (mu0 * eps0 * eps_r)"},
        backend=backend,
    )

    def energy(eps_r):
        state = simulation.initial_state({"eps_r": jnp.full(16, eps_r)})
        return simulation.evaluate("mean(E**2)", simulation.advance(state, 20))

    assert jax.jit(jax.grad(energy))(2.0) == pytest.approx(-0.2762, abs=1e-4)
    if size == 1e-5:
        assert jax.jvp(energy, [2.0], [1.0])[1] == pytest.approx(-0.2762, abs=1e-4)


@on_both_back_ends
def test_the_derivative_of_a_negative_power_may_exceed_the_range(backend):
    fields = {"a": {"initial": "1e-15 * s"}, "b": {}}
    simulation = simulation_of(
        {"x": NORTHING}, fields, parameters={"s": 1}, updates=[{"b": "a**-2.5"}], backend=backend
    )

    def total(s):
        state = simulation.advance(simulation.initial_state(parameters={"s": s}), 1)
        return simulation.evaluate("mean(b * 1e-30)", state)

    assert jax.grad(total)(2.0) == pytest.approx(-2.5 * 10**7.5 * 2**-3.5, rel=1e-5)


@on_both_back_ends
def test_coordinates_far_from_the_origin_are_not_rounded_before_use(backend):
    texts = {
        "y - 5400000": CENTRES[:, None],
        "y - y0": CENTRES[:, None] - 0.3,
        "avg(y, y) - 5400000": CENTRES[:, None],
        "sin(x + y - 10800000)": np.sin(CENTRES[:, None] + CENTRES),
        "x + y > 10800002.05": CENTRES[:, None] + CENTRES > 2.05,
        "diff(y**2, y) / 2 - 5400000": CENTRES[:, None],
    }
    fields = {f"f{n}": {"initial": text} for n, text in enumerate(texts)}
    grid, y0 = {"y": NORTHING, "x": NORTHING}, {"y0": 5400000.3}
    simulation = simulation_of(grid, fields, parameters={"y0": 0}, backend=backend, blocks=6)
    found = simulation.gather(simulation.initial_state(parameters=y0))
    for (text, expected), values in zip(texts.items(), found.values(), strict=True):
        tolerance = 0.05 if "diff" in text else 1e-6  # there float64 itself runs out of digits
        assert_allclose(values, np.broadcast_to(expected, (20, 20)), 0, tolerance, err_msg=text)


def test_walls_masks_and_points_see_exact_coordinates_too():
    simulation = simulation_of(
        {"y": NORTHING, "x": {"cells": 2, "extent": [0, 2]}},
        {
            "u": {"at": "u", "boundary": {"x": {"dirichlet": "y - 5400000"}}},
            "c": {"initial": 1, "mask": "y > 5400000.1"},
        },
        points={"gauges": {"y": [5400000.05, 5400001.15], "x": 1}},
    )
    state = simulation.initial_state()
    assert_allclose(simulation.gather(state)["u"][:, 0], CENTRES, 1e-6)
    assert_array_equal(simulation.gather(state)["c"][:, 0], CENTRES > 0.1)
    assert_allclose(
        simulation.evaluate("sample(u, gauges) + (y - 5400000)", state), [0.05, 1.15], 1e-6
    )


def test_a_narrow_peak_and_a_late_pulse_keep_their_heights():
    line = {"cells": 100, "extent": [0, 100]}
    peak = "3 * exp(-(x - 22.5)**2) * exp(-(y - 70.5)**2)"
    fields, updates = (
        {"c": {"initial": peak}, "d": {}},
        [{"d": "d + 2 * exp(-(t - 115)**2) * (1 + 0*x)"}],
    )
    found = after(simulation_of({"y": line, "x": line}, fields, updates=updates), 130)
    assert (found["c"].max(), found["d"].max()) == pytest.approx((3, 2 * 1.7726372), 1e-6)


def test_a_domain_s_wall_values_see_exact_coordinates():
    fields = {"u": halo.Field(at="u", boundary={"x": halo.Dirichlet("k * (y - 5400000)")})}
    grid = {"y": NORTHING, "x": {"cells": 2, "extent": [0, 2]}}
    domain = halo.Domain(grid, fields, {"x": 1}, transport="serial", blocks={"y": 3})
    state = domain.scatter({"u": np.zeros((20, 3), np.float32)})
    assert_allclose(domain.gather(state, parameters={"k": 2.0})["u"][:, 0], 2 * CENTRES, 1e-6)


def test_a_face_that_lies_on_a_threshold_still_counts_as_on_it():
    texts = [
        "x <= 0.3",
        "x >= edge",
        "abs(x - 0.5) <= 0.2",
        "sqrt(edge - min(x, 1)**2 / edge) >= 0",
    ]
    fields = {f"f{n}": {"at": "u", "initial": text} for n, text in enumerate(texts)}
    grid = {"x": {"cells": 10, "extent": [0, 1]}}
    found = after(simulation_of(grid, fields, parameters={"edge": 0.7}), 0)
    inside = [np.flatnonzero(values)[[0, -1]].tolist() for values in found.values()]
    assert inside == [[0, 3], [7, 10], [3, 7], [0, 7]]


def test_a_position_can_be_differentiated_by_and_mapped_over():
    fields = {"c": {"initial": "exp(-(x - x0)**2)"}}
    simulation = simulation_of({"x": NORTHING}, fields, parameters={"x0": 5400000}, blocks=2)

    def total(x0):
        return simulation.evaluate("sum(c)", simulation.initial_state(parameters={"x0": x0}))

    offsets = CENTRES - np.array([[0], [0.5]])
    positions = jnp.array([5400000, 5400000.5])
    slopes = (2 * offsets * np.exp(-(offsets**2))).sum(1)
    bends = ((4 * offsets**2 - 2) * np.exp(-(offsets**2))).sum(1)
    assert_allclose(jax.jit(jax.vmap(jax.grad(total)))(positions), slopes, 1e-5)
    assert_allclose(jax.jit(jax.vmap(jax.hessian(total)))(positions), bends, 1e-5)


@pytest.mark.parametrize("start", [86400, 1e9, 0.005])
def test_noise_of_the_time_is_new_at_every_step(start):
    simulation = simulation_of(
        {"x": {"cells": 4, "extent": [0, 4]}},
        {"c": {}},
        {"dt": 0.01, "steps": 400, "start": start},
        updates=[{"c": "noise(t/dt)"}],
        output={"series": {"total": "sum(c)"}},
    )
    totals = simulation.record(simulation.initial_state(), 400)[1]["total"]
    assert np.diff(totals).all()


@on_both_back_ends
def test_a_late_start_keeps_the_phase_of_a_forcing(backend):
    simulation = simulation_of(
        {"y": NORTHING, "x": {"cells": 3, "extent": [0, 3]}},
        {"c": {}},
        {"dt": 0.1, "steps": 7, "start": 1e9, "scheme": "euler"},
        parameters={"omega": 0.7},
        tendencies={"c": "cos(omega * t) + sin(x + y - omega * t)"},
        run={"steps_per_exchange": 4},
        backend=backend,
    )
    phases = 0.7 * (1e9 + 0.1 * np.arange(7))[:, None, None]
    plane = 5400000 + CENTRES[:, None] + np.arange(0.5, 3)
    expected = 0.1 * (np.cos(phases) + np.sin(plane - phases)).sum(0)
    assert_allclose(after(simulation, 7)["c"], expected, 0, 1e-6)


def test_a_plane_wave_keeps_its_phase_where_all_its_numbers_are_round():
    line, time = {"cells": 8, "extent": [0, 1]}, {"dt": 0.1, "steps": 1000, "start": 86400}
    updates = [{"c": "sin(k * x + k * y - t)"}]
    simulation = simulation_of(
        {"y": line, "x": line}, {"c": {}}, time, updates=updates, parameters={"k": 0}
    )
    centres = (np.arange(8) + 0.5) / 8
    expected = np.sin(1e4 * (centres + centres[:, None]) - 86400.2)
    assert_allclose(after(simulation, 3, parameters={"k": 1e4})["c"], expected, 0, 1e-7)


def test_records_are_blended_exactly_late_in_a_long_run():
    steps = 2**25 + 1  # float32 cannot count so far
    times = [0, steps - 1, steps + 3]
    wind = xarray.DataArray([0.0, 0.0, 4.0], {"time": times})
    simulation = simulation_of(
        {"x": {"cells": 1, "extent": [0, 1]}},
        {"c": {}},
        {"dt": 1, "steps": steps},
        inputs={"wind": wind},
    )
    state = simulation.advance(simulation.initial_state(), steps)
    assert simulation.evaluate("wind", state) == 1


def test_a_gap_in_the_next_record_is_not_read_at_a_record_s_own_time():
    wind = xarray.DataArray([1.0, 2.0, np.nan], {"time": [0, 0.3, 0.6]})
    simulation = simulation_of(
        {"x": {"cells": 1, "extent": [0, 1]}},
        {"c": {}},
        {"dt": 0.1, "steps": 3},
        inputs={"wind": wind},
        output={"series": {"known": "where(wind == wind, wind, -1)"}},
    )
    assert simulation.record(simulation.initial_state(), 3)[1]["known"][-1] == 2


@on_both_back_ends
def test_quotients_and_products_that_should_cancel_do(backend):
    texts = [
        "sqrt(1 - c/k)",
        "sqrt(1 - c/3)",
        "sqrt(1 - c/(k + 0*y))",
        "sqrt(p*p - q*q)",
        "c/k - 1",
    ]
    texts.append("sqrt(1 - q * 10)")
    fields = {"c": {"initial": 3}, "q": {"initial": 0.1}} | {f"f{n}": {} for n in range(len(texts))}
    simulation = simulation_of(
        {"y": NORTHING, "x": NORTHING},
        fields,
        parameters={"k": 3, "p": 0.1},
        updates=[{f"f{n}": text for n, text in enumerate(texts)}],
        backend=backend,
    )
    found = after(simulation, 1)
    for n, text in enumerate(texts):
        assert_array_equal(found[f"f{n}"], 0, text)


@on_both_back_ends
def test_factors_may_leave_the_range_if_the_result_does_not(backend):
    texts = {
        "n * h * 1e-17": 1e-10,
        "n * h * h": 1e-16,
        "n * 1e-25 * 1e-25": 1e-20,
        "1e-50 * n**2": 1e10,
        "1e-19 * (m * (m + m) - 1e16**2)": 2e25,
        "1e20 * r**2": 1e-22,
        "r**2 / 1e-27**2": 1e12,
        "G * M * M / n / n": 6.7e-11 * 4,
        "(M * M + M * M) / n / n": 8,
        "n / M / M * n": 0.25,
        "nu * laplacian(c)": 2e-15,
        "integral(n) * 1e-25 / 1e25 + 0 * n": 4,
    }
    fields = {
        "n": {"initial": 1e30},
        "m": {"initial": 1e22},
        "r": {"initial": 1e-21},
        "c": {"initial": "(x / 1e20)**2", "boundary": {"x": {"neumann": "2 * (x / 1e20) / 1e20"}}},
    }
    simulation = simulation_of(
        {"x": {"cells": 4, "extent": [0, 4e20]}},
        fields | {f"f{n}": {} for n in range(len(texts))},
        parameters={"h": 1e-23, "G": 6.7e-11, "M": 2e30, "nu": 1e25},
        updates=[{f"f{n}": text for n, text in enumerate(texts)}],
        backend=backend,
    )
    found = after(simulation, 1)
    for n, (text, expected) in enumerate(texts.items()):
        assert_allclose(found[f"f{n}"], expected, 1e-5, err_msg=text)


def test_a_parameter_far_from_its_declared_value_is_warned_of(caplog):
    simulation = simulation_of({"x": NORTHING}, {"c": {}}, parameters={"k": 1})
    with caplog.at_level(logging.WARNING, "halo"):
        simulation.initial_state(parameters={"k": 1e-9})
        assert not caplog.text
        simulation.initial_state(parameters={"k": 1e-23})
    assert "Declare a value nearer" in caplog.text


def test_a_masked_array_s_hidden_values_are_not_read_as_data():
    simulation = simulation_of({"x": {"cells": 2, "extent": [0, 2]}}, {"c": {}})
    given = {"c": np.ma.masked_equal([1, -999], -999)}
    assert_array_equal(simulation.gather(simulation.initial_state(given))["c"], [1, np.nan])


def test_a_long_axis_puts_no_table_of_its_coordinates_in_the_program():
    grid = {"x": {"cells": 10**6, "extent": [0, 1]}}
    simulation = simulation_of(grid, {"c": {"initial": "sin(x) * x"}}, backend="native")
    assert len(jax.jit(simulation.initial_state).lower().as_text()) < 10**5
