"""Missing and packed values, in every format, and files that are cut short."""

import shutil
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from support.data_values import read_along_x, read_at
from support.small_models import fields_after, line, model_of, simulate

import halo

NAN = np.nan
f4, i1, i2 = np.float32, np.int8, np.int16
NETCDF_3 = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]
HALVES = {"scale_factor": 0.5, "add_offset": 100.0}

# The stored type, three stored numbers, the attributes, and what they mean.
CASES = {
    "fill": ("f4", [1, -9, 0], {"_FillValue": f4(-9)}, [1, NAN, 0]),
    "integer fill": ("i2", [1, -9, 0], {"_FillValue": i2(-9)}, [1, NAN, 0]),
    "fill of zero": ("f4", [1, 2, 0], {"_FillValue": f4(0)}, [1, 2, NAN]),
    "wider marker": ("f4", [1, 1e20, 0], {"missing_value": 1e20}, [1, NAN, 0]),
    "narrower marker": ("f8", [1, 1e20, f4(1e20)], {"missing_value": f4(1e20)}, [1, NAN, NAN]),
    "near a marker": ("f8", [-9.0000001, -9, 0], {"missing_value": f4(-9)}, [-9.0000001, NAN, 0]),
    "tiny marker": ("f4", [1, 2, 0], {"missing_value": 1e-60}, [1, 2, 0]),
    "marker as text": ("f4", [1, -99.9, 0], {"missing_value": "-99.9"}, [1, NAN, 0]),
    "no marker, as text": ("f4", [1, 2, 0], {"missing_value": "none"}, [1, 2, 0]),
    "two markers": ("i4", [7, 8, 9], {"missing_value": np.array([7.0, 9.0])}, [NAN, 8, NAN]),
    "marker out of reach": ("i2", [1, 0, -1], {"missing_value": np.array([1e20, 0.5])}, [1, 0, -1]),
    "fill and marker": ("i2", [1, 2, 3], {"_FillValue": i2(1), "missing_value": 2}, [NAN, NAN, 3]),
    "range": ("f4", [-999, 0, 41], {"valid_range": f4([0, 40])}, [NAN, 0, NAN]),
    "wider limit": ("f4", [0.1, 0.2, 0], {"valid_max": 0.1}, [f4(0.1), NAN, 0]),
    "lower limit": ("i2", [0, 1, 2], {"valid_min": 0.5}, [NAN, 1, 2]),
    "packed": ("i2", [-9, 0, 3], {**HALVES, "_FillValue": i2(-9)}, [NAN, 100, 101.5]),
    "whole scale": ("i2", [1000, 0, -1], {"scale_factor": i2(100)}, [100000, 0, -100]),
    "packed range": ("i2", [-1, 0, 10], {**HALVES, "valid_range": i2([0, 10])}, [NAN, 100, 105]),
    "unpacked range": (
        "i2",
        [-1, 0, 10],
        {**HALVES, "valid_range": [100.0, 104.0]},
        [NAN, 100, NAN],
    ),
    "falling scale": (
        "i2",
        [-1, 1, 4],
        {"scale_factor": -0.5, "valid_min": -1.5},
        [0.5, -0.5, NAN],
    ),
    "unpacked marker": ("i2", [-199, 0, 1], {**HALVES, "missing_value": 0.5}, [NAN, 100, 100.5]),
    "unsigned": ("i1", [-1, -2, 5], {"_Unsigned": "true", "_FillValue": i1(-1)}, [NAN, 254, 5]),
    "unsigned range": (
        "i1",
        [-1, -56, 0],
        {"_Unsigned": "true", "_FillValue": i1(-2), "valid_range": i1([1, -56])},
        [NAN, 200, NAN],
    ),
    "unsigned by range": ("i1", [-1, -2, 5], {"valid_range": i2([0, 254])}, [NAN, 254, 5]),
    "no limit": ("i2", [1, 2, 3], {"valid_min": NAN}, [1, 2, 3]),
    "copied default fill": ("f4", [1, 9.969209968386869e36, np.inf], {}, [1, NAN, NAN]),
}


