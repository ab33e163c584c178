"""Dimensions known by CF's attributes, cropping, `select`, and raw binary files."""

from pathlib import Path

import jsonschema
import numpy as np
import pytest
import xarray as xr
import yaml
from support.matched import SPHERE, centres, matched, on_earth, on_grid, span
from support.small_models import fields_after, line, model_of

import halo
from halo.files.indexing import taken
from halo.modelfile.schema import model_schema

LATITUDES = centres(18, -90, 90)
RELIEF = on_earth(LATITUDES, centres(36, 20, 380))
LEVELS = xr.DataArray([1.0, 2, 3], {"level": np.float32([850, 500.1, 200])}, name="a")
PLANE = {"y": line(2), "x": line(3)}


def relief_at(latitudes, longitudes):
    return RELIEF.sel(ROW=latitudes, COLUMN=(np.asarray(longitudes) - 20) % 360 + 20)


@pytest.mark.parametrize(
    "stored",
    [
        RELIEF,
        RELIEF[::-1].T,
        xr.concat([RELIEF, RELIEF[:, :1].assign_coords(COLUMN=[384.9999])], "COLUMN"),
        RELIEF.assign_coords(COLUMN=RELIEF.COLUMN.copy(data=RELIEF.COLUMN % 360)),
    ],
    ids=["as it is", "falling latitudes", "a repeated seam", "a jump"],
)
@pytest.mark.parametrize(
    ("names", "sections"), [("yx", SPHERE), ("yx", {}), (("lat", "lon"), {})], ids=str
)
@pytest.mark.parametrize("x", [span(36, -180, 180, True), span(9, -40, 50), span(3, 0, 30, True)])
def test_a_global_file_is_cropped_to_any_part_of_the_globe(stored, names, sections, x):
    grid = dict(zip(names, (span(5, -20, 30), x), strict=True))
    expected = relief_at(centres(5, -20, 30), centres(x["cells"], *x["extent"]))
    np.testing.assert_array_equal(on_grid(grid, stored, sections), expected)


def test_a_regional_file_fits_whichever_way_its_longitudes_count():
    east = on_earth(LATITUDES, centres(9, 225, 315))
    np.testing.assert_array_equal(
        on_grid({"y": span(18, -90, 90), "x": span(9, -135, -45)}, east), east
    )
    split = on_earth(LATITUDES, [5.0, 15, 345, 355])
    grid = {"y": span(18, -90, 90), "x": span(4, -20, 20)}
    np.testing.assert_array_equal(on_grid(grid, split), split[:, [2, 3, 0, 1]])
    with pytest.raises(halo.InputError, match=r"and none at x = 25\n.*regrid"):
        matched(grid | {"x": span(5, -20, 30)}, split)


def test_coordinates_or_at_choose_between_centres_and_faces():
    halves = xr.DataArray(np.arange(-2, 9) / 2, {"x": np.arange(-2, 9) / 2})
    assert on_grid({"x": line(3)}, halves).tolist() == [0.5, 1.5, 2.5]
    assert on_grid({"x": line(3)}, halves, at="u").tolist() == [0, 1, 2, 3]
    assert on_grid({"x": line(3)}, halves[::2]).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("name", "attrs", "warns"),
    [("depth", {}, False), ("z", {"positive": "down"}, False), ("Z", {"units": "m"}, True)],
)
def test_depths_are_turned_into_heights(name, attrs, warns, caplog):
    profile = xr.DataArray([1.0, 2, 3], {name: (name, [5, 15, 25], attrs)})
    assert on_grid({"z": span(2, -20, 0)}, profile).tolist() == [2, 1]
    assert ("opposite signs" in caplog.text) == warns


def test_depths_are_not_laid_along_heights_unless_they_have_the_axiss_name():
    profile = xr.DataArray([1.0, 2], {"depth": ("depth", [5, 15], {"positive": "down"})})
    with pytest.raises(halo.InputError, match="one of them is a depth"):
        matched({"z": span(2, 0, 20)}, profile)
    assert on_grid({"z": span(2, 0, 20)}, profile, dims=["z"]).tolist() == [1, 2]
    assert on_grid({"depth": span(2, 0, 20)}, profile).tolist() == [1, 2]


