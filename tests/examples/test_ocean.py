"""The three-dimensional ocean: what it keeps, where it goes, and its splits and derivatives."""

import functools

import jax
import numpy as np
import pytest
import xarray
from support import EXAMPLES, ROOT
from support.ranks import on_ranks

import halo

RADIUS, OMEGA, DEPTH = 6.371e6, 7.292e-5, 4000
SMALL = {"grid.z.cells": 5, "grid.y.cells": 21, "grid.x.cells": 13, "parameters.viscosity": 1e6}
STEPS = 48


def ocean(overrides=None, **how):
    model = halo.load(EXAMPLES / "ocean.yaml", overrides)
    return halo.Simulation(model, backend="native", **({"transport": "serial"} | how))


@functools.cache
def small():
    return ocean(SMALL)


def after_a_day(simulation, fields=None, parameters=None):
    return simulation.advance(simulation.initial_state(fields, parameters), STEPS)


def assert_kept(dataset):
    """The volume and the salt, added up by xarray."""
    rise = dataset.eta.weighted(dataset.cell_area).mean(["y", "x"])
    assert abs(dataset.eta[-1]).max() > 0.01
    assert abs(rise).max() < 1e-13
    salt = (dataset.S * dataset.cell_volume).sum(["z", "y", "x"])
    assert abs(dataset.S[-1] - dataset.S[0]).max() > 1e-4
    np.testing.assert_allclose(salt, float(salt[0]), rtol=1e-12)


def test_it_keeps_its_volume_and_salt_and_without_restoring_its_heat():
    simulation, calm = small(), {"restoring": 0.0}
    first, last = simulation.initial_state(), after_a_day(simulation, parameters=calm)
    assert simulation.evaluate("amax(abs(eta))", last) > 0.01
    assert abs(simulation.evaluate("mean(eta)", last)) < 1e-16
    before, after = simulation.gather(first), simulation.gather(last)
    heights = np.diff(-DEPTH * np.linspace(1, 0, 6) ** 2)
    volumes = np.outer(heights, np.diff(np.sin(np.radians(np.linspace(-60, 60, 22)))))[..., None]
    for name in "TS":
        assert abs(after[name] - before[name]).max() > 1e-4
        assert (after[name] * volumes).sum() == pytest.approx((before[name] * volumes).sum(), 1e-14)


def test_a_uniform_salinity_stays_uniform():
    salinity = small().gather(after_a_day(small(), {"S": np.full((5, 21, 13), 35.0)}))["S"]
    assert 0.5 < (salinity != 0).mean() < 1
    np.testing.assert_allclose(salinity[salinity != 0], 35, rtol=1e-13)


def test_the_readme_shows_the_example_as_it_is():
    assert (EXAMPLES / "ocean.yaml").read_text() in (ROOT / "README.md").read_text()


@pytest.mark.long
@pytest.mark.optimised
def test_in_a_year_it_spins_up_gyres_and_a_circumpolar_current():
    dataset = ocean().run("ocean.zarr", progress=False).load()
    assert dataset.time[-1] == 365 * 86400
    assert_kept(dataset)
    assert dataset.transport[-1] > 2e7

    # Sverdrup's balance holds where the floor is flat, but the ridge has a say further west.
    for latitude in (-21, 21):
        lat, width = np.radians(latitude), np.radians(1.5) * RADIUS
        stress = -0.1 / 1026 * np.cos(4.5 * (lat + np.array([-1e-4, 1e-4])))
        curl = -np.diff(stress * np.cos(lat + np.array([-1e-4, 1e-4])))[0] / 2e-4 / np.cos(lat)
        northward = dataset.V[-3:].mean("time").sel(y_f=latitude)
        interior = float(northward.sel(x=slice(45, 57)).mean())
        assert interior == pytest.approx(curl / (2 * OMEGA * np.cos(lat)), rel=0.15)
        along_the_coast = float(northward.sel(x=slice(0, 9)).sum()) * width * np.cos(lat)
        assert along_the_coast * np.sign(latitude) > 1e7


@pytest.mark.long
def test_a_restart_on_another_split_gives_the_same_bits():
    def run(path, steps, resume=False, **how):
        settings = SMALL | {"time.steps": steps, "output.every": 12, "checkpoint.every": 12}
        return ocean(settings, **how).run(path, resume=resume, progress=False).load()

    whole = run("whole.zarr", STEPS)
    assert_kept(whole)
    run("broken.zarr", 24, transport="shard_map", blocks={"y": 2, "x": 3})
    resumed = run("broken.zarr", STEPS, True, transport="shard_map", blocks={"z": 2, "y": 2})
    xarray.testing.assert_equal(resumed, whole)


POINT = {"wind": 0.1, "drag": 1e-3}
SIZES = 0.02 / 2 ** np.arange(3)


def on_two_ranks():
    """The fields; and the transport with its gradient, and then with each parameter changed."""
    simulation = ocean(SMALL, transport="mpi4jax", blocks={"y": 2})

    def transport(parameters):
        state = after_a_day(simulation, parameters=parameters)
        return simulation.evaluate(simulation.model.output.series["transport"], state)

    value, gradient = jax.jit(jax.value_and_grad(transport))(POINT)
    changed = {
        name: [float(transport(POINT | {name: POINT[name] * (1 + size)})) for size in SIZES]
        for name in POINT
    }
    fields = simulation.gather(after_a_day(simulation))
    return fields, float(value), jax.tree.map(float, gradient), changed


@pytest.mark.long
def test_under_mpi_it_has_the_serial_bits_and_its_transport_passes_a_taylor_test():
    first, second = on_ranks(2, on_two_ranks, timeout=900)
    np.testing.assert_equal(first, second)
    fields, value, gradient, changed = first
    np.testing.assert_equal(fields, small().gather(after_a_day(small())))
    assert gradient["wind"] > 0
    for name in POINT:
        linear = gradient[name] * POINT[name] * SIZES
        remainders = abs(np.array(changed[name]) - value - linear)
        assert (remainders < 0.01 * abs(linear)).all()
        np.testing.assert_allclose(np.log2(remainders[:-1] / remainders[1:]), 2, atol=0.1)
