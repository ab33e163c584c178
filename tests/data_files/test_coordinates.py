"""Auxiliary and scalar coordinates say where and when data lies."""

import numpy as np
import pytest
import xarray as xr
from support.data_values import read_along_x, read_at
from support.small_models import fields_after, line, model_of

import halo

CLOCK = "seconds since 2001-01-01"
HOURS = np.arange(12)
XTIME = ("Time", np.float32(60 * HOURS), {"units": "minutes since 2001-01-01 00:00:00"})
TIMES = ("Time", np.array([f"2001-01-01_{hour:02}:00:00" for hour in HOURS], "S19"))
DATES = np.datetime64("2001-01-01", "s") + HOURS * np.timedelta64(1, "h")
X = np.arange(3) + 0.5


def hourly(coords=None, **others):
    """A file whose variable holds its own time in seconds."""
    xr.Dataset({"a": ("Time", 3600.0 * HOURS), **others}, coords).to_netcdf("a.nc")
    return {"file": "a.nc", "variable": "a", "dims": ["time"]}


@pytest.mark.parametrize(
    ("coords", "others"),
    [
        ({"XTIME": XTIME}, {"Times": TIMES}),
        ({}, {"XTIME": XTIME}),
        ({}, {"Times": TIMES}),
        ({"XTIME": ("Time", 3600 * HOURS)}, {}),
        ({"XTIME": XTIME, "Time": HOURS}, {}),
        ({"valid": ("Time", DATES), "Time": ("Time", HOURS + 6, {"units": "hours"})}, {}),
        ({"lead": ("Time", HOURS, {"units": "hours"})}, {}),
        ({"Time": DATES, "lead": ("Time", HOURS + 6, {"units": "hours"})}, {}),
        (
            {
                "Time": ("Time", DATES - 3600, {"standard_name": "forecast_reference_time"}),
                "valid": ("Time", DATES),
            },
            {},
        ),
    ],
    ids=[
        "listed",
        "unlisted",
        "text",
        "no units",
        "beside a counter",
        "beside a duration",
        "a duration",
        "main before auxiliary",
        "forecast",
    ],
)
def test_the_times_are_found_in_whichever_variable_holds_them(coords, others):
    assert read_at(540, CLOCK, dt=60, a=hourly(coords, **others)) == pytest.approx([540])


def test_an_auxiliary_time_counts_in_memory_too():
    data = xr.DataArray(3600.0 * HOURS, {"XTIME": XTIME}, "Time")
    assert read_at(540, "s", dt=60, a=halo.Data(array=data, dims=["time"])) == pytest.approx([540])


def test_unclear_times_are_refused_until_one_is_marked():
    marked = {"standard_name": "time"}
    two = {"begun": ("Time", DATES - 3600), "ended": ("Time", DATES)}
    with pytest.raises(halo.InputError, match="could be those in begun or ended"):
        read_at(540, CLOCK, a=hourly(two))
    assert read_at(540, CLOCK, a=hourly(two | {"ended": (*two["ended"], marked)})) == [540]
    assert read_at(540, CLOCK, a=hourly({"clock": ("Time", 3600 * HOURS, marked)})) == [540]


@pytest.mark.parametrize("times", [[0.0, 1, 2], [0, 1, 2]], ids=["floats", "integers"])
@pytest.mark.parametrize("label", [([0, 8.0, 9], {"units": "hours"}), (DATES[:3],)])
def test_times_that_rise_by_one_do_not_give_way_to_a_label(times, label, caplog):
    data = xr.DataArray([0.0, 1, 2], {"time": times, "label": ("time", *label)}, "time")
    assert read_at(1, None, a=data) == [1]
    assert not caplog.text


def test_float_times_are_never_mere_numbering(caplog):
    assert read_at(1, CLOCK, a=hourly({"XTIME": XTIME, "Time": 1.0 * HOURS})) == [3600]
    assert "its XTIME may hold the times" in caplog.text


def test_a_coordinate_that_may_or_may_not_hold_the_times_is_announced(caplog):
    assert read_at(540, CLOCK, a=hourly({"step": ("Time", HOURS + 10)})) == [0]
    assert "its step may hold the times" in caplog.text
    assert read_at(540, CLOCK, a=hourly({"lead": ("Time", HOURS, {"units": "hours"})})) == [540]
    assert "the durations in lead are taken as the times" in caplog.text


def test_records_with_no_times_follow_the_steps():
    labels = {"step": ("Time", HOURS), "depth": ("Time", 2.0 * HOURS, {"units": "m"})}
    assert read_at(540, CLOCK, a=hourly(labels)) == [0]


def along_i(**coords):
    return halo.Data(array=xr.DataArray([1.0, 2, 3], coords, "i"), dims=["x"])


@pytest.mark.parametrize("counter", [{}, {"i": [1, 2, 3]}], ids=["alone", "beside a counter"])
@pytest.mark.parametrize("name", ["x", "xc"])
def test_an_auxiliary_coordinate_orders_an_axis(name, counter):
    data = along_i(**{name: ("i", X[::-1])}, **counter)
    np.testing.assert_array_equal(read_along_x(data, 3), [3, 2, 1])


