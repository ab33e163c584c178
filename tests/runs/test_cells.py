"""The output's bounds, measures, places and masks, and what xgcm makes of them."""

import itertools

import netCDF4
import numpy as np
import pytest
import xarray
import xgcm
from support.ranks import on_ranks
from support.short_runs import both_formats, finish, model, read, refused, simulation

import halo

pytestmark = pytest.mark.filterwarnings("ignore:The north-fold")

LONGITUDE = {"cells": 6, "extent": [0, 360], "periodic": True}
LEVELS = {"faces": [0, 1, 3, 7], "units": "m"}
FOLDED = {"y": {"cells": 4, "extent": [-60, 90], "fold": True}, "x": LONGITUDE}
RADIUS = {"cells": 4, "faces": "2 * s**2", "units": "m"}
GRIDS = {
    "stretched": ({"z": LEVELS, "x": {"faces": [0, 1, 3, 4], "periodic": True}}, {}),
    "sphere": ({"y": {"faces": [-90, -20, 10, 90]}, "x": LONGITUDE}, {"sphere": 6371e3}),
    "ball": ({"r": RADIUS}, {"thickness": "4*pi*r**2"}),
    "folded": (FOLDED, {}),
    "tripolar": (
        {"z": LEVELS, **FOLDED},
        {"scale": {"x": "2 + cos(x*pi/180) * y/90", "y": "3 + y/90"}},
    ),
    "polar": (
        {"r": RADIUS, "phi": {"cells": 4, "extent": [0, 3]}},
        {"scale": {"phi": "r"}, "thickness": "1 + phi"},
    ),
    "terrain": (
        {"z": LEVELS, "y": {"cells": 3, "extent": [0, 3]}, "x": {"cells": 2, "extent": [0, 1]}},
        {"scale": {"z": "1 + x*y"}},
    ),
}
BAY = """\
name: bay
grid:
  y: {cells: 5, extent: [0, 5]}
  x: {cells: 6, extent: [0, 6], periodic: true}
fields:
  T: {initial: 20 + x, mask: x + y < 7, coast: free_slip}
  S: {initial: 35, mask: x + y < 7, coast: free_slip}
  ice: {initial: 1, mask: y > 2, coast: free_slip}
  air: {initial: 1}
define:
  edge: avg(T, x)
tendencies: {T: 1}
time: {scheme: euler, dt: 1, steps: 2}
output: {every: 1, fields: [T, S, ice, air, edge]}
"""


def everywhere(case, path="out.nc", **keys):
    """The output of a field at each location, and of its integral."""
    grid, geometry = GRIDS[case]
    initial = " + ".join(f"{n + 1} * {axis}**2" for n, axis in enumerate(grid))
    places = [at for n in range(len(grid) + 1) for at in itertools.combinations(grid, n)]
    fields = {"_".join(["a", *at]): {"at": list(at), "initial": initial} for at in places}
    series = {f"total_{name}": f"integral({name})" for name in fields}
    keys = {"geometry": geometry, "dtype": "float64", "output": {"series": series}} | keys
    made = halo.Model(grid, fields, halo.Time(1, 0), **keys)
    return finish(halo.Simulation(made, transport="serial", backend="xla"), path), list(fields)


@pytest.mark.parametrize(
    "case", [pytest.param(n, marks=pytest.mark.long) if n == "terrain" else n for n in GRIDS]
)
def test_xgcm_and_cell_measures_integrate_as_halo_does_at_every_location(case):
    dataset, names = everywhere(case)
    grid = halo.xgcm_grid(dataset)
    assert set(xgcm.Grid(dataset).axes) == set(grid.axes)
    assert set(dataset.data_vars) == {"grid_topology", *names, *(f"total_{n}" for n in names)}
    assert max(each.ndim for each in dataset.coords.values()) == 2
    for name in names:
        field, total = dataset[name][0], dataset[f"total_{name}"][0]
        np.testing.assert_allclose(grid.integrate(field, list(grid.axes)), total, rtol=1e-13)
        if field.ndim < 3:
            measure = dataset[field.cell_measures.split()[-1]]
            np.testing.assert_allclose((field * measure).sum(), total, rtol=1e-13)


