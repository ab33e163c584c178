"""A run on a stretched and folded grid with coasts resumes on that grid, and on no other."""

import contextlib
import os
import shutil

import numpy as np
import pytest
import xarray
from support.short_runs import finish, refused, run, simulation

CAP = """\
name: cap
grid:
  y: {faces: {file: faces.npy}, fold: true}
  x: {cells: 10, extent: [0, 10], periodic: true}
inputs: {width: {file: width.npy, dims: [y]}, drag: {file: drag.npy, dims: [y, x_f]}}
geometry: {scale: {x: width}}
fields:
  h: {initial: sin(x) * y, mask: abs(x - 3) + abs(y - 6) > 1.6, coast: free_slip}
  u: {at: u, mask: abs(x - 3) + abs(y - 6) > 2.1, coast: no_slip}
  v: {at: v, mask: abs(x - 3) + abs(y - 6) > 2.1, coast: no_slip}
tendencies:
  h: -div(x=u, y=v) + 0.1 * laplacian(h)
  u: -diff(h, x) - drag * u + 0.1 * laplacian(u)
  v: -diff(h, y)
time: {scheme: ab2, dt: 0.02, steps: 8}
output: {every: 2}
"""
FACES = np.array([0, 0.5, 1.5, 3, 4, 5.5, 6.25, 7])
AT_REST = {"tendencies": {}, "time__steps": 1}


def save_data():
    np.save("faces", FACES)
    np.save("width", np.linspace(2, 1, 7))
    np.save("drag", np.full((7, 10), 0.1))


@pytest.mark.long
def test_native_gives_the_same_bits_across_a_restart_on_another_split():
    save_data()
    unbroken = run(CAP, "unbroken.zarr")
    assert abs(unbroken.v[-1, -1]).max() > 0.1
    run(CAP, "parts.zarr", time__steps=3)
    xarray.testing.assert_equal(
        run(CAP, "parts.zarr", blocks={"y": 2, "x": 3}, resume=True), unbroken
    )


@pytest.fixture(scope="module")
def first_step(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("cap")):
        save_data()
        finish(simulation(CAP, **AT_REST), "out.nc")
        return os.getcwd()


@pytest.fixture
def begun(first_step):
    shutil.copytree(first_step, ".", dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("grid.y.faces", list(FACES * 1.01)),
        ("grid.y.fold", False),
        ("geometry.scale.x", "2 * width"),
        ("geometry.thickness", 2),
        ("fields.u.coast", "free_slip"),
        ("fields.u.scalar", True),
        ("inputs.drag.scalar", True),
    ],
)
def test_another_grid_is_refused_by_name(begun, key, value):
    refused(simulation(CAP, **AT_REST, **{key: value}), "out.nc", f"{key} is ", resume=True)


@pytest.mark.parametrize(
    ("file", "key"), [("faces.npy", "grid.y.faces"), ("width.npy", "geometry.inputs.width")]
)
def test_a_file_of_the_grid_with_other_values_is_refused(begun, file, key):
    np.save(file, np.load(file) * 1.01)
    refused(simulation(CAP, **AT_REST), "out.nc", f"{key} is ", resume=True)


def test_faces_count_by_their_values_wherever_they_come_from(begun):
    listed = simulation(CAP, tendencies={}, time__steps=2, grid__y__faces=list(FACES))
    assert finish(listed, "out.nc", resume=True).time.values.tolist() == [0, 0.04]


def test_a_run_does_not_write_over_its_own_faces(begun):
    circular = simulation(CAP, **AT_REST, grid__y__faces={"file": "out.nc", "variable": "y_f"})
    refused(circular, "out.nc", "grid.y.faces: this reads out.nc", overwrite=True)
