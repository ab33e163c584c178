"""The grid that `halo.tripolar` makes, against the geometry of the sphere in three dimensions."""

import numpy as np
import pytest
import yaml
from support.small_models import model_of

import halo

SOUTH, WEST, JOIN = -60, -100, 45


def axes(rows=10, columns=None):
    return {
        "y": {"cells": rows, "extent": [SOUTH, 90], "fold": True},
        "x": {"cells": columns or 2 * rows, "extent": [WEST, WEST + 360], "periodic": True},
    }


def made(*counts):
    return halo.tripolar(axes(*counts), join=JOIN, radius=1)


def position(lon, lat):
    lon, lat = np.radians(np.asarray(lon)), np.radians(np.asarray(lat))
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1)


def positions(grid, at=""):
    return position(grid["lon" + at], grid["lat" + at])


def directions(grid, at):
    """The unit vectors of x and of y in three dimensions, as the grid's angles give them."""
    up = positions(grid, at)
    east = position(grid["lon" + at] + 90, 0 * grid["lat" + at])
    turn = (grid["cos" + at], grid["sin" + at]) if at else (np.cos(grid.angle), np.sin(grid.angle))
    along_x = turn[0].values[..., None] * east + turn[1].values[..., None] * np.cross(up, east)
    return along_x, np.cross(up, along_x)


def chords(grid):
    """Across each cell, from side to side along x and along y."""
    u, v = positions(grid, "_u"), positions(grid, "_v")
    return np.roll(u, -1, 1) - u, np.diff(v, axis=0)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def assert_second_order(error_on, most):
    coarse, fine = error_on(made(40)), error_on(made(80))
    assert fine < most
    assert np.log2(coarse / fine) > 1.9


def test_the_axes_cross_at_right_angles():
    assert_second_order(lambda grid: abs(np.vecdot(*map(unit, chords(grid)))).max(), 1e-3)


def test_the_scales_match_great_circle_distances():
    def error(grid):
        arcs = [2 * np.arcsin(np.linalg.norm(chord, axis=-1) / 2) for chord in chords(grid)]
        lengths = grid.scale_x * 360 / grid.x.size, grid.scale_y * 150 / grid.y.size
        return abs(np.divide(lengths, arcs) - 1).max()

    assert_second_order(error, 1e-3)


def test_the_angles_give_the_directions_of_the_axes():
    def error(grid):
        centres = positions(grid)
        along_x = unit(centres - np.roll(centres, 1, 1)) - directions(grid, "_u")[0]
        along_x = np.delete(along_x, [0, grid.x.size // 2], 1)  # x turns round at the two poles
        corners = positions(grid, "_q")
        at_v = unit(np.roll(corners, -1, 1) - corners) - directions(grid, "_v")[0]
        at_centres = unit(np.array(chords(grid))) - directions(grid, "")
        return max(abs(each).max() for each in (along_x, at_v, at_centres))

    assert_second_order(error, 1e-3)


def test_the_area_converges_to_the_spheres():
    def error(grid):
        area = (grid.scale_x * grid.scale_y).mean() * 360 * 150
        return abs(float(area) - 2 * np.pi * (1 - np.sin(np.radians(SOUTH))))

    assert_second_order(error, 1e-3)


def test_south_of_the_join_the_axes_are_longitude_and_latitude():
    south = made().sel(y=slice(None, JOIN), y_f=slice(None, JOIN))
    assert (south.lon == south.x).all()
    assert (south.lat_q == south.y_f).all()
    assert not south.angle.any()


def test_the_poles_lie_where_x_starts_and_opposite_on_the_face_nearest_the_join():
    grid = halo.tripolar(axes(), join=50)
    assert grid.attrs["join"] == JOIN
    poles = positions(grid.sel(y_f=slice(JOIN, None), x_f=[WEST, WEST + 180]), "_q")
    assert len(poles) == 4
    np.testing.assert_allclose(poles - position([WEST, WEST + 180], [JOIN, JOIN]), 0, atol=1e-14)


@pytest.mark.parametrize("columns", [20, 22], ids=["the north pole at q", "at v"])
def test_the_two_halves_of_the_fold_are_the_same_points(columns):
    grid = made(10, columns)
    v, q = positions(grid, "_v")[-1], positions(grid, "_q")[-1]
    np.testing.assert_allclose(v, v[::-1], atol=1e-14)
    np.testing.assert_allclose(q[1:], q[:0:-1], atol=1e-14)
    assert max(grid.lat_v.max(), grid.lat_q.max()) == pytest.approx(90)
    for each in directions(grid, "_v"):
        np.testing.assert_allclose(each[-1], -each[-1, ::-1], atol=1e-14)
    for scale in (grid.scale_x.values, grid.scale_y.values):
        np.testing.assert_array_equal(scale, scale[:, ::-1])


def test_stretched_axes_give_the_same_map():
    faces = np.linspace(SOUTH, 90, 11)[[0, 2, 7, 9, 10]]
    stretched = halo.tripolar(axes() | {"y": {"faces": faces, "fold": True}}, join=JOIN)
    np.testing.assert_allclose(positions(stretched, "_q"), positions(made().sel(y_f=faces), "_q"))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": {"cells": 4, "extent": [0, 90]}}, {}, "has a fold"),
        ({"y": {"cells": 4, "extent": [0, 80], "fold": True}}, {}, "end at 90"),
        ({"y": {"cells": 4, "extent": [-100, 90], "fold": True}}, {}, "-90 or more"),
        ({"x": {"cells": 4, "extent": [0, 6.28], "periodic": True}}, {}, "from 0 to 360"),
        ({"x": {"cells": 5, "extent": [0, 360], "periodic": True}}, {}, "odd"),
        ({}, {"join": 90}, "between -60 and 90"),
        ({}, {"join": "north"}, "join"),
        ({}, {"radius": 0}, "positive"),
    ],
)
def test_a_grid_that_cannot_be_made_is_refused(change, options, message):
    with pytest.raises(halo.InputError, match=message):
        halo.tripolar(axes() | change, **options)


