"""Beyond a north fold, an input holds the values from across it."""

import numpy as np
import pytest
import xarray as xr
from support.ranks import on_ranks
from support.small_models import fields_after, line, model_of

import halo

NX, NY = 6, 5
GRID = {"y": line(NY) | {"fold": True}, "x": line(NX, periodic=True)}
# Each input's dimensions, the sign with which it crosses the fold, and what else it declares.
INPUTS = {
    "centred": ("y x", 1, {}),
    "at_u": ("y x_f", -1, {}),
    "at_v": ("y_f x", -1, {}),
    "at_q": ("y_f x_f", 1, {}),
    "scalar_at_u": ("y x_f", 1, {"scalar": True}),
    "scalar_at_v": ("y_f x", 1, {"scalar": True}),
    "along_y": ("y", 1, {}),
    "along_y_faces": ("y_f", 1, {}),
    "along_x": ("x", 1, {}),
    "along_x_faces": ("x_f", 1, {}),
}


def values_of(dims):
    shape = [{"y": NY, "y_f": NY + 1}.get(dim, NX) for dim in dims.split()]
    return np.random.default_rng(0).integers(1, 999, shape).astype(float)


def averaged_along_y(dims, sign):
    """What `averages` computes, from a padding that is written out point by point."""
    ox, oy = "x_f" not in dims, "y_f" not in dims
    a = values_of(dims) if "x" in dims else values_of(dims)[:, None]
    a = np.broadcast_to(a, (NY + 1 - oy, NX))

    def at(j, i):
        row, column = 2 * NY - oy - j, (-ox - i) % NX
        return sign * a[row, column] if (row, column) < (j, i) else a[max(j, 0), i]

    rows = range(-1 - oy, NY + 2)
    padded = np.array([[at(j, i) for i in range(NX)] for j in rows])
    wide = (9 * (padded[1:-2] + padded[2:-1]) - padded[:-3] - padded[3:]) / 16
    return (wide[:-1] + wide[1:]) / 2 if oy else wide


def averages(transport, blocks, grid=GRID):
    """Each input, brought to the centres of y by a stencil that reaches two rows past the fold."""
    inputs, fields = {}, {}
    for name, (dims, _, options) in INPUTS.items():
        inputs[name] = halo.Data(array=values_of(dims), dims=dims.split(), **options)
        wide = f"avg({name}, y, order=4)"
        initial = wide if "y_f" in dims else f"avg({wide}, y)"
        fields[f"from_{name}"] = {"at": "u" if "x_f" in dims else "h", "initial": initial}
    model = model_of(grid, fields, inputs=inputs)
    simulation = halo.Simulation(model, transport=transport, blocks=blocks, backend="xla")
    found = simulation.gather(simulation.initial_state())
    return {name: found[f"from_{name}"] for name in INPUTS}


def check(found):
    for name, (dims, sign, _) in INPUTS.items():
        np.testing.assert_allclose(
            found[name], averaged_along_y(dims, sign), 0, 1e-10, err_msg=name
        )


@pytest.mark.parametrize(("transport", "blocks"), [("serial", 1), ("shard_map", {"x": 4})])
def test_inputs_cross_the_fold_by_their_location(transport, blocks):
    check(averages(transport, blocks))


def test_x_may_come_before_y():
    found = averages("shard_map", {"y": 2}, dict(reversed(GRID.items())))
    check({name: values.T for name, values in found.items()})


@pytest.mark.long
def test_inputs_cross_the_fold_between_ranks():
    for found in on_ranks(4, averages, "mpi4jax", {"x": 2, "y": 2}):
        check(found)


def test_every_record_and_level_crosses_the_fold():
    a = np.random.default_rng(0).normal(size=(2, NY, 3, NX))
    inputs = {"a": halo.Data(array=a, dims=["time", "y", "z", "x_f"])}
    grid = {"y": GRID["y"], "z": line(3), "x": GRID["x"]}
    updates = [{"q": "avg(a, y)"}]
    time = {"dt": 1, "steps": 1}
    q = fields_after(1, grid, {"q": {"at": "q"}}, inputs=inputs, updates=updates, time=time)["q"]
    np.testing.assert_allclose(q[-1, :, :4], (a[0, -1, :, :4] - a[0, -1][:, [0, 5, 4, 3]]) / 2)


def fold_row(row, blocks=1, attrs=None, geometry=None, **options):
    """The last row of centres that an input at v gives, if its fold row holds these values."""
    a = xr.DataArray(np.vstack([np.ones((NY, NX)), row]), dims=["y_f", "x"], attrs=attrs)
    sections = {"inputs": {"a": halo.Data(array=a, **options)}, "geometry": geometry or {}}
    return fields_after(0, GRID, {"h": {"initial": "2 * avg(a, y) - 1"}}, blocks, **sections)["h"][
        -1
    ]


@pytest.mark.parametrize("blocks", [1, {"x": 4}])
def test_a_scalar_that_is_taken_for_a_vector_is_warned_of(blocks, caplog):
    assert fold_row([1, 2, 3, 3, 2, 1], blocks).tolist() == [1, 2, 3, -3, -2, -1]
    assert caplog.text.count("give it `scalar: true`") == 1


@pytest.mark.parametrize(
    "how",
    [{"scalar": True}, {"attrs": {"units": "degrees_north"}}, {"geometry": {"scale": {"x": "a"}}}],
    ids=["declared", "a latitude", "a scale"],
)
def test_a_scalar_keeps_its_sign_without_a_warning(how, caplog):
    assert fold_row([1, 2, 3, 3, 2, 1], **how).tolist() == [1, 2, 3, 3, 2, 1]
    assert not caplog.text


@pytest.mark.parametrize(
    "row", [[1, 2, 3, -3, -2, -1], [1, 2, 3, -3, 2, 1], [1e-17] * 6, [1, 2, 3, *[np.nan] * 3]]
)
def test_a_vector_needs_only_the_western_half_of_the_fold(row, caplog):
    np.testing.assert_allclose(
        fold_row(row, {"x": 4}), [*row[:3], *-np.array(row[2::-1])], 0, 1e-15
    )
    assert not caplog.text