def test_degrees_are_not_taken_for_metres():
    grid = {"y": span(2, 0, 20) | {"units": "m"}, "x": span(2, 20, 40)}
    with pytest.raises(halo.InputError, match="ROW is in degrees, and the grid's y in m"):
        matched(grid, RELIEF)
    assert on_grid(grid, RELIEF, dims=["y", "x"]).shape == (2, 2)


def test_an_input_with_one_latitude_is_repeated_along_y():
    assert matched({"y": line(2), "x": span(2, 20, 40)}, RELIEF[:1]).dimensions.place == (
        None,
        False,
    )


def test_bounds_and_a_grid_mapping_are_not_mistaken_for_the_variable():
    data = xr.DataArray(
        [1, 2], {"x": ("x", [0.5, 1.5], {"bounds": "ends"})}, attrs={"grid_mapping": "crs"}
    )
    xr.Dataset({"a": data, "ends": (("x", "two"), [[0, 1], [1, 2]]), "crs": 0}).to_netcdf("a.nc")
    assert on_grid({"x": line(2)}, "a.nc").tolist() == [1, 2]


def test_select_picks_by_number_label_date_or_index():
    days = ("TIME", [29, 59, 89], {"units": "days since 2000-01-01", "calendar": "360_day"})
    dates = np.array(["2000-01-30", "2000-02-28", "2000-03-30"], "M8[s]")
    for coords, select in [
        (LEVELS.coords, {"level": 500.1}),
        ({"basin": ["north", "south", "east"]}, {"basin": "south"}),
        ({"TIME": days}, {"time": "2000-02-30"}),
        ({"TIME": days}, {"TIME": 59}),
        ({"time": dates}, {"time": "2000-02"}),
        ({"time": dates}, {"time": dates[1]}),
    ]:
        xr.DataArray([1, 2, 3], coords, name="a").to_netcdf("a.nc")
        assert on_grid({"x": line(1)}, "a.nc", select=select) == 2
    assert on_grid({"x": line(1)}, np.arange(4), dims=["member"], select={"member": 2}) == 2
    assert on_grid({"x": line(1)}, LEVELS[1], select={"level": 500.1}) == 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, r"dimension 'level'.*\n.*select: \{level: 850.0\}"),
        ({"select": {"level": 500}}, r"select.level: .* no level of 500\n.*nearest is 500.1"),
        ({"select": {"levle": 850}}, "Did you mean 'level'"),
        ({"select": {"level": "top"}}, "holds numbers"),
        ({"select": {"level": 850}, "cycle": 3}, "no records to repeat"),
        ({"select": {"level": 850}, "fill": "nearest"}, "Fill it with a number"),
        ({"fill": "nearst"}, "Write `nearest`, or a number"),
        ({"regrid": "bilinear"}, "Did you mean 'linear'"),
        ({"dtype": ">f4"}, "states its own"),
        ({"shape": [3]}, "needs a `dtype` too"),
        ({"at": "w"}, "no such axis"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, words):
    with pytest.raises(halo.InputError, match=words):
        matched({"x": line(1)}, LEVELS, **options)


