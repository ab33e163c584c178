"""The output, checkpoints and faults of fields and recorded definitions that lack axes."""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray
from support.layers import ETA, LAYERS, THICKNESS, T, Z
from support.ranks import on_ranks
from support.short_runs import both_formats, finish, model, read, refused, run, simulation

import halo
from halo.driver import preflight

SURFACE = """\
name: surface
grid:
  z: {cells: 3, extent: [-3, 0]}
  y: {cells: 4, extent: [0, 40]}
  x: {cells: 6, extent: [0, 60]}
fields: {a: {axes: [y, x]}}
tendencies: {a: 1}
time: {scheme: euler, dt: 1, steps: 4}
"""


def assert_starts_right(output):
    first = output.isel(time=0)
    np.testing.assert_array_equal(first["T"], T)
    np.testing.assert_array_equal(first.eta, ETA)
    np.testing.assert_array_equal(first.profile, Z)
    np.testing.assert_allclose(first.content, np.tensordot(THICKNESS, T, 1), rtol=1e-14)
    np.testing.assert_array_equal(output.eta_mask, ETA > 0)
    np.testing.assert_array_equal(output.doubled, 2 * output.heat)
    np.testing.assert_array_equal(output.V[:, 0], np.outer(output.time, np.ones(10)))
    assert (first.heat, output.level[0].values.tolist()) == (7, [255, 262])


@pytest.mark.parametrize(
    ("backend", "transport", "error"),
    [("xla", "serial", 1e-13), pytest.param("native", "shard_map", 0, marks=pytest.mark.long)],
)
def test_each_variable_has_its_own_axes_and_resumes_on_another_split(backend, transport, error):
    settings = {"transport": transport, "backend": backend}
    split = halo.Simulation(model(LAYERS, time__steps=3), blocks={"z": 2, "x": 3}, **settings)
    whole = halo.Simulation(model(LAYERS), blocks=1, **settings)
    unbroken = finish(whole, "unbroken.zarr")
    assert_starts_right(unbroken)
    assert {name: unbroken[name].dims[1:] for name in model(LAYERS).output.fields} == {
        "T": ("z", "y", "x"),
        "eta": ("y", "x"),
        "V": ("y_f", "x"),
        "profile": ("z",),
        "heat": (),
        "content": ("y", "x"),
        "doubled": (),
    }
    assert unbroken.eta.attrs == {
        "long_name": "eta",
        "units": "m",
        "cell_measures": "area: cell_area",
        "halo_absent_axes": "z",
        "halo_mask": "eta_mask",
    }
    assert "cell_measures" not in unbroken.profile.attrs
    assert (unbroken.gauges_x.values.tolist(), "gauges_z" in unbroken) == ([5, 12], False)
    volume = halo.xgcm_grid(unbroken).integrate(unbroken.eta[0], ["X", "Y"])
    assert volume == pytest.approx(2 * ETA.sum())

    for path, folder in (("out.zarr", "out.zarr/halo-run"), ("out.nc", "out.nc.halo")):
        finish(split, path)
        # Each of five fields has one array of history, and only one copy of each is saved.
        with np.load(Path(folder, "step-3/0.npz")) as saved:
            assert sum(each.size for each in saved.values()) == 2 * (150 + 50 + 60 + 3 + 1)
        xarray.testing.assert_allclose(finish(whole, path, resume=True), unbroken, error, 0)
    assert json.loads(Path("out.zarr/eta/.zarray").read_text())["chunks"] == [1, 6, 4]


def write_and_resume_on_each_split():
    for axis in "zx":
        mpi = {"transport": "mpi4jax", "blocks": {axis: 3}}
        later = halo.Simulation(model(LAYERS, time__steps=5), **mpi)
        for suffix in ("zarr", "nc"):
            later.run(f"fresh_{axis}.{suffix}", progress=False).close()
            later.run(f"begun_{axis}.{suffix}", resume=True, progress=False).close()
    doomed = model(SURFACE, tendencies__a="1 / (1 - (t == 2) * (x == 45) * (y == 25))")
    with pytest.raises(halo.RunError) as fault:
        halo.Simulation(doomed, transport="mpi4jax", blocks={"z": 3}).run(progress=False)
    return str(fault.value)


