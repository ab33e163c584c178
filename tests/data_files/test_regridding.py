"""`regrid` and `fill`: their values, what they refuse, and that no split changes a bit."""

import itertools
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from support.matched import SPHERE, centres, every_index, matched, on_earth, on_grid, span
from support.ranks import on_ranks
from support.small_models import fields_after, line, model_of, values_of

import halo
from halo.files.opening import Opened

RELIEF = on_earth(centres(18, -90, 90), centres(36, 20, 380))
GAPPY = RELIEF.where((RELIEF < 1) & ((abs(RELIEF.COLUMN - 330) > 60) | (RELIEF.ROW < -30)))
GLOBE = {"y": span(11, -90, 90), "x": span(13, -180, 180, True)}
STRETCHED = {
    "y": {"faces": [-90, -70, -11, 3, 64, 90]},
    "x": {"faces": [0, 7, 100, 290, 360], "periodic": True},
}
TRIPOLAR = {"y": span(16, -70, 90) | {"fold": True}, "x": span(24, -100, 260, True)}
CURVED = {"scale": {"x": "scale_x", "y": "scale_y"}, "longitude": "lon", "latitude": "lat"}


@pytest.mark.parametrize("method", ["linear", "nearest"])
@pytest.mark.parametrize("at", ["h", "q"])
def test_interpolation_gives_xarrays_values_across_the_seam(method, at):
    grid = {"y": span(7, -51, 62), "x": span(23, -43, 71)}
    place = centres if at == "h" else lambda cells, *ends: np.linspace(*ends, cells + 1)
    twice = xr.concat([GAPPY.assign_coords(COLUMN=GAPPY.COLUMN - 360), GAPPY], "COLUMN")
    expected = twice.interp(ROW=place(7, -51, 62), COLUMN=place(23, -43, 71), method=method)
    found = on_grid(grid, GAPPY[::-1], SPHERE, regrid=method, at=at)
    np.testing.assert_allclose(found, expected, atol=1e-13)
    assert 0 < np.isnan(found).sum() < found.size


@pytest.mark.parametrize("grid", [GLOBE, STRETCHED], ids=["uniform", "stretched"])
def test_the_mean_keeps_the_integral_on_a_sphere_at_every_location(grid):
    areas = np.diff(np.sin(np.radians(np.linspace(-90, 90, 19)))) * np.radians(10)
    data = halo.Data(array=RELIEF + 1, regrid="mean")
    fields = {
        name: {"at": at, "initial": data, "scalar": True}
        for name, at in zip("abcd", "huvq", strict=True)
    }
    found = values_of([f"integral({name})" for name in fields], grid, fields, **SPHERE)
    np.testing.assert_allclose(found, areas @ (RELIEF.values + 1).sum(1), 1e-13)


@pytest.mark.parametrize(
    ("key", "edges"),
    [("bounds", (("x", "two"), [[4, 1], [1, 0]])), ("edges", ("edge", [0, 1, 4]))],
)
def test_the_mean_uses_the_files_own_cells(key, edges):
    xr.Dataset({"a": ("x", [10, 2]), "e": edges}, {"x": ("x", [2, 0.5], {key: "e"})}).to_netcdf(
        "a.nc"
    )
    assert on_grid({"x": span(2, 0, 4)}, "a.nc", regrid="mean").tolist() == [6, 10]


def test_the_mean_leaves_out_gaps_unless_they_are_filled():
    data = xr.DataArray([1, 3, 5, np.nan, np.nan, np.nan], {"x": centres(6, 0, 3)})
    np.testing.assert_array_equal(on_grid({"x": line(3)}, data, regrid="mean"), [2, 5, np.nan])
    assert on_grid({"x": line(3)}, data, regrid="mean", fill=0).tolist() == [2, 2.5, 0]


def test_data_without_coordinates_moves_between_centres_and_faces():
    grid, values = {"x": line(3, periodic=True)}, np.array([0.0, 2, 6])
    assert on_grid(grid, values, dims=["x_f"], regrid="linear").tolist() == [1, 4, 3]
    assert on_grid({"x": line(2)}, values, dims=["x"], regrid="linear").tolist() == [1, 4]
    with pytest.raises(halo.InputError, match="no coordinates to regrid from"):
        matched({"x": line(7)}, values, dims=["x"], regrid="linear")


