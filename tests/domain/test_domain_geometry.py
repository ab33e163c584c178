"""A domain with a fold, stretched walls or a geometry, against numbers worked by hand."""

import jax
import numpy as np
import pytest
import xarray
import xgcm
from numpy.testing import assert_allclose, assert_array_equal

import halo
from halo import testing

X, Y = halo.Axis(4, (0, 4), periodic=True), halo.Axis(2, (0, 2), fold=True)
FOLDED = halo.Grid(y=Y, x=X)


def padded(grid, field, whole, width=1, **settings):
    """One block after an exchange, which the oracle must agree with."""
    domain = halo.Domain(grid, {"a": field}, width, transport="serial", **settings)
    found = np.asarray(domain.exchange(domain.scatter({"a": whole}))["a"])
    expected = testing.oracle(grid, field, whole, width, **settings)
    assert_allclose(found, expected, rtol=1e-13, atol=1e-13)
    return found


@pytest.mark.parametrize(
    ("field", "north"),
    [
        (halo.Field(), [[4, 5, 6, 7], [7, 6, 5, 4]]),
        (halo.Field(at="u"), [[4, 5, 6, 7], [-4, -7, -6, -5]]),
        (halo.Field(at="u", scalar=True), [[4, 5, 6, 7], [4, 7, 6, 5]]),
        (halo.Field(at="v"), [[8, 9, -9, -8], [-7, -6, -5, -4]]),
        (halo.Field(at="q"), [[8, 9, 10, 9], [4, 7, 6, 5]]),
    ],
)
def test_the_last_row_and_the_ghosts_beyond_the_fold(field, north):
    whole = np.arange(12 if field.at in "vq" else 8).reshape(-1, 4)
    assert padded(FOLDED, field, whole, {"y": (0, 1)})[-2:].tolist() == north


@pytest.mark.filterwarnings("ignore:.*fold.*:UserWarning")
@pytest.mark.parametrize("at", "huvq")
def test_the_oracle_s_fold_is_that_of_xgcm(at):
    grid = halo.Grid(y=halo.Axis(3, (0, 3), fold=True), x=halo.Axis(6, (0, 6), periodic=True))
    points = {"x": 6, "x_f": 6, "y": 3, "y_f": 4}
    theirs = xgcm.Grid(
        xarray.Dataset(coords={name: np.arange(count) for name, count in points.items()}),
        coords={"X": {"center": "x", "left": "x_f"}, "Y": {"center": "y", "outer": "y_f"}},
        padding={"X": "periodic", "Y": {"fold": "corner"}},
        autoparse_metadata=False,
    )
    dims = ("y_f" if at in "vq" else "y", "x_f" if at in "uq" else "x")
    whole = np.random.default_rng(0).normal(size=[points[name] for name in dims])
    array = xarray.DataArray(whole, dims=dims)
    component = {"u": {"X": array}, "v": {"Y": array}}.get(at, array)
    expected = xgcm.padding.pad(component, theirs, {"Y": (0, 2)}).transpose(*dims)
    # xgcm leaves the fold's own row as it is given.
    found = testing.oracle(grid, halo.Field(at=at), whole, {"y": (0, 2)})
    assert_array_equal(found[-2:], expected[-2:])


@pytest.fixture(scope="module")
def split():
    fields = {"v": halo.Field(at="v", boundary={"y": halo.NoSlip()})}
    return halo.Domain(FOLDED, fields, transport="serial", blocks={"x": 3})


def test_gather_copies_the_western_half_of_the_fold_and_sums_count_both(split):
    state = split.scatter({"v": np.ones((3, 4))})
    assert split.gather(state)["v"].tolist() == [[0, 0, 0, 0], [1, 1, 1, 1], [1, 1, -1, -1]]
    assert (split.gather(state, raw=True)["v"] == 1).all()
    assert split.sum("v", state["v"]) == 12
    assert split.layout("v").sizes == ((3,), (2, 1, 1))


