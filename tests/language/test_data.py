"""Inputs and initial values from files and arrays."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from support.small_models import fields_after, line, model_of, simulate, values_of

import halo
from halo.files.opening import Opened

GRID = {"y": line(4), "x": line(7, periodic=True)}
Y, X = np.arange(4) + 0.5, np.arange(7) + 0.5
PLANE = xr.DataArray(10 * Y[:, None] + X, {"y": Y, "x": X}, name="a")
SPLIT = {"y": 2, "x": 3}


def in_time(values, times, **attributes):
    return xr.DataArray(values, {"time": ("time", times, attributes)})


def test_data_is_matched_by_name_and_coordinate_in_every_format():
    Path("study/data").mkdir(parents=True)
    jumbled = PLANE.T.isel(y=slice(None, None, -1)).assign_coords(x=np.where(X > 4, X - 7, X))
    jumbled.sortby("x").to_netcdf("study/data/a.nc")
    jumbled.rename(x="lon").to_dataset().to_zarr("study/data/a.zarr", zarr_format=2)
    np.save("study/data/a.npy", PLANE.values.astype(">f4"))
    Path("study/model.yaml").write_text(
        """
        grid:
          y: {cells: 4, extent: [0, 4]}
          x: {cells: 7, extent: [0, 7], periodic: true}
        inputs:
          given: {file: data/a.nc}
        fields:
          a: {initial: {file: data/a.nc, variable: a}}
          b: {initial: {file: data/a.zarr, variable: a, dims: [x, y]}}
          c: {initial: {file: data/a.npy}}
          d: {initial: given}
          e:
        time: {dt: 1, steps: 1}
        """
    )
    simulation = halo.Simulation(halo.load("study/model.yaml"), blocks=SPLIT, backend="xla")
    for values in simulation.gather(simulation.initial_state({"e": jumbled})).values():
        np.testing.assert_array_equal(values, PLANE)


def test_a_block_reads_only_its_share(monkeypatch):
    sizes, read = [], Opened.read

    class Counting:
        def __init__(self, values):
            self.values, self.dtype = values, values.dtype

        def __getitem__(self, key):
            sizes[-1] += self.values[key].size
            return self.values[key]

    def counted(self, *arguments):
        sizes.append(0)
        return read(Opened(Counting(self.values)), *arguments)

    monkeypatch.setattr(Opened, "read", counted)
    np.save("a.npy", np.zeros(8000))
    simulate({"x": line(8000, periodic=True)}, {"a": {"initial": {"file": "a.npy"}}}, blocks=8)
    assert len(sizes) == 8
    assert 1000 <= min(sizes) <= max(sizes) < 1300


@pytest.mark.parametrize("backend", ["native", "xla"])
def test_inputs_are_linear_in_time_along_any_of_the_dimensions(backend):
    times = [13.0, 10.0, 10.5, 9.0]
    tide = in_time([6.0, 0, 1, -50], times)
    found = fields_after(
        3,
        GRID,
        {name: {"at": "u" if name == "c" else "h"} for name in "abcd"},
        SPLIT,
        backend,
        points={"wells": {"y": 0.5, "x": [0.5, 3.5]}},
        inputs={
            "tide": tide,
            "wind": PLANE * tide,
            "profile": PLANE.isel(x=0, drop=True),
            "rate": tide * xr.DataArray([1, 2], dims="wells"),
        },
        tendencies={"a": "tide", "b": "wind", "c": "profile", "d": "inject(wells, rate)"},
        time={"start": 10, "dt": 1, "steps": 3},
    )
    np.testing.assert_allclose(found["a"], 9)  # the integral of 2 (t - 10)
    np.testing.assert_allclose(found["b"], 9 * PLANE)
    np.testing.assert_allclose(found["c"].T, [3 * (10 * Y + 0.5)] * 7)
    np.testing.assert_allclose(found["d"][0], [9, 0, 0, 18, 0, 0, 0])


def test_an_input_gives_values_on_a_wall():
    faces = xr.DataArray(np.outer(np.arange(1, 6), X), dims=("y_f", "x"))
    boundary = {"south": {"dirichlet": "along"}, "north": {"dirichlet": "across"}}
    ghosts = "where(y < 2, shift(a, y, -1), shift(a, y, 1))"
    found = fields_after(
        0,
        GRID,
        {"a": {"boundary": boundary}, "ghosts": {"initial": ghosts}},
        SPLIT,
        inputs={"along": X, "across": faces},
    )
    np.testing.assert_array_equal(found["ghosts"][[0, -1]], [2 * X, 10 * X])


def test_times_are_converted_to_the_clock_of_the_model():
    dates = np.array(["2000-01-01T22", "2000-01-02T02"], "datetime64[ns]")
    inputs = {
        "a": in_time([0.0, 4], [22, 26], units="hours since 2000-01-01"),
        "b": in_time([0.0, 4], dates),
        "c": in_time([0.0, 4], [-60, 180], units="min"),
    }
    time = {"start": 3600, "dt": 1, "steps": 1, "units": "seconds since 2000-01-02"}
    assert values_of("abc", GRID, {"h": {}}, inputs=inputs, time=time) == [3, 3, 2]


def test_an_output_starts_the_next_run_at_any_of_its_times():
    sections = {"tendencies": {"u": "x"}, "time": {"dt": 1, "steps": 4}, "output": {"every": 2}}
    simulate({"x": line(3)}, {"u": {"at": "u"}}, **sections).run("first.zarr", progress=False)
    for start in (2, 3):
        fields = {"u": {"at": "u", "initial": {"file": "first.zarr", "variable": "u"}}}
        found = fields_after(0, {"x": line(3)}, fields, time={"start": start, "dt": 1, "steps": 1})
        np.testing.assert_allclose(found["u"], start * np.arange(4))


def test_gaps_are_refused_only_where_they_are_needed():
    land = PLANE.where(PLANE.y < 3)
    sections = {"inputs": {"wind": land * in_time([1, 1], [0, 1])}, "tendencies": {"a": "wind"}}
    found = fields_after(1, GRID, {"a": {"initial": land, "mask": "y < 3"}}, **sections)
    np.testing.assert_array_equal(found["a"], 2 * land.fillna(0))
    with pytest.raises(halo.InputError, match=r"inputs.wind: .* missing .* a at y = 3.5, x = 0.5"):
        simulate(GRID, {"a": {}}, **sections)
    with pytest.raises(halo.InputError, match=r"fields.a.initial: .* missing"):
        simulate(GRID, {"a": {"initial": np.ma.masked_invalid(land.values)}})


def test_a_gap_in_a_later_record_is_refused_only_if_the_run_reaches_it():
    def simulation(steps):
        sections = {"inputs": {"w": np.array([1, 2, np.nan, 4])}, "updates": [{"a": "a + w"}]}
        sections["inputs"] = {"w": halo.Data(array=sections["inputs"]["w"], dims=["time"])}
        return simulate({"x": line(1)}, {"a": {}}, time={"dt": 1, "steps": steps}, **sections)

    with pytest.raises(halo.InputError, match="missing"):
        simulation(3)
    short = simulation(2)
    state = short.advance(short.initial_state(), 2)
    assert short.gather(state)["a"] == 3
    with pytest.raises(halo.InputError, match="step 3 needs w at t = 2"):
        short.advance(state, 1)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (PLANE.isel(x=slice(6)), "its x has 6 values from 0.5 to 5.5"),
        (PLANE.assign_coords(y=Y + 0.25), "does not fit the grid"),
        (PLANE.assign_coords(y=[0.5, 1.5, 1.5, 3.5]), "does not fit the grid"),
        (PLANE.rename(x="column"), "dimension 'column'"),
        (PLANE.values.T, "fits nothing in the model"),
        (np.zeros(4), r"fits \(y\) and \(time\)"),
        (PLANE.astype(complex), "real numbers"),
        (in_time([1, 2], [0, 2]), "end at t = 2, and it is needed until t = 3"),
        (in_time([1, 2], [1, 9]), "start at t = 1"),
        (in_time([1, 2, 3], [0, 9, 9]), "times repeat"),
        (in_time([1, 2], [0, 9], units="days since 2000-01-01"), "no stated units"),
        ({"file": "absent.nc"}, "there is no file"),
        ({"file": "text.nc"}, "cannot read text.nc"),
        ({"file": "text.npy"}, "cannot read text.npy"),
        ({"file": "."}, "cannot read"),
        ({"file": "two.nc"}, "needs a `variable`"),
        ({"file": "two.nc", "variable": "dept"}, "Did you mean 'depth'"),
        ("two.nc", "Write {file"),
        (PLANE.assign_coords(x=X - 0.5), r"this is at u .*\n.*\n.*\n.*avg\(w, x\)"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_data_that_does_not_fit_is_refused(data, words):
    for name in ("text.nc", "text.npy"):
        Path(name).write_text("1, 2, 3\n")
    xr.Dataset({"depth": PLANE, "wind": PLANE}).to_netcdf("two.nc")
    with pytest.raises(halo.InputError, match=words):
        model_of(
            GRID, {"a": {}}, inputs={"w": data}, tendencies={"a": "w"}, time={"dt": 1, "steps": 3}
        )