@pytest.mark.parametrize(
    ("method", "x", "place"),
    [
        ("linear", span(10, 20, 60), r"x = 22: its COLUMN runs from 25 to 55\n.*regrid: nearest"),
        ("nearest", span(5, 20, 70), "x = 65: its cells run from COLUMN = 20 to 60"),
        ("mean", span(2, 20, 61), "the cell from x = 40.5 to 61"),
        ("mean", span(2, 0, 360, True), "the cell from x = 0 to 180"),
    ],
)
def test_nothing_is_extrapolated(method, x, place):
    with pytest.raises(halo.InputError, match=f"inputs.a: the data does not cover {place}"):
        matched({"y": span(2, 0, 20), "x": x}, RELIEF[:, :4], regrid=method)


def test_a_gaussian_grid_covers_the_poles():
    latitudes = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(16)[0]))
    ones = xr.ones_like(on_earth(latitudes, centres(8, 0, 360)))
    np.testing.assert_allclose(on_grid(GLOBE, ones, SPHERE, regrid="mean"), 1, 1e-14)


def test_a_gap_takes_the_value_that_is_nearest_on_the_globe():
    north, east = np.radians(np.meshgrid(GAPPY.ROW, GAPPY.COLUMN, indexing="ij")).reshape(2, -1, 1)
    cosines = np.sin(north) * np.sin(north.T) + np.cos(north) * np.cos(north.T) * np.cos(
        east - east.T
    )
    cosines[:, np.isnan(GAPPY.values.ravel())] = -2
    first_of_nearest = np.argmax(cosines > cosines.max(1, keepdims=True) - 1e-12, 1)
    expected = GAPPY.values.ravel()[first_of_nearest].reshape(GAPPY.shape)
    grid = {"y": span(18, -90, 90), "x": span(36, 20, 380, True)}
    match = matched(grid, GAPPY, SPHERE, fill="nearest")
    np.testing.assert_array_equal(match.read(every_index(grid, match), slice(0), float), expected)
    for j, i in itertools.product(range(1, 18, 4), range(0, 36, 5)):  # each from a small window
        assert match.read([np.array([j]), np.array([i])], slice(0), float) == expected[j, i]


def test_each_record_is_filled_by_itself_and_round_a_periodic_axis():
    records = np.array(
        [[np.nan, np.nan, 3, np.nan, 5], [1, np.nan, np.nan, 4, np.nan], [np.nan] * 5]
    )
    found = on_grid({"x": line(5, periodic=True)}, records, dims=["time", "x"], fill="nearest")
    np.testing.assert_array_equal(found, [[5, 3, 3, 3, 5], [1, 1, 4, 4, 1], [np.nan] * 5])


def test_a_curvilinear_grid_takes_data_from_where_its_cells_lie():
    globe, earth = (
        halo.tripolar(TRIPOLAR),
        on_earth(np.linspace(-90, 90, 91), np.arange(0.0, 360, 2)),
    )
    sections = {"geometry": CURVED, "inputs": dict(globe)}
    closed = xr.concat([earth, earth[:, :1].assign_coords(COLUMN=[360.0])], "COLUMN")
    expected = closed.interp(ROW=globe.lat, COLUMN=globe.lon % 360)
    np.testing.assert_allclose(
        on_grid(TRIPOLAR, earth, sections, regrid="linear"), expected, atol=1e-12
    )

    smooth = 0 * earth + np.cos(np.radians(earth.ROW)) * np.sin(np.radians(earth.COLUMN))
    for at, method in (("u", "linear"), ("v", "nearest")):
        exact = np.cos(np.radians(globe[f"lat_{at}"])) * np.sin(np.radians(globe[f"lon_{at}"]))
        found = on_grid(TRIPOLAR, smooth, sections, regrid=method, at=at)
        np.testing.assert_allclose(found, exact, atol=0.06)  # the cells are 0.26 wide
    for method, data, words in [
        (None, earth, "the grid is curvilinear"),
        ("mean", earth, "cannot yet go onto a curvilinear grid"),
        ("linear", earth[:80], r"does not cover longitude .* and latitude .*, at y = "),
    ]:
        with pytest.raises(halo.InputError, match=words):
            matched(TRIPOLAR, data, sections, regrid=method)


