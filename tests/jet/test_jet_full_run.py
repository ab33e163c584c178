"""Ten days of the jet, as the command runs it, and the dataset that it leaves."""

import subprocess
import sys

import numpy as np
import pytest
import xarray
import xgcm
import yaml
from support import EXAMPLES, numpy_jet

pytestmark = pytest.mark.optimised

MODEL = EXAMPLES / "shallow_water.yaml"


def check_physics(dataset):
    assert dataset.h.min() > 80
    assert dataset.h.max() < 115
    mass = dataset.h.astype("float64").sum(["y", "x"])
    assert abs(mass / mass[0] - 1).max() < 1e-6

    # The flow across the jet starts at zero, and ends with five waves along it.
    across = dataset.v.isel(time=-1)
    power = (abs(np.fft.rfft(across.values, axis=1)) ** 2).sum(axis=0)
    assert np.argmax(power) == 5
    assert abs(across).max() > 2

    # Each wave has rolled up into a closed low and a closed high, beyond the levels at the walls.
    h = dataset.h.isel(time=-1).values
    for in_an_eddy in (h.min(axis=0) < h[-1].mean() - 3, h.max(axis=0) > h[0].mean() + 2):
        assert np.count_nonzero(in_an_eddy & ~np.roll(in_an_eddy, 1)) == 5


def check_smoothness(dataset):
    # Neighbours differ by a tenth of the vorticity's spread. With nu = 5, which leaves noise at
    # the scale of the grid, they differ by nine tenths.
    vorticity = dataset.vorticity.isel(time=-1).values
    for axis in (0, 1):
        assert np.diff(vorticity, axis=axis).std() < 0.2 * vorticity.std()


def check_layout(dataset):
    assert dict(dataset.sizes) == {"time": 41, "y": 180, "y_f": 181, "x": 360, "x_f": 360}
    assert {name: dataset[name].dims[1:] for name in ("h", "u", "v", "vorticity")} == {
        "h": ("y", "x"),
        "u": ("y", "x_f"),
        "v": ("y_f", "x"),
        "vorticity": ("y_f", "x_f"),
    }
    assert (dataset.h.dtype, dataset.time.dtype) == (np.float32, np.float64)
    np.testing.assert_array_equal(dataset.time, np.arange(41) * 21600)
    np.testing.assert_array_equal(dataset.x, 2500 + 5000 * np.arange(360))
    np.testing.assert_array_equal(dataset.y_f, 5000 * np.arange(181))
    assert [dataset[name].units for name in ("h", "u", "x", "time")] == ["m", "m s-1", "m", "s"]
    assert "CF-" in dataset.Conventions
    assert dataset.halo_format_version == 1
    assert yaml.safe_load(dataset.halo_model) == yaml.safe_load(MODEL.read_text())
    assert not dataset.v.isel(y_f=[0, -1]).any()
    np.testing.assert_allclose(dataset.h[0], numpy_jet.initial(180, 360)["h"], atol=1e-4)
    last = dataset.isel(time=-1)
    expected = numpy_jet.vorticity(last.u.values, last.v.values)
    np.testing.assert_allclose(last.vorticity, expected, atol=1e-9)


def check_xgcm(dataset):
    grid = xgcm.Grid(dataset)
    assert {name: dict(axis.coords) for name, axis in grid.axes.items()} == {
        "X": {"center": "x", "left": "x_f"},
        "Y": {"center": "y", "outer": "y_f"},
    }
    assert grid.diff(dataset.v, "Y").dims == ("time", "y", "x")


@pytest.mark.long
def test_the_jet_rolls_up_into_five_pairs_of_eddies():
    # One block: two would wait on each other whenever other tests are using the cores.
    command = [sys.executable, "-m", "halo", "run", MODEL, "--blocks", "1"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert result.returncode == 0, result.stderr
    assert result.stdout == ""
    assert "43200 steps in" in result.stderr.splitlines()[-1]
    assert "steps/s" in result.stderr.splitlines()[-1]
    with xarray.open_dataset("shallow_water.zarr") as dataset:
        check_physics(dataset)
        check_smoothness(dataset)
        check_layout(dataset)
        check_xgcm(dataset)
