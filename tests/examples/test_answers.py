"""Each example against its known answer. Those that are slow in full run on fewer cells."""

import runpy

import numpy as np
import pytest
from support import EXAMPLES

import halo

pytestmark = pytest.mark.optimised


def run(name, overrides=None):
    model = halo.load(EXAMPLES / f"{name}.yaml", overrides)
    simulation = halo.Simulation(model, transport="serial")
    steps = round(model.time.end / model.time.dt)
    state, series = simulation.record(simulation.initial_state(), steps)
    return simulation.gather(state), {name: np.asarray(each) for name, each in series.items()}


def cells(axes, count):
    return {f"grid.{axis}.cells": count for axis in axes}


def test_the_kelvin_wave_converges_at_second_order():
    errors = []
    for count in (25, 50):
        fields, series = run("kelvin_wave", cells("xy", count))
        centres = (np.arange(count) + 0.5) * 5000e3 / count
        phase = 2 * np.pi * centres[:, None] / 5000e3  # after one period
        exact = -(0.1 * np.sin(phase) + 0.2 * np.sin(2 * phase)) * np.exp(-centres / 1000e3)
        errors.append(np.sqrt(np.mean((fields["eta"] - exact) ** 2)))
        assert series["error"][-1] == pytest.approx(errors[-1])
        assert np.ptp(series["volume"]) < 1e-13 * abs(exact).mean() * 5000e3**2
    assert np.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.05)


def test_the_munk_gyre_has_the_exact_transport():
    fields, _ = run("munk_gyre", {"grid.y.cells": 30})
    sverdrups = np.cumsum(fields["v"], axis=1) * 5e3 * 5000 / 1e6
    assert sverdrups.max() == pytest.approx(32.215, rel=0.01)
    assert 5 * (1 + sverdrups.max(axis=0).argmax()) == pytest.approx(117.9, abs=5)


def test_the_acoustic_trace_has_the_exact_extremes():
    trace = run("acoustic", {"time.end": 0.2})[1]["trace"][:, 0]
    assert (trace.min(), trace.max()) == pytest.approx((-2.129e-2, 3.418e-2), rel=0.01)
    assert (trace.argmin(), trace.argmax()) == pytest.approx((698, 744), abs=1)
    # Without the sponge, two echoes arrive together at 0.16 s.
    assert abs(trace[1300:]).max() < 0.05 * trace.max()


def test_the_yee_cavity_rings_at_the_frequency_of_the_scheme():
    signal = run("yee_cavity")[1]["signal"][:, 0]
    now = signal[1:-1]  # for one frequency, before + after = 2 cos(w dt) now
    frequency = 64 * np.arccos(now @ (signal[:-2] + signal[2:]) / (2 * now @ now))
    assert frequency == pytest.approx(4.441990442, abs=1e-9)


def test_heat_converges_to_the_manufactured_solution():
    errors = []
    for count in (9, 18):
        z, y, x = np.meshgrid(*[(np.arange(count) + 0.5) / count] * 3, indexing="ij")
        exact = np.sin(3 * x + 2 * y - 4) * np.exp(-z)
        errors.append(np.sqrt(np.mean((run("heat", cells("xyz", count))[0]["T"] - exact) ** 2)))
    assert errors[1] < 1e-3
    assert np.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.05)


def test_weno_keeps_the_mass_and_the_bounds_of_a_square_wave():
    fields, series = run("square_wave")
    square = np.isin(np.arange(200), range(50, 110))
    np.testing.assert_allclose(series["mass"], 0.3, rtol=1e-6)
    assert -1e-3 < series["lowest"].min() < series["highest"].max() < 1 + 1e-3
    assert fields["fifth_order"].max() > 1.05
    assert abs(fields["by_weno"] - square).sum() < abs(fields["first_order"] - square).sum() / 4


def test_the_tsunami_keeps_its_volume_and_stays_off_the_land():
    from matplotlib.cbook import get_sample_data

    fields, series = run("tsunami")
    land = get_sample_data("topobathy.npz")["topo"] >= 0
    assert np.ptp(series["volume"]) < 1e-6 * series["volume"][0]
    assert not fields["eta"][land].any()
    assert not fields["u"][:, 1:][land].any()
    # 87 km of strait, 100 to 250 m deep, lie between the last two gauges.
    _, neah_bay, victoria = 10 * series["sea_level"].argmax(axis=0)
    assert np.sqrt(9.81 * 100) < 87e3 / (victoria - neah_bay) < np.sqrt(9.81 * 250)


def test_the_inversion_finds_the_anomaly():
    example = runpy.run_path(EXAMPLES / "inversion.py")
    simulation = halo.Simulation(example["wave_model"](cells=27), transport="serial")
    truth, found, misfits = example["invert"](simulation, shots=3)
    assert misfits[-1] < misfits[0] / 100
    assert np.linalg.norm(found - truth) < 0.3 * np.linalg.norm(truth - 2000)
