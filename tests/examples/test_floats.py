"""Floats in the jet keep their potential vorticity, which a moored instrument sees change."""

import numpy as np
import pytest
from support import EXAMPLES

import halo

pytestmark = pytest.mark.optimised

WAVELENGTH = 360e3  # the jet repeats after this, so one fifth of its channel is enough


def drift(spacing):
    """The series of 42 hours without viscosity, on blocks whose edge lies along the jet."""
    release = {"x": 180e3, "y": {"from": 370e3, "to": 530e3, "count": 33}}
    overrides = {
        "grid.x.extent": [0, WAVELENGTH],
        "grid.x.cells": round(WAVELENGTH / spacing),
        "grid.y.cells": round(900e3 / spacing),
        "time.dt": spacing / 250,
        "parameters.nu": 0,
        "points.moorings": release,
        "output.series.moored_q": "sample(q, moorings)",
    }
    model = halo.load(EXAMPLES / "floats.yaml", overrides)
    simulation = halo.Simulation(model, transport="serial", blocks={"y": 2})
    series = simulation.record(simulation.initial_state(), round(42 * 3600 / model.time.dt))[1]
    return {name: np.asarray(values) for name, values in series.items()}


def change(q):
    """The RMS change from the first values to the last, over the spread of the first."""
    return np.sqrt(np.mean((q[-1] - q[0]) ** 2)) / q[0].std()


# What the floats lose is the scheme's error, so it shrinks with the cells.
@pytest.mark.parametrize(
    ("spacing", "lost"), [(10e3, 0.1), pytest.param(5e3, 0.05, marks=pytest.mark.long)]
)
def test_they_keep_their_potential_vorticity_across_the_seam_and_the_blocks(spacing, lost):
    series = drift(spacing)
    laps = (np.diff(series["float_x"], axis=0) < -WAVELENGTH / 2).sum(axis=0)
    assert laps.max() == 4  # 10 m/s for 42 hours is 4.2 wavelengths
    crossed = (series["float_y"].min(axis=0) < 449e3) & (series["float_y"].max(axis=0) > 451e3)
    assert crossed.any()
    assert change(series["float_q"]) < lost
    assert change(series["moored_q"]) > 0.5


def test_the_jet_is_that_of_the_shallow_water_example():
    floats, jet = (halo.load(EXAMPLES / f"{name}.yaml") for name in ("floats", "shallow_water"))
    for section in ("grid", "parameters", "fields", "define", "tendencies"):
        assert getattr(floats, section) == getattr(jet, section)