GEOMETRY = {"scale": {"x": "scale_x", "y": "scale_y"}, "longitude": "lon", "latitude": "lat"}


def test_a_saved_grid_gives_a_model_file_the_same_geometry(tmp_path):
    made().to_netcdf(tmp_path / "grid.nc")
    inputs = {name: {"file": "grid.nc", "variable": name} for name in made()}
    text = {"grid": axes(), "geometry": GEOMETRY, "inputs": inputs, "fields": {"h": {}}}
    (tmp_path / "m.yaml").write_text(
        yaml.safe_dump(text | {"time": {"dt": 1, "steps": 1}}, sort_keys=False)
    )
    in_python = model_of(axes(), {"h": {}}, geometry=GEOMETRY, inputs=made())
    assert halo.load(tmp_path / "m.yaml").grid == in_python.grid


def simulated(rows, fields, **sections):
    model = model_of(axes(rows), fields, geometry=GEOMETRY, inputs=made(rows), **sections)
    return halo.Simulation(model, transport="shard_map", blocks={"x": 3}, backend="xla")


def errors_on_the_fold(rows):
    """For a scalar, a vector and its curl, as the sphere turns about an oblique axis."""
    grid, axis = made(rows), np.array([0.6, -0.48, 0.64])
    wind = {at: np.cross(axis, positions(grid, at)) for at in ("_u", "_v")}
    (x_at_u, _), (x_at_v, y_at_v) = directions(grid, "_u"), directions(grid, "_v")
    fields = {
        "a": {"initial": positions(grid) @ axis, "boundary": {"y": {"neumann": 0}}},
        "u": {"at": "u", "initial": np.vecdot(wind["_u"], x_at_u), "boundary": {"y": "free_slip"}},
        "v": {"at": "v", "initial": np.vecdot(wind["_v"], y_at_v), "boundary": {"y": "free_slip"}},
    }
    exact = {
        "diff(a, y)": y_at_v @ axis,
        "avg(u, x, y)": np.vecdot(wind["_v"], x_at_v),
        "avg(sin_u, x, y)": grid.sin_v.values,
        "curl(x=u, y=v)": 2 * positions(grid, "_q") @ axis,
    }
    simulation = simulated(rows, fields)
    state = simulation.initial_state()
    # These leave out the three poles, at which east or the axes have no direction.
    columns = abs(abs((grid.x.values - WEST) % 180 - 90) - 45) < 15
    return [abs(simulation.evaluate(t, state) - e)[-1, columns].max() for t, e in exact.items()]


def test_scalars_vectors_and_the_curl_continue_smoothly_across_the_fold():
    coarse, fine = errors_on_the_fold(30), errors_on_the_fold(60)
    assert max(fine) < 1e-2
    assert np.log2(np.divide(coarse, fine)).min() > 1.8


def test_the_divergence_of_any_flux_sums_to_zero():
    random = np.random.default_rng(0)
    fields = {
        "u": {"at": "u", "initial": random.normal(size=(10, 20))},
        "v": {"at": "v", "initial": random.normal(size=(11, 20)), "boundary": {"y": "free_slip"}},
    }
    simulation, grid = simulated(10, fields), made()
    outflow = simulation.evaluate("div(x=u, y=v)", simulation.initial_state())
    outflow = outflow * (grid.scale_x * grid.scale_y).values
    assert abs(outflow.sum()) < 1e-15 * abs(outflow).sum()