def test_the_geometry_reads_regridded_inputs():
    depth = halo.Data(array=0 * RELIEF + 2, regrid="nearest")
    inputs = dict(halo.tripolar(TRIPOLAR)) | {"depth": depth}
    model = model_of(TRIPOLAR, {"h": {}}, inputs=inputs, geometry=CURVED | {"thickness": "depth"})
    np.testing.assert_array_equal(model.grid._inputs["depth"].values, np.full((16, 24), 2))


def regridded_fields(transport, blocks):
    fields = {
        f"{method}_{fill}": {"initial": halo.Data(array=GAPPY, regrid=method, fill=fill)}
        for method in ("linear", "nearest", "mean")
        for fill in ("nearest", 1)
    }
    inputs = {"gappy": halo.Data(array=GAPPY, regrid="mean", at="u")}
    fields["seen"] = {"at": "u", "initial": "where(gappy == gappy, gappy, 9)"}
    model = model_of(GLOBE, fields, inputs=inputs, **SPHERE)
    simulation = halo.Simulation(model, transport=transport, blocks=blocks, backend="xla")
    return simulation.gather(simulation.initial_state())


def test_no_split_changes_a_bit():
    np.testing.assert_equal(
        regridded_fields("shard_map", {"y": 2, "x": 3}), regridded_fields("serial", 1)
    )


@pytest.mark.long
def test_no_split_over_ranks_changes_a_bit():
    found = on_ranks(3, regridded_fields, "mpi4jax", {"x": 3}, timeout=120)[0]
    np.testing.assert_equal(found, regridded_fields("serial", 1))


def test_a_regridded_input_crosses_a_fold_alike_on_any_split():
    inputs = dict(halo.tripolar(TRIPOLAR)) | {"a": halo.Data(array=RELIEF, regrid="nearest")}
    sections = {"inputs": inputs, "geometry": CURVED}
    fields = {"own": {"initial": "a"}, "north": {"initial": "shift(a, y, 1)"}}
    found = fields_after(0, TRIPOLAR, fields, {"y": 2, "x": 3}, **sections)
    np.testing.assert_array_equal(
        found["own"], on_grid(TRIPOLAR, RELIEF, sections, regrid="nearest")
    )
    np.testing.assert_array_equal(found["north"][-1], found["own"][-1, ::-1])


@pytest.mark.parametrize("options", [{"regrid": "mean"}, {"regrid": "linear", "fill": "nearest"}])
def test_a_block_reads_only_the_data_around_it(options, monkeypatch):
    fine = on_earth(centres(180, -90, 90), centres(360, 0, 360))
    match = matched(
        {"y": span(60, -90, 90), "x": span(120, 0, 360, True)},
        fine.where(fine < 0),
        SPHERE,
        **options,
    )
    sizes, read = [], Opened.read

    def counted(*arguments):
        sizes.append((values := read(*arguments)).size)
        return values

    monkeypatch.setattr(Opened, "read", counted)
    match.read([np.arange(25, 35), np.arange(-5, 5) % 120], slice(0), float)
    assert 0 < sum(sizes) < 3 * 30 * 30


@pytest.mark.parametrize("method", ["mean", "nearest"])
def test_a_much_finer_file_is_read_in_slabs(method):
    values = np.random.default_rng(0).random((2, 2000, 2000), np.float32)
    coords = {"time": [0, 1], "y": centres(2000, 0, 400), "x": centres(2000, 0, 400)}
    match = matched({"y": line(400), "x": line(400)}, xr.DataArray(values, coords), regrid=method)
    tracemalloc.start()
    found = match.read([np.arange(400)] * 2, slice(None), np.float32)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 2
    means = values.reshape(2, 400, 5, 400, 5).mean((2, 4), float)
    np.testing.assert_allclose(found, means if method == "mean" else values[:, 2::5, 2::5], 1e-7)
