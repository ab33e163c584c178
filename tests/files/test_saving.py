"""`halo.load` gives back whatever `halo.save` wrote, or else `save` writes nothing."""

import os
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import assume, example, given
from hypothesis import strategies as st
from support.small_models import line, model_of

import halo
from halo.modelfile import yaml_reader


def saved_and_loaded(model, path="m.yaml"):
    halo.save(model, path, overwrite=True)
    return halo.load(path)


def initial_values(model):
    simulation = halo.Simulation(model, transport="serial", backend="xla")
    return simulation.gather(simulation.initial_state())


@pytest.mark.long
def test_fifty_thousand_points_come_back():
    y, x = np.random.default_rng(0).random((2, 50_000))
    model = model_of({"y": line(1), "x": line(1)}, {"c": {}}, points={"floats": {"y": y, "x": x}})
    assert saved_and_loaded(model) == model


def test_a_model_beyond_the_limits_of_a_file_is_not_saved(monkeypatch):
    monkeypatch.setattr(yaml_reader, "_MAX_VALUES", 100)
    fields = {"c": {"initial": np.ones(1)}}
    with pytest.raises(halo.InputError, match=r"cannot save m\.yaml: .*\n.*fewer points"):
        halo.save(model_of({"x": line(1)}, fields, points={"p": {"x": np.zeros(100)}}), "m.yaml")
    assert os.listdir() == []


PIECES = [*"#:,'\"\\ \n\t\r-{[&*!|>%~a\u2212\u2013\u00a0\u200b\u201c\u2028\ufeff\U0001d465"]
PIECES += ["null", "no", "true", "007", "1e-05", "1e+16", "1.5", "2020-01-01", "word " * 30]
texts = st.lists(st.sampled_from(PIECES), max_size=5).map("".join) | st.text(max_size=5)
spaces = st.sampled_from(
    ["", " ", "\n", "\t", "\u00a0", "\r\n", "\n  # why\n", " # why\n", "\n\n "]
)


@given(texts, spaces, spaces, st.sampled_from(["-", "\N{MINUS SIGN}"]))
@example("1e+16", "", "", "-")
@example("\u201cquoted\u201d", "\n  # why\n", "", "-")
def test_any_text_comes_back(text, before, after, minus):
    try:
        model = model_of(
            {"x": line(2)},
            {"units": halo.Field(initial="1e-05", units=text)},
            name=text,
            tendencies={"units": f"{after}1{before}{minus}{after}x # {text.partition(chr(10))[0]}"},
            output={"path": " ".join(text.split())},
        )
    except halo.InputError:
        assume(False)
    assert saved_and_loaded(model) == model


def test_the_home_folder_is_the_same_for_both(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    model = model_of({"x": line(2)}, {"c": {}})
    assert saved_and_loaded(model, "~/m.yaml") == model


def test_a_linked_data_file_keeps_its_name():
    np.save("blob.npy", [1, 2])
    os.rename("blob.npy", "blob")
    os.symlink("blob", "c.npy")
    model = model_of({"x": line(2)}, {"c": {"initial": {"file": "c.npy"}}})
    assert saved_and_loaded(model) == model


def test_arrays_whose_names_differ_only_in_case_get_two_files():
    fields = {"h": {"initial": np.array([1, 2])}, "H": {"initial": np.array([3, 4])}}
    loaded = saved_and_loaded(model_of({"x": line(2)}, fields), "a\N{MINUS SIGN}b.yaml")
    assert len({name.lower() for name in os.listdir()}) == 3
    np.testing.assert_equal(initial_values(loaded), {"h": [1, 2], "H": [3, 4]})


def test_an_array_keeps_its_coordinates_and_is_not_packed_again():
    array = xr.DataArray([0.25, 0.75], {"x": [0.5, 1.5], "lon": ("x", [10, 20])}, "x")
    array.encoding = {"dtype": "int16", "scale_factor": 1.0, "_FillValue": -1}
    loaded = saved_and_loaded(model_of({"x": line(2)}, {"c": {"initial": array}}))
    np.testing.assert_equal(initial_values(loaded), {"c": [0.25, 0.75]})
    assert xr.load_dataarray("m_c.nc").lon.values.tolist() == [10, 20]
    assert array.encoding["dtype"] == "int16"


@pytest.mark.parametrize("unpacked", [True, False])
def test_a_packed_array_keeps_its_values_and_its_gaps(unpacked):
    attributes = {"scale_factor": 0.25, "add_offset": 100.0, "valid_range": np.int16([0, 20])}
    xr.Dataset({"d": ("x", np.int16([4, 36]), attributes)}).to_netcdf("packed.nc")
    inputs = {"d": xr.load_dataarray("packed.nc", mask_and_scale=unpacked)}
    model = model_of({"x": line(2)}, {"c": {"initial": "where(d == d, d, -1)"}}, inputs=inputs)
    np.testing.assert_equal(initial_values(saved_and_loaded(model)), {"c": [101, -1]})


def test_an_array_that_netcdf_cannot_hold_replaces_nothing():
    array = xr.DataArray([1.0, 2.0], dims="x", attrs={"history": {"made": "today"}})
    fields = {"a": {"initial": np.ones(2)}, "b": {"initial": array}}
    Path("m_a.npy").write_text("mine")
    with pytest.raises(halo.InputError, match="Remove the attribute"):
        halo.save(model_of({"x": line(2)}, fields), "m.yaml", overwrite=True)
    assert (os.listdir(), Path("m_a.npy").read_text()) == (["m_a.npy"], "mine")
    del array.attrs["history"]
    assert saved_and_loaded(model_of({"x": line(2)}, fields)).fields["b"].initial.file == "m_b.nc"