def test_a_raw_file_takes_its_shape_from_the_grid_and_its_size():
    values = np.arange(24.0).reshape(4, 2, 3)
    values.astype(">f4").tofile("a.bin")
    raw = {"dtype": ">f4", "dims": ["time", "y", "x"]}
    np.testing.assert_array_equal(on_grid(PLANE, "a.bin", **raw), values)
    np.testing.assert_array_equal(on_grid(PLANE, "a.bin", **raw, at="u"), values.reshape(3, 2, 4))
    raw |= {"dims": ["run", "level", "y", "x"], "select": {"run": 1, "level": 0}}
    with pytest.raises(halo.InputError, match=r"lengths of run and level\n.*`shape`"):
        matched(PLANE, "a.bin", **raw)
    fields = {"a": {"initial": {"file": "a.bin", **raw, "shape": [2, 2, 2, 3]}}}
    np.testing.assert_array_equal(fields_after(0, PLANE, fields)["a"], values[2])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "needs a `dtype`"),
        ({"dtype": ">f4"}, r"dims: \[y, x\]"),
        ({"dtype": ">f8", "dims": ["y", "x"]}, "holds 3 numbers .* implies 2 x 3"),
        ({"dtype": ">f4", "shape": [2, 4]}, "holds 6 numbers .* has 8"),
        ({"dtype": "real*4"}, "no type of real numbers"),
    ],
)
def test_a_raw_file_that_does_not_fit_is_refused(options, words):
    np.arange(6, dtype=">f4").tofile("a.bin")
    with pytest.raises(halo.InputError, match=words):
        matched(PLANE, "a.bin", **options)


def test_the_wrong_byte_order_is_announced(caplog):
    np.arange(6, dtype=">f4").tofile("a.bin")
    matched(PLANE, "a.bin", dtype=">f4", dims=["y", "x"])
    assert not caplog.text
    matched(PLANE, "a.bin", dtype="<f4", dims=["y", "x"])
    assert 'write dtype: ">f4"' in caplog.text


def test_faces_come_from_a_raw_file_or_a_selection():
    np.array([0, 1, 3], ">f8").tofile("faces.bin")
    assert halo.Axis(faces={"file": "faces.bin", "dtype": ">f8"}) == halo.Axis(faces=[0, 1, 3])
    faces = halo.Data(array=LEVELS * xr.DataArray([0, 1, 3], dims="i"), select={"level": 200})
    assert halo.Axis(faces=faces) == halo.Axis(faces=[0, 3, 9])
    with pytest.raises(halo.InputError, match=r"faces\.regrid: faces are taken as they are"):
        halo.Axis(faces={"file": "faces.bin", "regrid": "linear"})


def test_every_option_is_saved_and_is_in_the_schema():
    np.arange(12, dtype=">f4").tofile("a.bin")
    (RELIEF * xr.DataArray([1, 2], {"run": ["1", "2"]})).to_netcdf("b.nc")
    raw = {
        "dtype": ">f4",
        "shape": [2, 2, 3],
        "dims": ["time", "y", "x"],
        "cycle": "1 d",
        "fill": 0,
    }
    regridded = {"select": {"run": "2"}, "regrid": "mean", "at": ["x"], "fill": "nearest"}
    inputs = {"a": halo.Data("a.bin", **raw), "b": halo.Data("b.nc", **regridded)}
    model = model_of(PLANE, {"h": {}}, inputs=inputs, time={"dt": 1, "steps": 1, "units": "s"})
    halo.save(model, "m.yaml")
    saved = yaml.safe_load(Path("m.yaml").read_text())
    assert saved["inputs"] == {"a": {"file": "a.bin", **raw}, "b": {"file": "b.nc", **regridded}}
    assert halo.load("m.yaml") == model
    jsonschema.validate(saved, model_schema())


def test_reading_never_hands_out_or_changes_the_users_array():
    values = np.array([1, np.nan, 3])
    assert on_grid({"x": line(3)}, values, fill=2).tolist() == [1, 2, 3]
    assert np.isnan(values[1])


def test_slices_take_what_lists_of_indices_would():
    random, values = np.random.default_rng(1), np.arange(400).reshape(20, 20)
    padded = np.arange(-3, 23)
    choices = [padded % 20, padded.clip(0, 19), np.arange(20)[::-1], np.arange(0, 20, 3)]
    choices += [random.integers(20, size=size) for size in (1, 2, 5, 30)] + [np.full(3, 4)]
    for rows in choices:
        for columns in choices:
            np.testing.assert_array_equal(taken(values, [rows, columns]), values[rows][:, columns])
