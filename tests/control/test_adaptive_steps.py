"""Steps whose length follows the state."""

import jax
import numpy as np
import pytest
import xarray
from support.small_models import line, model_of, simulate
from support.taylor import assert_passes_taylor_test

import halo

ONE_CELL = {"x": line(1, periodic=True)}


def burgers(blocks=1, transport="serial", backend="xla", dtype="float64", **time):
    model = model_of(
        {"x": line(13, periodic=True)},
        {"u": {"initial": "1.5 + sin(2*pi*x/13)"}},
        parameters={"cfl": 0.4},
        tendencies={"u": "-(u**2 - shift(u, x, -1)**2)/2 + 0.1*sin(t)"},
        time={"dt": "cfl * dx / amax(abs(u))", "end": 2.5, "scheme": "euler"} | time,
        output={"series": {"length": "dt"}},
        dtype=dtype,
    )
    return halo.Simulation(model, transport=transport, blocks=blocks, backend=backend)


def test_each_step_is_what_the_state_before_it_asks_for_and_lands_on_the_end():
    u, t, lengths = 1.5 + np.sin(2 * np.pi * (np.arange(13) + 0.5) / 13), 0.0, []
    while t < 2.5:
        lengths.append(dt := min(0.4 / abs(u).max(), 2.5 - t))
        u, t = u + dt * (0.1 * np.sin(t) - (u**2 - np.roll(u, 1) ** 2) / 2), t + dt
    sim = burgers()
    state, series = sim.record(sim.initial_state(), len(lengths))
    assert state.time == 2.5
    np.testing.assert_allclose(sim.gather(state)["u"], u, rtol=1e-13)
    np.testing.assert_allclose(series["length"], [lengths[0], *lengths], rtol=1e-12)


def test_any_split_and_any_way_of_calling_give_the_same_bits():
    options = {"backend": "native", "dtype": "float32", "scheme": "ab3"}
    whole = burgers(**options)
    expected = whole.advance(whole.initial_state(), 20)
    for transport in ("serial", "shard_map"):
        split = burgers(3, transport, **options)
        state = split.advance(split.record(split.initial_state(), 7)[0], 13)
        assert state.time == expected.time
        np.testing.assert_array_equal(split.gather(state)["u"], whole.gather(expected)["u"])


@pytest.mark.parametrize(("scheme", "order"), [("ab2", 2), ("ab3", 3), ("rk3", 3), ("rk4", 4)])
def test_a_scheme_keeps_its_order_on_uneven_steps(scheme, order):
    # The steps start tiny, so that the lower order of the first ones does not count.
    sim = simulate(
        ONE_CELL,
        {"c": {"initial": 1}},
        parameters={"h": 0.01},
        tendencies={"c": "c * t"},
        time={
            "scheme": scheme,
            "dt": "min(h * (1 + 0.6 * (step % 2)), h**2 * 2**min(step, 30))",
            "steps": 1,
        },
    )

    def error(h):
        state = sim.advance(
            sim.initial_state(parameters={"h": h}), round(1.5 / h) + round(-np.log2(h))
        )
        return abs(sim.gather(state)["c"][0] - np.exp(state.time**2 / 2))

    assert np.log2(error(0.02) / error(0.01)) == pytest.approx(order, abs=0.25)


@pytest.mark.optimised
def test_the_clock_does_not_drift_in_float32():
    time = {"dt": "0.1 + 0 * amax(c)", "start": 1e9, "steps": 1, "scheme": "euler"}
    with jax.enable_x64(False):
        sim = simulate(
            ONE_CELL, {"c": {}}, updates=[{"c": "t + dt - 1e9"}], time=time, dtype="float32"
        )
        state = sim.advance(sim.initial_state(), 100_000)
        assert state.time == 1e9 + 100_000 * float(np.float32(0.1))
        assert sim.gather(state)["c"] == pytest.approx(10_000, rel=2e-7)


@pytest.mark.parametrize(
    ("dt", "lengths"),
    [
        (0.4, [0.4, 0.4, 0.2, 0.4, 0.1, 0.4]),
        (0.499, [0.499, 0.2505, 0.2505, 0.25, 0.25, 0.25]),  # and no sliver of 0.002
        (0.5 - 1e-16, [0.5] * 6),
    ],
)
def test_steps_shorten_to_land_on_intervals_and_the_end(dt, lengths):
    time = {"dt": f"{dt} + 0 * t", "start": 7, "end": 8.5}
    output = {"interval": 1, "series": {"length": "dt"}}
    sim = simulate(ONE_CELL, {"c": {}}, tendencies={"c": 1}, time=time, output=output)
    np.testing.assert_allclose(sim.record(sim.initial_state(), 6)[1]["length"][1:], lengths)


@pytest.mark.parametrize(
    ("dt", "words"),
    [
        ("2 - t", "time.dt is 0 for step 2 .from t = 2., which is not positive"),
        ("1 / amax(c)", "inf for step 1 .* not finite\n.*min"),
        ("sqrt(0.25 - t)", "nan for step 2 .* not a number"),
        ("where(t > 0, 1e-20, 1)", "step 2 .* too short"),
    ],
)
def test_a_step_that_is_not_positive_and_finite_names_its_cause(dt, words):
    sim = simulate(ONE_CELL, {"c": {}}, tendencies={"c": 1}, time={"dt": dt, "steps": 5})
    with pytest.raises(halo.RunError, match=words):
        sim.advance(sim.initial_state(), 5)
    assert np.isnan(jax.jit(lambda s: sim.evaluate("c", sim.advance(s, 5)))(sim.initial_state()))