def test_a_sphere_has_longitudes_latitudes_bounds_and_one_area_for_each_row():
    dataset, _ = everywhere("sphere", "out.zarr")
    xarray.testing.assert_identical(read("out.zarr"), everywhere("sphere")[0])
    assert (dataset.x.units, dataset.y_f.units) == ("degrees_east", "degrees_north")
    assert dataset.y.values.tolist() == [-55, -5, 50]
    assert dataset[dataset.y.bounds].values.tolist() == [[-90, -20], [-20, 10], [10, 90]]
    assert dataset[dataset.y_f.bounds].values[[0, -1]].tolist() == [[-90, -55], [50, 90]]
    assert dataset[dataset.x_f.bounds].values[0].tolist() == [-30, 30]
    assert (dataset.a.cell_measures, dataset.cell_area.units) == ("area: cell_area", "m2")
    bands = np.diff(np.sin(np.radians([-90, -20, 10, 90])))
    np.testing.assert_allclose(dataset.cell_area, 6371e3**2 * np.pi / 3 * bands, rtol=1e-14)
    grid = halo.xgcm_grid(dataset)
    parallel = grid.integrate(xarray.ones_like(dataset.a[0, 2]), "X")
    np.testing.assert_allclose(parallel, 2 * np.pi * 6371e3 * np.cos(np.radians(50)))
    assert not grid.derivative(dataset.a_y, "X")[0, [0, -1]].any()


def test_a_derivative_in_xgcm_has_no_thickness():
    dataset, _ = everywhere("ball")
    np.testing.assert_allclose(
        halo.xgcm_grid(dataset).derivative(dataset.a_r[0], "X"), 2 * dataset.r
    )


def test_xgcm_crosses_the_fold_as_halo_does():
    grid, geometry = GRIDS["tripolar"]
    fields = {"h": {"initial": "z + y * sin(x * pi/180)", "boundary": {"y": {"neumann": 0}}}}
    keys = {"define": {"slope": "diff(h, y)"}, "output": {"fields": ["h", "slope"]}}
    made = halo.Model(grid, fields, halo.Time(1, 0), geometry=geometry, dtype="float64", **keys)
    dataset = finish(halo.Simulation(made, transport="serial", backend="xla"), "out.nc")
    slope = halo.xgcm_grid(dataset).derivative(dataset.h, "Y")
    assert abs(slope[:, :, -1]).min() > 0.1
    np.testing.assert_allclose(slope, dataset.slope, atol=1e-14)


def test_places_are_not_averaged_through_the_jump_in_longitude():
    y, x = np.meshgrid(np.arange(4) * 37.5 - 41.25, np.arange(6) * 60 + 30, indexing="ij")
    geometry = {"longitude": "lon", "latitude": "lat"}
    dataset, _ = everywhere("folded", geometry=geometry, inputs={"lon": (x + 60) % 360, "lat": y})
    assert dataset.a_x.encoding["coordinates"] == "longitude_at_x_f latitude_at_x_f"
    assert (dataset.latitude.units, dataset.latitude.dims) == ("degrees_north", ("y", "x"))
    np.testing.assert_array_equal(dataset.latitude, y)
    turned = np.exp(1j * np.radians(dataset.longitude_at_x_f - dataset.x_f - 60))
    np.testing.assert_allclose(turned, 1)
    np.testing.assert_allclose(dataset[dataset.longitude.bounds][1, 1], [120, 180, 180, 120])
    np.testing.assert_allclose(dataset.latitude_at_y_f[0], -60)


@pytest.mark.parametrize("path", ["out.zarr", pytest.param("out.nc", marks=pytest.mark.long)])
def test_each_mask_is_stored_once_whatever_the_split(path):
    finish(simulation(BAY, blocks={"x": 2}), path)
    dataset = finish(simulation(BAY, blocks={"y": 2}, time__steps=3), path, resume=True)
    assert set(dataset.data_vars) == {"grid_topology", "T", "S", "ice", "air", "edge"}
    assert dataset["T"].halo_mask == dataset.S.halo_mask == "T_mask"
    assert "halo_mask" not in dataset.air.attrs
    wet = (dataset.y + dataset.x < 7).values
    assert (dataset.T_mask.dims, dataset.T_mask.dtype) == (("y", "x"), np.int8)
    np.testing.assert_array_equal(dataset.T_mask, wet)
    np.testing.assert_array_equal(dataset[dataset.edge.halo_mask], wet | np.roll(wet, 1, axis=1))
    assert dataset[dataset.ice.halo_mask].sum() == 18
    longer = simulation(BAY, time__steps=4, define__edge="avg(ice, x)")
    refused(longer, path, "define.edge has other land", resume=True)