@pytest.mark.parametrize(
    ("name", "attrs"),
    [
        ("x", {}),
        ("xc", {"axis": "X"}),
        ("xc", {"standard_name": "projection_x_coordinate"}),
        ("xc", {"units": "m"}),
    ],
)
def test_a_coordinate_that_claims_to_be_the_axis_must_fit_or_be_dropped(name, attrs):
    with pytest.raises(halo.InputError, match=rf"{name} has 3 values from 10.5 .*\n.*drop {name}"):
        read_along_x(along_i(**{name: ("i", X + 10, attrs)}), 3, units="m")
    np.testing.assert_array_equal(read_along_x(along_i(), 3), [1, 2, 3])


@pytest.mark.parametrize(
    ("label", "is_doubtful"),
    [(([101, 102, 103],), False), (([10.0, 20, 35],), True), ((X / 1e3, {"units": "km"}), True)],
)
def test_other_coordinates_that_do_not_fit_leave_the_stored_order(label, is_doubtful, caplog):
    np.testing.assert_array_equal(read_along_x(along_i(label=("i", *label)), 3), [1, 2, 3])
    assert ("its label does not fit the grid" in caplog.text) == is_doubtful


def test_a_coordinate_of_another_quantity_does_not_place_the_data(caplog):
    east = along_i(lon=("i", X + 10, {"units": "degrees_east"}))
    np.testing.assert_array_equal(read_along_x(east, 3, units="m"), [1, 2, 3])
    assert not caplog.text
    west = along_i(lon=("i", 10 - X, {"units": "degrees_east"}))
    np.testing.assert_array_equal(read_along_x(west, 3), [1, 2, 3])
    assert "its lon falls" in caplog.text


def test_coordinates_of_several_dimensions_count_if_they_are_straight():
    def initial(lat):
        dims = ("Time", "south_north", "west_east")
        coords = {"XLAT": (dims, [lat], {"units": "degree_north"})}
        xr.Dataset({"a": (dims, [[[1, 2, 3], [4, 5, 6]]])}, coords).to_netcdf("a.nc")
        fields = {"a": {"initial": {"file": "a.nc", "dims": ["time", "y", "x"]}}}
        return fields_after(0, {"y": line(2), "x": line(3)}, fields)["a"]

    np.testing.assert_array_equal(initial([[1.5] * 3, [0.5] * 3]), [[4, 5, 6], [1, 2, 3]])
    np.testing.assert_array_equal(initial([[40, 41, 42], [41, 42, 43]]), [[1, 2, 3], [4, 5, 6]])
    curved = xr.DataArray(np.ones((2, 3)), {"x": (("y", "i"), [X, X + 0.3])}, ("y", "i"))
    with pytest.raises(halo.InputError, match="x also varies along y"):
        model_of(
            {"y": line(2), "x": line(3)},
            {"a": {"initial": halo.Data(array=curved, dims=["y", "x"])}},
        )


def test_a_scalar_coordinate_stands_for_an_axis_of_one_cell():
    def initial(y):
        row = xr.DataArray([1, 2, 3], {"x": X, "y": y, "time": DATES[3]}, "x")
        return fields_after(0, {"y": line(1), "x": line(3)}, {"a": {"initial": row}})["a"]

    np.testing.assert_array_equal(initial(0.5), [[1, 2, 3]])
    with pytest.raises(halo.InputError, match="with no y"):
        initial(7.5)


def test_packed_coordinates_are_unpacked():
    attrs = {"scale_factor": 0.5, "valid_range": [0, 1]}
    xr.Dataset({"a": ("x", [1, 2, 3])}, {"x": ("x", np.int16([5, 3, 1]), attrs)}).to_netcdf("a.nc")
    np.testing.assert_array_equal(read_along_x({"file": "a.nc"}, 3), [3, 2, 1])


def test_float32_coordinates_far_from_the_origin_fit_while_they_resolve_the_cells():
    def read(width, dtype):
        x = (5400000 + width * X[::-1]).astype(dtype)
        return read_along_x(
            xr.DataArray([1, 2, 3], {"x": x}), 3, extent=[5400000, 5400000 + 3 * width]
        )

    np.testing.assert_array_equal(read(10.3, "f4"), [3, 2, 1])
    with pytest.raises(halo.InputError, match=r"float32 is too coarse .*\n.* as float64"):
        read(0.1, "f4")
    np.testing.assert_array_equal(read(0.1, "f8"), [3, 2, 1])


def test_data_on_faces_starts_a_centred_field_through_an_input():
    faces = xr.DataArray([0.0, 2, 4, 6], dims="x_f")
    with pytest.raises(halo.InputError, match=r"avg\(NAME, x\)"):
        model_of({"x": line(3)}, {"a": {"initial": faces}})
    found = fields_after(0, {"x": line(3)}, {"a": {"initial": "avg(w, x)"}}, inputs={"w": faces})
    np.testing.assert_array_equal(found["a"], [1, 3, 5])
