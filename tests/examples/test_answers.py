"""Each example against its known answer. Those that are slow in full run on fewer cells."""

import runpy

import numpy as np
import pytest
import xarray as xr
from scipy.special import eval_legendre, jn_zeros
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


@pytest.mark.long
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


@pytest.mark.long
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


def test_the_tsunami_loses_only_what_flows_out_and_stays_off_the_land():
    from matplotlib.cbook import get_sample_data

    outflow = (
        "integral(edge(avg(depth, y) * v, y, high) - edge(avg(depth, y) * v, y, low))"
        " - integral(edge(avg(depth, x) * u, x, low))"
    )
    budget = {"fields.lost": {"axes": []}, "tendencies.lost": outflow, "output.series.lost": "lost"}
    fields, series = run("tsunami", budget | {"dtype": "float64"})
    land = get_sample_data("topobathy.npz")["topo"] >= 0
    assert np.ptp(series["volume"] + series["lost"]) < 1e-12 * series["volume"][0]
    assert series["lost"][-1] > 0.5 * series["volume"][0]
    assert not fields["eta"][land].any()
    assert not fields["u"][:, 1:][land].any()
    # 87 km of strait, 100 to 250 m deep, lie between the last two gauges.
    has_arrived = series["sea_level"] > series["sea_level"].max(axis=0) / 2
    _, neah_bay, victoria = 10 * has_arrived.argmax(axis=0)
    assert np.sqrt(9.81 * 100) < 87e3 / (victoria - neah_bay) < np.sqrt(9.81 * 250)


@pytest.mark.long
def test_the_inversion_finds_the_anomaly_and_the_wavelet():
    example = runpy.run_path(EXAMPLES / "inversion.py")
    simulation = halo.Simulation(example["wave_model"](cells=27), transport="serial")
    true, recovered, misfits = example["invert"](simulation, shots=3, iterations=15)
    (truth, wavelet), (found, found_wavelet) = true, recovered
    assert misfits[-1] < misfits[0] / 10_000
    assert abs(found_wavelet - wavelet).max() < 0.01
    assert np.linalg.norm(found - truth) < 0.3 * np.linalg.norm(truth - 2000)


# The known errors on the sphere are for this Coriolis term, which weighs a flux by its side.
WEIGHTED = {"tendencies.u": "-diff(bernoulli, x) + avg(q * avg(flux_y * dx, x), y) / dx"}


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def mountain(rows, overrides):
    """The cells beside the poles narrow as the square of the spacing, and the step with them."""
    sizes = {"grid.y.cells": rows, "grid.x.cells": 2 * rows, "time.dt": 80 * (32 / rows) ** 2}
    return run("mountain", sizes | overrides)


def error_of_steady_flow(rows, overrides):
    """Williamson's case 2, which has no mountain: the largest relative error of h in five days."""
    settings = {"speed": 2 * np.pi * 6.37122e6 / (12 * 86400), "depth": 29400 / 9.80616, "peak": 0}
    exact = "(29400 - (6.37122e6 * 7.292e-5 * speed + speed**2 / 2) * sin(y * pi/180)**2) / g"
    steady = {f"parameters.{name}": value for name, value in settings.items()} | {
        "dtype": "float64",
        "time.end": 5 * 86400,
        "output.series.error": f"sqrt(integral((h - {exact})**2) / integral(({exact})**2))",
    }
    return mountain(rows, steady | overrides)[1]["error"].max()


@pytest.mark.parametrize(("rows", "error"), [(16, 1.11e-3), long(32, 2.77e-4), long(64, 6.88e-5)])
def test_a_steady_flow_round_the_globe_has_the_known_error(rows, error):
    assert error_of_steady_flow(rows, WEIGHTED) == pytest.approx(error, rel=0.005)


@pytest.mark.long
def test_a_steady_flow_round_the_globe_converges_at_second_order():
    errors = np.array([error_of_steady_flow(rows, {}) for rows in (16, 32, 64)])
    assert (errors < [1.11e-3, 2.77e-4, 6.88e-5]).all()
    assert np.log2(errors[:-1] / errors[1:]) == pytest.approx([2, 2], abs=0.1)


@pytest.mark.parametrize(
    ("rows", "overrides", "metres"),
    [(32, {}, 25), (32, WEIGHTED, 10), long(64, {}, 15)],
)
def test_the_flow_over_the_mountain_nears_the_extremes_of_a_spectral_run(rows, overrides, metres):
    fields, series = mountain(rows, overrides)
    latitude, longitude = (np.pi / rows * (np.arange(n) + 0.5) for n in (rows, 2 * rows))
    distance = np.hypot(longitude - 3 * np.pi / 2, latitude[:, None] - np.pi / 2 - np.pi / 6)
    surface = fields["h"] + 2000 * np.maximum(0, 1 - distance / (np.pi / 9))
    assert (surface.min(), surface.max()) == pytest.approx((5030.9, 5953.7), abs=metres)
    assert np.ptp(series["volume"]) < 1e-12 * series["volume"][0]


def test_the_ekman_layer_converges_to_the_exact_spiral():
    errors = []
    for count in (16, 32):
        fields, _ = run("ekman_layer", cells("z", count))
        faces = 3000 * np.expm1(np.linspace(0, 3, count + 1)) / np.expm1(3)
        exact = 10 - 10 * np.exp(-(1 + 1j) * (faces[1:] + faces[:-1]) / 2 / np.sqrt(1e5))
        errors.append(abs(fields["u"] + 1j * fields["v"] - exact).max())
    assert errors[1] < 0.02
    assert np.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.1)


def test_the_can_cools_as_the_bessel_series_says():
    zeros, odd, spread = jn_zeros(0, 20), np.pi * np.arange(1, 40, 2), 1.4e-7 * 3600
    radial = np.sum(4 / zeros**2 * np.exp(-spread * (zeros / 0.04) ** 2))
    exact = 80 * radial * np.sum(8 / odd**2 * np.exp(-spread * (odd / 0.12) ** 2))
    runs = [run("cooling_can", cells("r", n) | cells("z", 3 * n))[1] for n in (8, 16)]
    errors = [abs(series["average"][-1] / exact - 1) for series in runs]
    assert errors[1] < 5e-3
    assert np.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.05)


def test_the_arctic_wave_crosses_the_pole_as_on_a_bare_sphere():
    fields, series = run("arctic_wave")
    # The hump as a sum of Legendre polynomials, each of which rings at its own frequency.
    degrees, (nodes, weights) = np.arange(100), np.polynomial.legendre.leggauss(400)
    modes = eval_legendre(degrees[:, None], nodes)
    amplitudes = (degrees + 0.5) * (modes @ (weights * np.exp(100 * (nodes - 1))))
    frequencies = np.sqrt(9.81 * 4000 * degrees * (degrees + 1)) / 6371e3
    at_gauge = amplitudes * eval_legendre(degrees, np.cos(np.radians(25)))
    exact = np.cos(np.outer(60 * np.arange(401), frequencies)) @ at_gauge
    assert abs(series["sea_level"][:, 0] - exact).max() < 0.02 * exact.max()
    assert np.ptp(series["volume"]) < 1e-6 * series["volume"][0]
    assert not fields["eta"][35:, [0, 89, 90, 179]].any()  # the cells that touch the two poles


def test_the_arctic_grid_is_what_its_script_makes():
    axes = runpy.run_path(EXAMPLES / "arctic_wave_grid.py")["AXES"]
    stored = xr.load_dataset(EXAMPLES / "arctic_wave_grid.nc")
    xr.testing.assert_allclose(stored, halo.tripolar(axes, join=50)[list(stored)], rtol=1e-6)
