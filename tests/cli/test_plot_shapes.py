"""`halo plot` draws cells where they lie, and land in grey."""

import numpy as np
import pytest
from matplotlib.colors import to_rgba
from support import pictures
from support.short_runs import finish

import halo

AROUND = {"cells": 12, "extent": [0, 360], "periodic": True}


@pytest.fixture
def plot():
    """Writes one field on a grid, plots it, and returns the axes that were drawn in."""

    def plot(grid, field, *options, **keys):
        model = halo.Model(grid, {"c": field}, halo.Time(1, 0), **keys)
        finish(halo.Simulation(model, transport="serial", backend="xla"), "out.nc", overwrite=True)
        return pictures.plot("out.nc", *options)[0]

    return plot


def corners(axes):
    (mesh,) = axes.collections
    return mesh.get_coordinates()[..., 0], mesh.get_coordinates()[..., 1], mesh.get_array()


def test_land_is_grey_and_has_no_say_in_the_colours(plot):
    grid = {"y": {"cells": 2, "extent": [0, 2]}, "x": {"cells": 4, "extent": [0, 4]}}
    (image,) = plot(grid, {"initial": "20 + x", "mask": "x < 3"}, "--output", "c.gif").images
    assert image.get_clim() == (20.5, 22.5)
    assert tuple(image.to_rgba(image.get_array())[0, 3]) == to_rgba("0.6")
    axes = plot(grid, {"initial": "20 + x", "mask": "x < 3"}, "--at", "y=1.5")
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), [20.5, 21.5, 22.5, np.nan])
    assert axes.patches[0].get_data().values.tolist() == [0, 0, 0, 1]
    assert axes.get_title() == "model: c at time = 0, y = 1.5"


def test_stretched_cells_have_their_own_edges(plot):
    grid = {
        "x": {"cells": 2, "extent": [0, 4e4], "units": "m"},
        "z": {"faces": [0, 1e3, 5e3, 2e4], "units": "m"},
    }
    axes = plot(grid, {"at": "w", "initial": "z"})
    x, z, values = corners(axes)
    assert (x[0].tolist(), z[:, 0].tolist()) == ([0, 20, 40], [0, 0.5, 3, 12.5, 20])
    assert (values[:, 0].tolist(), axes.get_ylabel()) == ([0, 1e3, 5e3, 2e4], "z (km)")


@pytest.mark.parametrize(("turn", "scale"), [(2 * np.pi, "r"), (360, "r * pi/180")])
def test_polar_data_is_a_disc(plot, turn, scale):
    grid = {"a": AROUND | {"extent": [0, turn]}, "r": {"faces": [0, 1, 3]}}
    axes = plot(grid, {"initial": f"a < {turn / 4}"}, geometry={"scale": {"a": scale}})
    x, y, values = corners(axes)
    np.testing.assert_allclose(np.hypot(x, y) - [[0], [1], [3]], 0, atol=1e-12)
    in_first_quadrant = (x[1:, 1:] + x[1:, :-1] > 0) & (y[1:, 1:] + y[1:, :-1] > 0)
    np.testing.assert_array_equal(values, in_first_quadrant)
    assert (axes.get_aspect(), axes.get_xlabel()) == (1, "r cos(a)")


def test_the_globe_keeps_its_areas(plot):
    grid = {"y": {"cells": 6, "extent": [-90, 90]}, "x": AROUND}
    x, y, values = corners(plot(grid, {"initial": "y > 30"}, geometry={"sphere": 1}))
    page = x + 1j * y
    one, other = page[1:, 1:] - page[:-1, :-1], page[1:, :-1] - page[:-1, 1:]
    areas = abs((one.conj() * other).imag)
    np.testing.assert_allclose((areas * values).sum() / areas.sum(), 1 / 4, rtol=1e-2)


@pytest.mark.parametrize("order", ["yx", "xy"])
def test_a_tripolar_grid_is_seen_from_above_the_north_pole(plot, order):
    axes = {"y": {"cells": 6, "extent": [0, 90], "fold": True}, "x": AROUND}
    grid, made = {name: axes[name] for name in order}, halo.tripolar(axes, join=45)
    geometry, inputs = {"longitude": "lon", "latitude": "lat"}, {"lon": made.lon, "lat": made.lat}
    x, y, values = corners(plot(grid, {"initial": "lat"}, geometry=geometry, inputs=inputs))
    page = x + 1j * y
    np.testing.assert_allclose(page[-1], page[-1, ::-1], atol=1e-12)  # the fold is closed
    middles = (page[1:, 1:] + page[1:, :-1] + page[:-1, 1:] + page[:-1, :-1]) / 4
    np.testing.assert_allclose(90 - np.degrees(abs(middles)), values, atol=8)


def test_chosen_sides_give_a_rectangle_in_the_grids_own_coordinates(plot):
    grid = {"y": {"cells": 6, "extent": [-90, 90]}, "x": AROUND}
    across, up, values = corners(plot(grid, {"initial": "y"}, "--x", "y", geometry={"sphere": 1}))
    np.testing.assert_allclose(across[0], np.arange(-90, 91, 30))
    np.testing.assert_allclose(up[:, 0], np.arange(0, 361, 30))
    np.testing.assert_allclose(values[0], np.arange(-75, 90, 30), rtol=1e-6)


def test_an_upright_line_has_its_land_and_its_limits_turned_too(plot):
    grid, field = {"z": {"cells": 3, "extent": [-3, 0]}}, {"initial": "z", "mask": "z > -2"}
    axes = plot(grid, field, "--y", "z", "--vmin", "-4", "--vmax", "1")
    np.testing.assert_array_equal(
        axes.lines[0].get_data(), [[np.nan, -1.5, -0.5], [-2.5, -1.5, -0.5]]
    )
    assert (axes.get_xlim(), axes.get_ylim()) == ((-4, 1), (-3, 0))
    assert (axes.get_ylabel(), axes.patches[0].orientation) == ("z", "horizontal")