def test_each_member_s_gradient_returns_across_the_fold(split):
    @split.spmd
    def weighted(state):
        return split.sum("v", split.exchange(state)["v"] * split.coordinates("v")["x"])

    def loss(whole):
        return weighted(split.scatter({"v": whole})) ** 2 / 2

    members = np.zeros((2, 3, 4))
    members[:, 2, 0] = [1, 2]  # at x = 0.5, and negated at x = 3.5
    slope = np.array([[0, 0, 0, 0], [0.5, 1.5, 2.5, 3.5], [-3, -1, 0, 0]])
    assert_allclose(jax.jit(jax.vmap(jax.grad(loss)))(members), [-3 * slope, -6 * slope])


def test_beyond_the_fold_coordinates_are_those_of_the_point_that_lies_there():
    grid = halo.Grid(x=X, y=halo.Axis(faces=[0, 1, 4], fold=True))
    found = halo.Domain(grid, {"q": halo.Field(at="q")}, transport="serial").coordinates("q")
    assert found["y"][0].tolist() == [-1, 0, 1, 4, 1]
    assert found["x"][:, -2:].T.tolist() == [[3, 0, 1, 2, 3, 0], [1, 0, 3, 2, 1, 0]]


def test_a_wall_s_ghosts_cross_the_fold_with_its_sign_in_any_order_of_the_axes():
    z, field = halo.Axis(1, (0, 1)), halo.Field(at="u", boundary={"z": halo.Neumann("x + dy")})
    width = {"z": 1, "y": (0, 1), "x": 1}
    first = padded(halo.Grid(z=z, y=Y, x=X), field, np.zeros((1, 2, 4)), width)
    last = padded(halo.Grid(y=Y, x=X, z=z), field, np.zeros((2, 4, 1)), width)
    assert_array_equal(np.moveaxis(last, -1, 0), first)
    assert first[-1, -1, 1:-1].tolist() == [-1, -4, -3, -2]


def test_slack_that_repeats_an_eastern_ghost_on_the_fold_is_as_fresh_as_the_ghost():
    grid = halo.Grid(x=halo.Axis(6, (0, 6), periodic=True), y=halo.Axis(2, (0, 2), fold=True))
    fields = {"v": halo.Field(at="v", boundary={"south": halo.Neumann()})}
    width = {"x": (1, 1), "y": (1, 1)}
    testing.ignores_old_ghosts(testing.Case(grid, fields, width=width, blocks={"x": 4}))


def test_a_fold_refuses_to_mirror_rows_that_its_blocks_do_not_hold():
    fields = {"h": halo.Field(), "v": halo.Field(at="v")}
    with pytest.raises(halo.InputError, match=r"mirrors 3 rows of h, .* hold only 2"):
        halo.Domain(FOLDED, fields, width=2, transport="serial")


def test_a_south_wall_mirrors_the_fold_s_row_in_a_grid_as_short_as_its_halo():
    grid = halo.Grid(y=Y, x=X, z=halo.Axis(1, (0, 1)))
    field = halo.Field(at="v", boundary={"y": halo.Neumann(0)})
    found = padded(grid, field, np.arange(12).reshape(3, 4, 1), {"y": 2})
    assert found[0].ravel().tolist() == [8, 9, -9, -8]


@pytest.mark.parametrize(
    ("at", "condition", "expected"),
    [
        ("h", halo.Neumann(1), [4, 1, 0, 0, 0, 4, 10]),
        ("u", halo.Neumann(1), [6, 2, 0, 0, 0, 0, 8, 12]),
        ("h", halo.Dirichlet("dx"), [2, 2, 0, 0, 0, 8, 8]),
        ("h", lambda wall: wall.distance, [4, 1, 0, 0, 0, 4, 10]),
    ],
)
def test_a_stretched_wall_mirrors_its_spacings(at, condition, expected):
    grid, field = halo.Grid(x=halo.Axis(faces=[0, 1, 3, 7])), halo.Field(at, 0, {"x": condition})
    assert padded(grid, field, np.zeros(len(expected) - 4), 2).tolist() == expected


