"""Data and arrays as the initial values of fields that lack axes."""

import jax
import numpy as np
import pytest
import xarray

import halo

GRID = halo.Grid(z=halo.Axis(3, (-3, 0)), y=halo.Axis(4, (0, 4)), x=halo.Axis(5, (0, 5)))
AXES = {"U": ["y", "x"], "column": ["z"], "number": []}
VALUES = {"U": np.arange(24.0).reshape(4, 6), "column": np.array([3.0, 1, 2]), "number": 2.5}
LABELLED = {
    "U": xarray.DataArray(VALUES["U"].T[::-1], {"x_f": np.arange(6)[::-1]}, ("x_f", "y")),
    "column": xarray.DataArray(VALUES["column"], dims="z"),
    "number": xarray.DataArray(2.5),
}


def model(**initial):
    fields = {
        name: halo.Field("u" if name == "U" else "h", initial.get(name, 0), axes=axes)
        for name, axes in AXES.items()
    }
    return halo.Model(GRID, fields, dtype="float64")


def simulation(**initial):
    blocks = {"z": 2, "x": 2}
    return halo.Simulation(model(**initial), transport="serial", blocks=blocks, backend="xla")


def assert_has_the_values(simulated, fields=None):
    found = simulated.gather(simulated.initial_state(fields))
    for name, values in VALUES.items():
        np.testing.assert_array_equal(found[name], np.asarray(values), strict=True)


def test_arrays_and_files_need_only_the_fields_own_axes():
    for name, values in VALUES.items():
        np.save(f"{name}.npy", values)
    assert_has_the_values(simulation(**{name: halo.Data(f"{name}.npy") for name in VALUES}))
    # Files often keep the depth of a surface as a dimension of length one.
    surface = LABELLED["U"].expand_dims(z=[0.0])
    assert_has_the_values(simulation(U=surface, column=LABELLED["column"], number=2.5))


def test_initial_state_takes_numpy_xarray_and_traced_arrays():
    simulated = simulation()
    assert_has_the_values(simulated, VALUES)
    assert_has_the_values(simulated, LABELLED)

    def squares(fields):
        state = simulated.initial_state(fields)
        return simulated.evaluate("(sum(U**2) + sum(column**2) + number**2) / 2", state)

    for name, slope in jax.grad(squares)(VALUES).items():
        np.testing.assert_array_equal(slope, VALUES[name])


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.zeros((3, 4, 6)), "varies along z, and the field does not"),
        (LABELLED["U"].expand_dims(z=3), "varies along z, and the field does not"),
        (np.zeros((4, 5)), r"(?s)the field has \(4, 6\).*dimensions as \(y, x\)"),
        (LABELLED["U"].isel(y=0), "with no y"),
    ],
)
def test_an_array_with_other_axes_is_refused(array, words):
    with pytest.raises(halo.InputError, match=words):
        simulation().initial_state({"U": array})


def test_data_with_other_axes_is_refused():
    with pytest.raises(halo.InputError, match=r"(?s)varies along z.*integral\(data, z\)"):
        model(U=LABELLED["U"].expand_dims(z=3))
    with pytest.raises(halo.InputError, match=r"(?s)the field has \(4, 6\).*as \(y, x\)"):
        model(U=np.zeros((3, 4, 6)))


def test_a_gap_is_placed_along_the_fields_own_axes():
    gappy = np.where(VALUES["U"] == 16, np.nan, 1)
    with pytest.raises(halo.InputError, match=r"needed: for U at y = 2\.5, x = 4\n"):
        simulation(U=gappy)
