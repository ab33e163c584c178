"""Data is matched to a stretched axis by its coordinates, to a fraction of the local cell."""

import numpy as np
import pytest
import xarray as xr
from support.small_models import fields_after, model_of

import halo

FACES = np.array([0, 1e-3, 1e-2, 1, 100])
CENTRES = (FACES[1:] + FACES[:-1]) / 2


def along_x(coordinates):
    return xr.DataArray(np.arange(len(coordinates), dtype=float), {"x": coordinates})


def model_with(coordinates, faces=FACES):
    return model_of({"x": {"faces": faces}}, {"h": {}}, inputs={"a": along_x(coordinates)})


def test_inputs_and_initial_values_are_put_in_order():
    fields = {
        "h": {"initial": "a"},
        "u": {"at": "u", "initial": "b"},
        "given": {"initial": along_x(np.float32(CENTRES[[1, 0, 3, 2]]))},
    }
    inputs = {"a": along_x(CENTRES[::-1]), "b": along_x(FACES[::-1])}
    found = fields_after(0, {"x": {"faces": FACES}}, fields, inputs=inputs)
    assert found["h"].tolist() == [3, 2, 1, 0]
    assert found["u"].tolist() == [4, 3, 2, 1, 0]
    assert found["given"].tolist() == [1, 0, 3, 2]


def test_a_periodic_axis_tells_faces_from_centres_in_any_period():
    fields = {"h": {"initial": "a"}, "u": {"at": "u", "initial": "b"}}
    inputs = {"a": along_x(CENTRES - [0, 0, 100, 300]), "b": along_x(FACES[1:])}
    found = fields_after(0, {"x": {"faces": FACES, "periodic": True}}, fields, inputs=inputs)
    assert found["h"].tolist() == [0, 1, 2, 3]
    assert found["u"].tolist() == [3, 0, 1, 2]


def test_an_error_that_a_wide_cell_allows_is_refused_in_a_thin_one():
    model_with(CENTRES + np.array([0, 0, 0, 1e-3]))
    with pytest.raises(halo.InputError, match=r"of which 0\.0065 is not midway between two faces"):
        model_with(CENTRES + np.array([0, 1e-3, 0, 0]))


@pytest.mark.parametrize("last", [1e4, np.nan, np.inf])
def test_a_coordinate_far_outside_the_axis_is_refused(last):
    with pytest.raises(halo.InputError, match="does not fit the grid"):
        model_with([*CENTRES[:-1], last])


def test_float32_is_named_where_it_cannot_resolve_the_thin_cells():
    with pytest.raises(halo.InputError, match="float32 is too coarse for cells of"):
        model_with(np.float32(1e5 + CENTRES), 1e5 + FACES)