def write_netcdf(path, dtype, stored, attrs, kind="NETCDF4"):
    attrs = dict(attrs)
    with netCDF4.Dataset(path, "w", format=kind) as file:
        file.createDimension("x", len(stored))
        variable = file.createVariable("a", dtype, "x", fill_value=attrs.pop("_FillValue", None))
        variable.setncatts(attrs)
        variable.set_auto_maskandscale(False)
        variable[:] = np.array(stored, dtype)
    return {"file": path}


def write_zarr(path, dtype, stored, attrs, version, **options):
    attrs = {key: np.asarray(value).tolist() for key, value in attrs.items()}
    if version == 2:
        attrs["_ARRAY_DIMENSIONS"] = ["x"]
    else:
        options["dimension_names"] = ["x"]
    group = zarr.open_group(path, mode="w", zarr_format=version)
    array = group.create_array("a", shape=len(stored), dtype=dtype, attributes=attrs, **options)
    array[:] = np.array(stored, dtype)
    return {"file": path}


def read_each(sources, cells=3):
    """As `read_along_x`, with one model for many sources."""
    inputs = {f"a{n}": source for n, source in enumerate(sources)}
    fields = {f"seen_{a}": {"initial": f"where({a} == {a}, {a}, 12345)"} for a in inputs}
    seen = fields_after(0, {"x": line(cells)}, fields, inputs=inputs)
    return [np.where(seen[name] == 12345, NAN, seen[name]) for name in fields]


@pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
@pytest.mark.parametrize("case", CASES)
def test_attributes_mean_the_same_in_every_source(case):
    dtype, stored, attrs, meant = CASES[case]
    sources = [
        write_netcdf("3.nc", dtype, stored, attrs, "NETCDF3_CLASSIC"),
        write_netcdf("4.nc", dtype, stored, attrs),
        write_zarr("2.zarr", dtype, stored, attrs, 2),
        write_zarr("3.zarr", dtype, stored, attrs, 3),
    ]
    if not any(key.startswith("valid_") for key in attrs):
        sources.append(xr.DataArray(np.array(stored, dtype), dims="x", attrs=attrs))
    if case != "whole scale":  # xarray's own unpacking overflows
        sources.append(xr.load_dataarray("4.nc"))
    for n, seen in enumerate(read_each(sources)):
        np.testing.assert_array_equal(seen, meant, f"source {n}")


def test_what_was_never_written_is_missing_as_netcdf4_says():
    types = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("x", 3)
        for dtype in types:
            file.createVariable(dtype, dtype, "x")[:2] = [1, 0]
        meant = [file[dtype][:].astype(float).filled(NAN) for dtype in types]
    assert np.isnan(meant).sum() == 8  # bytes have no default fill
    sources = [{"file": "a.nc", "variable": dtype} for dtype in types]
    np.testing.assert_array_equal(read_each(sources), meant)
    np.testing.assert_array_equal(read_each(xr.load_dataset("a.nc").values()), meant)


def test_the_default_fill_of_integers_is_data_outside_netcdf():
    np.save("a.npy", np.uint16([65535, 0, 1]))
    sources = [{"file": "a.npy"}, write_zarr("a.zarr", "u2", [65535, 0, 1], {}, 3)]
    np.testing.assert_array_equal(read_each(sources), [[65535, 0, 1]] * 2)


def test_masked_arrays_keep_their_gaps():
    masked = np.ma.masked_equal([1, -9, 3], -9)
    rows = halo.Data(array=[masked], dims=["member", "x"])
    np.testing.assert_array_equal(read_each([masked, rows]), [[1, NAN, 3]] * 2)