@pytest.mark.parametrize("condition", [halo.Neumann(1), lambda wall: wall.distance])
def test_the_distance_at_a_sector_s_side_grows_with_the_radius(condition):
    polar = halo.Geometry(scale={"phi": "r"})
    grid = halo.Grid(r=halo.Axis(2, (0, 4)), phi=halo.Axis(2, (0, 1)), geometry=polar)
    field = halo.Field(at=["r"], boundary={"phi": condition})
    # At r = 0, where the scale vanishes, the middle of the half cell stands in.
    assert padded(grid, field, np.zeros((3, 2)), {"phi": 1})[:, 0].tolist() == [0.25, 1, 2]


@pytest.mark.parametrize("whole", [[[True], [False]], [[2**52 + 1], [-3]]])
def test_booleans_and_large_integers_are_mirrored_exactly_where_the_scale_varies(whole):
    grid = halo.Grid(y=halo.Axis(2, (0, 60)), x=halo.Axis(1, (0, 9)), geometry={"sphere": 1})
    found = padded(grid, halo.Field(boundary={"x": halo.Neumann(0)}), whole, {"x": 1})
    assert found.tolist() == [row * 3 for row in whole]


def test_a_wall_on_a_sphere_reads_its_own_lengths():
    x, y = halo.Axis(2, (0, 360), periodic=True), halo.Axis(2, (-60, 90))
    grid = halo.Grid(y=y, x=x, geometry=halo.Geometry(sphere=2))
    found = padded(grid, halo.Field(boundary={"y": halo.Dirichlet("dx")}), np.zeros((2, 2)))
    assert_allclose(found[[0, -1], 0], [2 * np.pi, 0])


def test_at_a_pole_the_middle_of_the_half_cell_gives_a_meridian_s_distance():
    x, y = halo.Axis(1, (0, 180)), halo.Axis(1, (-90, 90))
    grid = halo.Grid(y=y, x=x, geometry=halo.Geometry(sphere=2))
    field = halo.Field(at="v", boundary={"x": halo.Neumann(1)})
    assert_allclose(padded(grid, field, np.zeros((2, 1)), {"x": 1})[:, 0], np.pi)


def test_a_scale_may_vanish_on_the_fold():
    grid = halo.Grid(z=halo.Axis(1, (0, 1)), y=Y, x=X, geometry={"scale": {"z": "2 - y"}})
    field = halo.Field(at="q", boundary={"z": halo.Neumann(1)})
    assert padded(grid, field, np.zeros((1, 3, 4)), {"z": 1})[0, :, 0].tolist() == [2, 1, 0.25]


def test_a_model_s_grid_brings_the_inputs_that_its_scale_reads():
    depth = halo.Data(array=np.arange(1.0, 9).reshape(2, 4), dims=("y", "x"))
    model = halo.Model(
        halo.Grid(z=halo.Axis(2, (0, 1)), y=Y, x=X),
        geometry=halo.Geometry(scale={"z": "depth"}),
        inputs={"depth": depth},
        fields={"c": halo.Field()},
        updates=[{"c": "c"}],
        time=halo.Time(dt=1, steps=1),
    )
    field = halo.Field(at="v", boundary={"z": halo.Neumann(2)}, scalar=True)
    top = padded(model.grid, field, np.zeros((2, 3, 4)), {"z": 1})[-1]
    assert top.tolist() == [[1, 2, 3, 4], [3, 4, 5, 6], [6.5] * 4]
    testing.equals_oracle(testing.Case(model.grid, {"v": field}, {"z": 1}, blocks={"y": 2, "x": 3}))


@pytest.mark.parametrize(
    ("geometry", "field", "message"),
    [
        ({"scale": {"x": "y - 1"}}, {}, r"(?s)grid.geometry.scale.x.*is -0.5 at y = 0.5"),
        ({"thickness": "depth"}, {}, "reads 'depth', and a domain has no inputs"),
        (
            {},
            {"mask": "x > 1", "coast": "no_slip"},
            r"(?s)fields.a.coast.*cannot give a field a coast",
        ),
        ({}, {"boundary": {"north": "no_slip"}}, "is a fold, and not a wall"),
    ],
)
def test_what_a_domain_cannot_do_is_refused(geometry, field, message):
    with pytest.raises(halo.InputError, match=message):
        halo.Domain(halo.Grid(y=Y, x=X, geometry=geometry), {"a": halo.Field(**field)})