def test_the_models_own_names_come_first():
    names = {"fields__t_MASK": {"initial": 5}, "output__fields": ["T", "t_MASK"]}
    names |= {"output__series": {"cell_area": "amax(T)", "ends": "amin(T)"}}
    dataset = finish(simulation(BAY, geometry={"thickness": 2}, time__steps=0, **names), "out.zarr")
    assert (dataset["T"].halo_mask, dataset.t_MASK.min(), dataset.cell_area) == ("T_mask_", 5, 25.5)
    assert dataset["T"].cell_measures == "area: cell_area_ volume: cell_volume"


@pytest.mark.filterwarnings("ignore:Object at", "ignore:Consolidated metadata")
@both_formats
def test_a_users_additions_are_told_from_the_cells(path):
    changes = {"geometry": {"thickness": "1 + y"}, "output__fields": ["air"]}
    bay = simulation(BAY, **changes)
    finish(bay, path)
    finish(bay, path, overwrite=True)
    mine = xarray.Dataset({"T_mask": ("n", [1.0, 2.0])}, {"spare": ("m", [3.0])})
    mine.to_zarr(path, mode="a") if path.endswith("zarr") else mine.to_netcdf(path, mode="a")
    if path.endswith("zarr"):
        changes["output__fields"] = ["T"]
        bay = simulation(BAY, **changes)
        assert finish(bay, path, overwrite=True)["T"].halo_mask == "T_mask_"
    dataset = finish(bay, path, resume=True)
    assert dataset.T_mask.values.tolist() == [1, 2]
    assert {"spare", "cell_volume", "y_bounds"} <= set(dataset.coords)


@pytest.mark.parametrize(
    ("name", "words"),
    [("T_mask", "the mask of T in it"), ("cell_volume", "coordinate cell_volume")],
)
def test_an_edited_mask_or_measure_is_not_changed_back(name, words):
    bay = simulation(BAY, geometry={"thickness": "1 + y"}, output__fields=["T", "S"])
    finish(bay, "out.nc")
    with netCDF4.Dataset("out.nc", "r+") as file:
        file[name][0] = 0
    refused(bay, "out.nc", words, resume=True)


@pytest.mark.long
@both_formats
def test_an_output_without_masks_gains_them_when_it_is_resumed(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("halo.output.cells._Description.add_masks", lambda self: None)
        assert "T_mask" not in finish(simulation(BAY, blocks=2, output__fields=["T"]), path)
    dataset = finish(simulation(BAY, blocks=3, output__fields=["T"]), path, resume=True)
    np.testing.assert_array_equal(dataset.T_mask, dataset.y + dataset.x < 7)


@both_formats
@pytest.mark.long
def test_the_output_serves_as_initial_values_inputs_and_faces(path):
    curved = {"grid__y": {"faces": [0, 1, 2, 4, 5]}, "geometry": {"sphere": 100}}
    first = finish(simulation(BAY, **curved), path)
    own = {name: {"file": path, "variable": name} for name in ("T", "T_mask", "y_f", "cell_area")}
    curved["grid__y"] = {"faces": own["y_f"]}
    again = simulation(
        BAY,
        time__steps=0,
        inputs={"wet": own["T_mask"], "area": own["cell_area"]},
        fields__T={"initial": own["T"], "mask": "wet", "coast": "free_slip"},
        fields__air={"initial": "area"},
        **curved,
    )
    second = finish(again, "second.nc")
    np.testing.assert_array_equal(second["T"][0], first["T"][0])
    np.testing.assert_allclose(second.air[0, :, 0], first.cell_area, rtol=1e-6)


def write_and_resume_on_ranks():
    bay = simulation(BAY, transport="mpi4jax", blocks={"x": 1, "y": 3}, geometry={"sphere": 1})
    for path in ("out.zarr", "out.nc"):
        for _ in range(2):
            finish(bay, path, resume=True)


@pytest.mark.long
def test_ranks_that_share_a_chunk_write_one_mask():
    model(BAY)
    on_ranks(3, write_and_resume_on_ranks)
    for dataset in map(read, ("out.zarr", "out.nc")):
        np.testing.assert_array_equal(dataset.T_mask, dataset.y + dataset.x < 7)


def test_xgcm_leaves_out_land_as_halo_does():
    changes = {"define__edge": "1 + T", "output__series": {"total": "integral(edge)"}}
    dataset = finish(simulation(BAY, time__steps=0, geometry={"sphere": 9}, **changes), "out.nc")
    wet = dataset.edge.where(dataset[dataset.edge.halo_mask])
    np.testing.assert_allclose(
        halo.xgcm_grid(dataset).integrate(wet, ["X", "Y"]), dataset.total, 1e-6
    )
