"""The models that solve an equation in each step, against their known answers."""

import numpy as np
import pytest
from support import EXAMPLES
from support.mitgcm_gyre import PRINTED, gyre_model
from support.ranks import on_ranks

import halo

pytestmark = pytest.mark.optimised
on_both_transports = pytest.mark.parametrize("transport", ["shard_map", "mpi4jax"])


def example(name, overrides=None):
    return halo.load(EXAMPLES / f"{name}.yaml", overrides)


def finish(simulation, parameters=None):
    """The last fields, and the series."""
    time = simulation.model.time
    state = simulation.initial_state(parameters=parameters)
    state, series = simulation.record(state, time.steps or round(time.end / time.dt))
    return simulation.gather(state) | {name: np.asarray(each) for name, each in series.items()}


def finish_on(transport, model, blocks):
    return finish(halo.Simulation(model, transport=transport, blocks=blocks, backend="native"))


def on_uneven_split(model, transport, axis, count=3):
    assert model.grid[axis].cells % count
    if transport == "mpi4jax":
        return on_ranks(count, finish_on, transport, model, {axis: count}, timeout=900)[0]
    return finish_on(transport, model, {axis: count})


@pytest.mark.parametrize(
    ("transport", "land", "count"),
    [
        ("shard_map", 0, 7),
        pytest.param("shard_map", 1, 3, marks=pytest.mark.long),
        pytest.param("mpi4jax", 1, 3, marks=pytest.mark.long),
    ],
)
def test_the_gyre_has_the_extremes_that_mitgcm_prints(transport, land, count):
    fields = on_uneven_split(gyre_model(land), transport, "y", count)
    found = {
        f"{extreme.__name__} {name}": extreme(values)
        for name, values in fields.items()
        for extreme in (np.min, np.max)
    }
    print({key: found[key] / value - 1 for key, value in PRINTED.items()})
    assert {key: found[key] for key in PRINTED} == pytest.approx(PRINTED, rel=1e-6, abs=0)


@pytest.mark.long
@on_both_transports
def test_the_cavity_has_the_vortex_of_a_spectral_run(transport):
    end = on_uneven_split(example("lid_driven_cavity"), transport, "y")
    print(end["psi"].min(), end["u"][:, 64].min())
    assert end["psi"].min() == pytest.approx(-0.1189366, rel=0.02)
    assert end["u"][:, 64].min() == pytest.approx(-0.3885698, rel=0.02)
    assert abs(np.diff(end["u"], axis=1) + np.diff(end["v"], axis=0)).max() < 1e-12


@pytest.mark.long
@on_both_transports
def test_the_taylor_green_vortex_decays_as_in_a_spectral_run(transport):
    series = on_uneven_split(example("taylor_green"), transport, "z")
    energy, dissipation = series["energy"], series["dissipation"]
    print(dissipation.max(), dissipation.argmax() * 0.025, energy[200])
    assert dissipation.max() == pytest.approx(0.0128575, rel=0.1)
    assert energy[200] == pytest.approx(0.118436, rel=0.005)  # at t = 5
    # Centred advection keeps the energy, so only viscosity takes it.
    assert energy[0] - energy[-1] == pytest.approx(np.trapezoid(dissipation, dx=0.025), rel=0.005)


@pytest.mark.long
@on_both_transports
def test_the_cylinder_has_the_known_drag(transport):
    drag = on_uneven_split(example("cylinder"), transport, "x")["drag"]
    print(drag[-1])
    assert drag[-1] == pytest.approx(5.57954, rel=0.03)
    assert np.ptp(drag[-160:]) < 1e-3 * drag[-1]


def phillips_growth(k, shear=1, beta=0.3, drag=0.6):
    """The growth rate of the wave exp(ikx), from the linear equations for q1 and q2."""
    inversion = np.linalg.inv([[-(k**2) - 0.5, 0.5], [0.5, -(k**2) - 0.5]])
    by_psi = np.diag([-1j * k * (beta + shear), -1j * k * (beta - shear) + drag * k**2])
    by_q = np.diag([-1j * k * shear, 1j * k * shear])
    return np.linalg.eigvals(by_q + by_psi @ inversion).real.max()


@pytest.mark.long
def test_a_wave_on_two_layers_grows_at_the_rate_of_linear_theory():
    k, errors = 2 * np.pi / 10, []
    for cells in (16, 32):
        wave = {"grid.x.cells": cells, "grid.x.extent": [0, 10], "grid.y.cells": 3}
        wave |= {"fields.q1.initial": f"1e-9 * sin({k} * x)", "fields.q2.initial": 0}
        model = example("two_layer_qg", wave | {"time.dt": 0.1, "time.end": 30})
        energy = finish_on("serial", model, 1)["energy"]
        errors.append(np.log(energy[300] / energy[200]) / 20 / phillips_growth(k) - 1)
    print(errors)
    assert abs(errors[1]) < 0.02
    assert np.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.1)


def critical_rayleigh_number(cells):
    """Where a pair of rolls, of the wavenumber that grows first, neither grows nor dies."""
    rolls = {
        "dtype": "float64",
        "grid.z.cells": cells,
        "grid.x.cells": 2 * cells,
        "grid.x.extent": [0, 2 * np.pi / 3.117],
        "fields.T.initial": "0.5 - z + 1e-6 * cos(3.117 * x) * sin(pi * z)",
        "output.series.speed": "sqrt(mean(w**2))",
        "time.dt": 4 / cells**2,
        "time.end": 16,
    }
    simulation = halo.Simulation(example("rayleigh_benard", rolls), transport="serial")
    numbers = (1700, 1720)
    speeds = [finish(simulation, {"rayleigh": number})["speed"] for number in numbers]
    growths = [np.log(speed[-1] / speed[-2]) for speed in speeds]
    assert growths[0] < 0 < growths[1]
    return np.interp(0, growths, numbers)


@pytest.mark.long
def test_convection_sets_in_at_the_critical_rayleigh_number():
    errors = [critical_rayleigh_number(cells) / 1707.76 - 1 for cells in (16, 32)]
    print(errors)
    assert abs(errors[1]) < 3e-4
    assert np.log2(errors[0] / errors[1]) == pytest.approx(2, abs=0.3)