@pytest.mark.long
def test_three_ranks_write_and_resume_whether_or_not_they_hold_copies():
    model(SURFACE)
    begun = halo.Simulation(model(LAYERS, time__steps=3), transport="serial")
    for path in ("begun_z.zarr", "begun_z.nc", "begun_x.zarr", "begun_x.nc"):
        finish(begun, path)

    for fault in on_ranks(3, write_and_resume_on_each_split, timeout=200):
        assert fault.startswith("a is not finite (inf) at step 3 (t = 3), at y = 25, x = 45 ")
    whole = halo.Simulation(model(LAYERS), transport="serial")
    unbroken, paths = finish(whole, "unbroken.zarr"), Path().glob("*_[zx].*[rc]")
    resumed = [finish(whole, path, resume=True) for path in paths]
    assert len(resumed) == 8
    for each in resumed:
        xarray.testing.assert_equal(each, unbroken)


@both_formats
def test_a_change_of_axes_is_refused_and_one_of_their_order_is_not(path):
    finish(simulation(SURFACE), path)
    for axes, now in ((["x"], r"\[x\]"), ([], r"\[\]"), (None, "not set")):
        changed = simulation(SURFACE, fields__a__axes=axes, output__fields=["a"])
        refused(changed, path, rf"fields.a.axes is {now} in this model and \[y, x\]", resume=True)
    reordered = simulation(SURFACE, fields__a__axes=["x", "y"], time__steps=5)
    assert (finish(reordered, path, resume=True).a[-1] == 5).all()


def test_a_recorded_definition_must_keep_its_axes():
    settings = {"output__fields": ["b"]}
    finish(simulation(SURFACE, define__b="mean(a, x)", **settings), "out.zarr")
    changed = simulation(SURFACE, define__b="mean(a, y)", **settings)
    refused(changed, "out.zarr", r"output.fields.b is .* with the axes \[x\] in this", resume=True)


@pytest.mark.parametrize(
    ("axes", "where", "place"),
    [
        (["y", "x"], "(x == 45) * (y == 25)", ", at y = 25, x = 45 (index [2, 4])"),
        (["z"], "(z == -0.5)", ", at z = -0.5 (index [2])"),
        ([], "1", ""),
    ],
)
def test_a_fault_is_placed_along_the_fields_own_axes(axes, where, place):
    settings = {"fields__a__axes": axes, "tendencies__a": f"1 / (1 - (t == 2) * {where})"}
    with pytest.raises(halo.RunError) as fault:
        finish(simulation(SURFACE, blocks={"z": 2, "x": 2}, **settings), "out.zarr")
    assert str(fault.value).splitlines()[0] == f"a is not finite (inf) at step 3 (t = 3){place}"


def test_the_memory_check_counts_a_surface_as_one_layer(monkeypatch):
    monkeypatch.setattr(preflight, "memory_limits", lambda: {None: 2**24})
    large = {f"grid__{axis}__cells": 500 for axis in "zyx"}
    simulation(SURFACE, **large)  # 1 MB
    with pytest.raises(halo.InputError, match=r"need at least 0\.5 GiB"):
        simulation(SURFACE, fields__a__axes=None, **large)


def test_places_on_the_globe_go_only_with_fields_that_have_their_axes():
    fields = {"a": {"axes": ["y", "x"]}, "b": {"axes": ["z", "y"]}, "c": {"axes": [], "mask": 1}}
    geometry = {"longitude": "x + y", "latitude": "y - x/10", "scale": {"x": "1 + y"}}
    finish(simulation(SURFACE, fields=fields, geometry=geometry), "out.nc")
    output = read("out.nc")
    assert output.a.encoding["coordinates"] == "longitude latitude"
    assert output[output.a.cell_measures.removeprefix("area: ")].dims == ("y",)
    for name in "bc":
        assert "coordinates" not in output[name].encoding
        assert "cell_measures" not in output[name].attrs


def test_one_runs_output_starts_the_next_and_a_change_to_it_is_noticed():
    fields = {"a": {"axes": ["y", "x"], "initial": "x * y"}, "n": {"axes": [], "initial": 3}}
    first = finish(simulation(SURFACE, fields=fields), "first.zarr")
    for name, field in fields.items():
        field["initial"] = {"file": "first.zarr", "variable": name}
    later = {"fields": fields, "time__start": 4}
    second = finish(simulation(SURFACE, **later), "second.zarr")
    np.testing.assert_array_equal(second.a[-1], first.a[0] + 8)
    assert second.n.values.tolist() == [3, 3]

    fields["n"]["initial"], fields["a"]["initial"] = 4, "x * y"
    run(SURFACE, "first.zarr", overwrite=True, fields=fields)
    for name, field in fields.items():
        field["initial"] = {"file": "first.zarr", "variable": name}
    changed = simulation(SURFACE, **later)
    refused(changed, "second.zarr", "fields.n.initial has other values now", resume=True)