@pytest.mark.parametrize("version", [2, 3])
def test_zeros_in_zarr_are_data_and_xarrays_fill_values_are_gaps(version):
    sources = [write_zarr("zeros.zarr", "f4", [0, 1, 0], {}, version, fill_value=0)]
    gappy = xr.Dataset({"a": ("x", [0, NAN, 2])})
    for n, encoding in enumerate([{}, {"dtype": "i2", **HALVES}]):
        encodings = {"a": {"_FillValue": -999, **encoding}}
        gappy.to_zarr(f"{n}.zarr", zarr_format=version, encoding=encodings, consolidated=False)
        sources.append({"file": f"{n}.zarr"})
    np.testing.assert_array_equal(read_each(sources), [[0, 1, 0], [0, NAN, 2], [0, NAN, 2]])


def test_a_packed_zero_that_is_zarrs_fill_value_is_refused_until_it_is_explained():
    def source(attrs, fill):
        return write_zarr("a.zarr", "i2", [0, 2], HALVES | attrs, 2, fill_value=fill)

    with pytest.raises(halo.InputError, match=r"inputs.a: a stored 0 may mean 100, or missing"):
        read_along_x(source({}, 0), 2)
    np.testing.assert_array_equal(read_along_x(source({"missing_value": 0}, 0), 2), [NAN, 101])
    np.testing.assert_array_equal(read_along_x(source({}, -1), 2), [100, 101])


def test_a_range_that_may_be_packed_or_not_is_refused_where_that_matters():
    def source(stored, limits):
        return write_netcdf("a.nc", "i2", stored, {"scale_factor": 0.5, "valid_range": limits})

    np.testing.assert_array_equal(read_along_x(source([-1, 8], [0.0, 10.0]), 2), [NAN, 4])
    with pytest.raises(halo.InputError, match=r"unclear whether .*\n.* of type int16"):
        read_along_x(source([8, 12], [0.0, 10.0]), 2)
    np.testing.assert_array_equal(read_along_x(source([8, 12], i2([0, 10])), 2), [4, NAN])


@pytest.mark.parametrize(
    ("attrs", "words"),
    [
        ({"missing_value": "1d20"}, "not a number"),
        ({"scale_factor": [1, 2]}, "not one number"),
        ({"scale_factor": 0}, "scale_factor is 0"),
    ],
)
def test_attributes_that_make_no_sense_are_refused_on_loading(attrs, words):
    with pytest.raises(halo.InputError, match=words):
        model_of({"x": line(2)}, {"a": {"initial": xr.DataArray([1, 2], dims="x", attrs=attrs)}})


@pytest.mark.parametrize("limits", ["0.0f, 10.0f", "0-10", [1, 2, 3], [2, 1]])
def test_a_range_that_makes_no_sense_is_ignored_with_a_warning(limits, caplog):
    source = write_netcdf("a.nc", "f4", [1, 20], {"valid_range": limits})
    np.testing.assert_array_equal(read_along_x(source, 2), [1, 20])
    assert "so it is ignored" in caplog.text


@pytest.mark.parametrize(
    ("dtype", "attrs"), [("f8", {}), ("i2", {"scale_factor": 0.5})], ids=["plain", "packed"]
)
def test_a_range_does_not_outlive_the_values_that_it_describes(dtype, attrs, caplog):
    write_netcdf("a.nc", dtype, [200, 250, 300], attrs | {"valid_range": i2([200, 300])})
    read = xr.load_dataarray("a.nc")
    changed = [read - 50, read * 1000, read.copy(data=read.values + 1000)]
    if attrs:
        changed.append(read.copy(data=np.array([100, 1e6, 150])))
    np.testing.assert_array_equal(read_each(changed), changed)
    assert "read as they are" in caplog.text
    halo.save(model_of({"x": line(3)}, {"a": {"initial": changed[0]}}), "saved.yaml")
    np.testing.assert_array_equal(read_along_x({"file": "saved_a.nc"}, 3), changed[0])


def test_a_range_holds_for_arrays_that_xarray_has_opened():
    case = ("f4", [1, -999, 3], {"valid_min": 0})
    write_netcdf("a.nc", *case)
    write_zarr("a.zarr", *case, 3)
    with xr.open_dataarray("a.nc") as unread:
        sources = [unread, xr.load_dataarray("a.zarr", engine="zarr", consolidated=False)]
        np.testing.assert_array_equal(read_each(sources), [[1, NAN, 3]] * 2)