@pytest.mark.parametrize(
    ("time", "sections", "words"),
    [
        ({"dt": "dx / c"}, {}, "time.dt: this must be one number.*amin"),
        ({"dt": "1.1 * dt"}, {}, "this reads dt"),
        ({"dt": 1, "until": "c > 1"}, {}, "time.until: this must be one number.*amax"),
        ({"dt": "amax(d)"}, {}, "time.dt: unknown name 'd'"),
        ({"dt": "1 + t"}, {"fields": {"c": {"mask": "x > dt"}}}, "depends on the time"),
        ({"dt": 1}, {"fields": {"c": {"mask": "x > step"}}}, "depends on the time"),
        ({"dt": "1 + t"}, {"inputs": {"a": {"array": np.ones(4), "dims": ["time"]}}}, "no times"),
    ],
)
def test_mistakes_are_refused(time, sections, words):
    sections = {"fields": {"c": {}}, "tendencies": {"c": 1}, "time": time | {"steps": 3}} | sections
    with pytest.raises(halo.InputError, match=f"(?s){words}"):
        model_of({"x": line(4)}, **sections)


def test_initial_values_walls_and_solves_read_the_length_of_each_step():
    sim = simulate(
        {"x": line(5)},
        {
            "before": {"initial": "-dt"},
            "wall": {"at": "u", "boundary": {"x": {"dirichlet": "dt"}}},
            "c": {"initial": 1},
        },
        updates=[{"c": "solve(c * (1 + dt) == old(c))"}],
        time={"dt": "0.5 + step", "steps": 3},
    )
    fields = sim.gather(sim.advance(sim.initial_state(), 3))
    assert fields["before"][0] == -0.5
    assert fields["wall"][0] == 2.5
    np.testing.assert_allclose(fields["c"], 1 / (1.5 * 2.5 * 3.5))


def test_data_that_ends_before_a_step_stops_it():
    rain = xarray.DataArray([0.0, 2.0], coords={"time": [0.0, 2.0]})
    time = {"dt": "0.75 + 0 * t", "steps": 9}
    sim = simulate(ONE_CELL, {"c": {}}, inputs={"rain": rain}, tendencies={"c": "rain"}, time=time)
    state = sim.advance(sim.initial_state(), 2)
    assert sim.gather(state)["c"] == pytest.approx(1.5**2 / 2)
    with pytest.raises(halo.RunError, match=r"step 3 needs rain at t = 2.25, .* end at t = 2"):
        sim.advance(state, 1)


@pytest.mark.parametrize(
    ("transport", "backend"),
    [("shard_map", "native"), pytest.param("serial", "xla", marks=pytest.mark.long)],
)
def test_gradients_include_the_change_of_the_steps(transport, backend):
    sim = burgers(3, transport, backend, scheme="ab3", end=0.7)

    def cost(point):
        state = sim.advance(sim.initial_state({"u": point["u"]}, {"cfl": point["cfl"]}), 8)
        return sim.evaluate("sum(u**3)", state) + state.time

    assert_passes_taylor_test(cost, {"u": 1.5 + np.sin(np.arange(13)), "cfl": 0.3})


def test_the_time_of_a_state_with_fixed_steps():
    sim = simulate(
        ONE_CELL, {"c": {}}, tendencies={"c": 1}, time={"dt": 0.25, "start": 3, "steps": 9}
    )
    state = sim.advance(sim.initial_state(), 6)
    assert state.time == jax.jit(lambda s: s.time)(state) == 4.5


def test_replacing_a_field_at_the_start_gives_the_first_step_anew():
    sections = {"tendencies": {"c": 0}, "constraints": [{"q": "dt * sign(c)"}]}
    sim = simulate(ONE_CELL, {"c": {}, "q": {}}, **sections, time={"dt": "1 / amax(c)", "steps": 2})
    first = sim.replace(sim.initial_state(), fields={"c": np.array([4.0])})
    assert sim.evaluate("dt", first) == sim.gather(first)["q"] == 0.25
    assert sim.evaluate("dt", sim.replace(sim.advance(first, 1), {"c": np.ones(1)})) == 0.25


def test_an_until_that_is_not_a_number_is_an_error():
    time = {"dt": 1, "steps": 9, "until": "0 * sqrt(2.5 - t)"}
    sim = simulate(ONE_CELL, {"c": {}}, tendencies={"c": 1}, time=time)
    with pytest.raises(halo.RunError, match="until is not a number after step 3"):
        sim.run(in_memory=True, progress=False)


def test_a_comparison_of_the_model_stops_a_run_from_its_callback():
    sections = {"time": {"dt": 1, "steps": 9}, "output": {"every": 1}}
    sim = simulate(ONE_CELL, {"c": {}}, tendencies={"c": 1}, **sections)
    dataset = sim.run(in_memory=True, callback=lambda state: sim.evaluate("t > 2.5", state))
    assert dataset.time.values.tolist() == [0, 1, 2, 3]
