"""`--at` on periodic axes and with months, and `--set` on a list of outputs."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import halo
from halo.plot.records import PERIOD_END, PERIOD_START
from halo.plot.slices import axis_periods, sliced


@pytest.mark.parametrize(("text", "centre"), [("-15", 345), ("-40", 315), ("370", 15)])
def test_a_slice_wraps_round_a_periodic_axis(text, centre):
    faces = np.arange(0.0, 360, 30)
    dataset = xr.Dataset(
        {"h": ("x", faces)}, {"x": faces + 15, "x_f": faces}, {"halo_periodic_axes": "x"}
    )
    assert sliced(dataset.h, "x", text, axis_periods(dataset)).x == centre


def test_a_month_picks_its_first_record_or_its_own_mean():
    ends = np.array([31.0, 59, 90])
    data = xr.DataArray(ends, {"time": ("time", ends, {"units": "days since 2001-01-01"})})
    assert sliced(data, "time", "2001-02", {}) == 31
    means = data.assign_coords({PERIOD_START: ("time", [0, 31, 59]), PERIOD_END: ("time", ends)})
    assert sliced(means, "time", "2001-02", {}) == 59


def test_an_override_of_a_list_of_outputs_is_told_to_pick_one():
    Path("m.yaml").write_text(
        "grid: {x: {cells: 1, extent: [0, 1]}}\nfields: {h: }\ntime: {dt: 1, steps: 3}\n"
        "output: [{every: 1}, {path: b.nc}]"
    )
    with pytest.raises(halo.InputError, match=r"as in output\.0\.every"):
        halo.load("m.yaml", {"output.every": 3})
    assert halo.load("m.yaml", {"output.0.every": 3}).output[0].every == 3
