"""Inputs that are too large to hold, and inputs that repeat."""

import threading

import jax
import numpy as np
import pytest
import xarray
from support.short_runs import finish
from support.small_models import line, model_of

import halo
from halo.data.matching import Matched
from halo.driver import inputs, preflight, streams

GRID = {"y": line(5), "x": line(7, periodic=True)}
TIMES = np.cumsum(np.random.default_rng(4).uniform(0.2, 1, 41)) - 1
RAIN = np.random.default_rng(5).normal(size=(41, 5, 7))


@pytest.fixture
def streaming(monkeypatch):
    """Makes every input count as large, with windows of four records."""

    def switch_on():
        monkeypatch.setattr(inputs, "MOST_HELD_BYTES", 0)
        monkeypatch.setattr(streams, "_WINDOW_BYTES", 0)

    return switch_on


def rainy(values=RAIN, cycle=None, split=("serial", 1), output=None, **time):
    xarray.DataArray(values, {"time": TIMES}, ("time", "y", "x"), "rain").to_netcdf("rain.nc")
    model = model_of(
        GRID,
        {"c": {"initial": "rain"}},
        inputs={"rain": {"file": "rain.nc", "cycle": cycle}},
        define={"now": "rain"},
        tendencies={"c": "shift(rain, x, 1) - 0.1 * c"},
        time={"dt": 0.3, "steps": 60, "scheme": "rk3"} | time,
        output={"every": 25, "fields": ["c", "now"]} | (output or {}),
    )
    return halo.Simulation(model, transport=split[0], blocks=split[1], backend="native")


CASES = {
    "short steps": {},
    "steps over several records": {"dt": 2.5, "steps": 8},
    "adaptive steps": {"dt": "0.2 + 2 * (step % 5 == 4)", "steps": 30},
    "a cycle": {"cycle": 30, "dt": 0.7, "steps": 100, "start": 100},
    "steps over most of a cycle": {"cycle": 30, "dt": 23, "steps": 5},
    "series": {"output": {"series": {"total": "sum(rain * c)"}}},
}


@pytest.mark.parametrize("case", CASES)
def test_a_streamed_input_gives_the_bits_of_one_that_is_held(case, streaming):
    held = rainy(**CASES[case])
    steps = held.model.time.steps
    expected, series = held.record(held.initial_state(), steps)
    streaming()
    sim = rainy(**CASES[case], split=("shard_map", {"x": 3}))
    first = sim.initial_state()
    assert not first.inputs
    state, found = sim.record(first, steps)
    output = finish(sim, "out.nc")
    for values in (sim.gather(state)["c"], output.c[-1]):
        np.testing.assert_array_equal(values, held.gather(expected)["c"])
    for values in (sim.evaluate("rain", state), output.now[-1]):
        np.testing.assert_array_equal(values, held.evaluate("rain", expected))
    for name in series:
        np.testing.assert_array_equal(found[name], series[name])
        np.testing.assert_array_equal(output[name], series[name])


def test_a_run_reads_a_few_records_at_a_time_and_most_while_it_computes(streaming, monkeypatch):
    streaming()
    sim, reads, read = rainy(), [], Matched.read

    def counted(self, along, records, dtype):
        reads.append((records.stop - records.start, threading.current_thread().name))
        return read(self, along, records, dtype)

    monkeypatch.setattr(Matched, "read", counted)
    finish(sim, "out.zarr")
    counts, threads = zip(*reads, strict=True)
    assert max(counts) <= 4
    assert sum(counts) <= TIMES.searchsorted(18) + 1  # and none twice
    assert threads.count("MainThread") < len(threads) / 4


def test_under_grad_and_jit_all_records_are_at_hand(streaming):
    def slope(sim):
        cost = jax.grad(
            lambda c: sim.evaluate("sum(c**2)", sim.advance(sim.initial_state({"c": c}), 50))
        )
        return jax.jit(cost)(RAIN[0])

    expected = slope(rainy())
    streaming()
    np.testing.assert_array_equal(slope(rainy()), expected)


def test_a_gap_in_a_late_record_is_refused_before_the_first_step(streaming):
    streaming()
    values = RAIN.copy()
    values[25, 2, 3] = np.nan
    with pytest.raises(halo.InputError, match=r"inputs.rain: the data has missing values"):
        rainy(values)
    sim = rainy(values, steps=25)
    with pytest.raises(halo.InputError, match="after the model's end, the data has missing"):
        sim.advance(sim.initial_state(), 60)


def test_records_that_no_step_reads_may_be_missing(streaming):
    streaming()
    values = RAIN.copy()
    values[TIMES.searchsorted(2.5 * 7) + 1 :] = np.nan
    sim = rainy(values, dt=2.5, steps=8, scheme="euler", output={"fields": ["c"]})
    assert np.isfinite(sim.gather(sim.advance(sim.initial_state(), 8))["c"]).all()


def test_a_resumed_run_knows_its_data_again_whether_it_is_streamed_or_not(streaming, capfd):
    expected = finish(rainy(), "whole.zarr")
    finish(rainy(steps=25), "out.zarr")
    streaming()
    rainy(steps=50, split=("serial", {"y": 2})).run("out.zarr", resume=True)
    assert "other values" not in capfd.readouterr().err
    changed = RAIN.copy()
    changed[12] += 1
    xarray.testing.assert_equal(rainy(changed).run("out.zarr", resume=True), expected)
    assert "inputs.rain has other values" in capfd.readouterr().err


def test_the_memory_check_counts_inputs(monkeypatch):
    monkeypatch.setattr(preflight, "memory_limits", lambda: {None: RAIN.nbytes})
    with pytest.raises(halo.InputError, match="inputs: 5 x 7 cells and their inputs need"):
        rainy()


def test_the_last_record_of_a_cycle_blends_into_the_first():
    months = xarray.DataArray([10.0, 20, 60], coords={"time": [0.5, 1.5, 2.5]})
    model = model_of(
        GRID,
        {"c": {}},
        inputs={"a": halo.Data(array=months, cycle=3)},
        time={"dt": 0.25, "start": -4, "steps": 40},
        output={"series": {"seen": "a"}},
    )
    sim = halo.Simulation(model, transport="serial", backend="xla")
    expected = np.interp(-4 + 0.25 * np.arange(61), months.time, months, period=3)
    np.testing.assert_allclose(sim.record(sim.initial_state(), 60)[1]["seen"], expected)