def test_a_stale_range_on_times_in_memory_is_ignored():
    data = xr.DataArray([0.0, 6], {"time": ("time", [0.0, 60], {"valid_max": 1})})
    assert read_at(30, None, a=data) == [3]
    assert data.time.attrs == {"valid_max": 1}


def test_a_value_outside_the_valid_range_is_refused_where_it_is_needed():
    source = write_netcdf("a.nc", "f4", [1, -999], {"valid_range": f4([0, 40])})
    with pytest.raises(halo.InputError, match=r"missing values .* x = 1.5\n.*valid_range"):
        simulate({"x": line(2)}, {"a": {"initial": source}})


def cut(path, count):
    Path(path).write_bytes(Path(path).read_bytes()[:-count])


@pytest.mark.parametrize("kind", [*NETCDF_3, "NETCDF4"])
@pytest.mark.parametrize("cells", [2, 300, 600_000])
@pytest.mark.parametrize("records", [2, None], ids=["fixed", "unlimited"])
def test_a_netcdf_file_is_refused_if_it_lacks_even_one_byte(kind, cells, records):
    with netCDF4.Dataset("a.nc", "w", format=kind) as file:
        file.history = "a header that is longer than the data " * 100
        file.createDimension("time", records)
        file.createDimension("x", cells)
        file.createVariable("a", "f4", ("time", "x"))[:2] = np.zeros((2, cells))

    def load():
        model_of({"x": line(cells)}, {"h": {}}, inputs={"a": {"file": "a.nc"}})

    load()
    for count in (1, 7, 4 * cells):
        cut("a.nc", count)
        with pytest.raises(halo.InputError, match=r"a.nc is cut short|cannot read a.nc"):
            load()


def test_a_npy_file_that_is_cut_short_is_refused():
    np.save("a.npy", np.ones(8))
    cut("a.npy", 4)
    with pytest.raises(halo.InputError, match=r"cannot read a.npy"):
        read_along_x({"file": "a.npy"}, 8)


@pytest.mark.parametrize(
    ("version", "codec"),
    [
        (2, {"id": "blosc"}),
        (2, {"id": "zlib"}),
        (3, zarr.codecs.BloscCodec()),
        (3, zarr.codecs.ZstdCodec()),
        (3, None),
    ],
)
def test_a_zarr_chunk_that_is_cut_short_is_refused(version, codec):
    source = write_zarr("a.zarr", "f4", range(8), {}, version, compressors=codec)
    np.testing.assert_array_equal(read_along_x(source, 8), range(8))
    cut("a.zarr/a/0" if version == 2 else "a.zarr/a/c/0", 4)
    with pytest.raises(halo.InputError, match=r"cannot read a.zarr|a.zarr is cut short"):
        read_along_x(source, 8)


@pytest.mark.parametrize(("version", "chunk"), [(2, "1"), (3, "c/1")])
def test_an_absent_zarr_chunk_is_a_gap_or_else_is_announced(version, chunk, caplog):
    def without_a_chunk(fill):
        shutil.rmtree("a.zarr", ignore_errors=True)
        source = write_zarr("a.zarr", "f4", [1, 2], {}, version, chunks=(1,), fill_value=fill)
        Path("a.zarr/a", chunk).unlink()
        return read_along_x(source, 2)

    np.testing.assert_array_equal(without_a_chunk(NAN), [1, NAN])
    config = {"write_empty_chunks": True}
    whole = write_zarr("a.zarr", "f4", [1, 0], {}, version, chunks=(1,), config=config)
    np.testing.assert_array_equal(read_along_x(whole, 2), [1, 0])
    assert not caplog.text
    np.testing.assert_array_equal(without_a_chunk(0), [1, 0])
    assert "lacks 1 of the 2 chunks of a, which are read as 0" in caplog.text
