"""Slices and windows, against xarray's selections from the whole output."""

import itertools

import numpy as np
import pytest
import xarray
from support.ranks import on_ranks
from support.short_runs import assert_same_output, finish, model, read, simulation

import halo
from halo.output import writer
from halo.output.turns import turns_along
from halo.program.windows import window_of

GLOBE = """\
name: globe
grid:
  z: {faces: [-100, -50, -20, 0]}
  y: {cells: 7, extent: [-70, 70]}
  x: {cells: 12, extent: [0, 360], periodic: true}
geometry: {sphere: 6.371e6}
fields:
  c: {initial: x + 1000 * y + z / 7, mask: "abs(x - 15) + abs(y) > 1"}
  u: {at: [x], initial: x - y * z}
  v: {at: [y], initial: x * y + z}
  w: {at: [z], initial: x + y + z}
  level: {axes: [y, x], initial: x * y}
tendencies: {c: 1}
time: {scheme: euler, dt: 1, steps: 2}
"""
SELECTIONS = {
    "seam.zarr": {"x": [-100, 50], "y": [-45, 100]},
    "seam.nc": {"x": [250, 400], "z": [-60, -30]},
    "layer.zarr": {"z": -45},
    "section.nc": {"y": 10, "x": [20, 170]},
    "point.zarr": {"z": 0, "y": 3, "x": 359},
    "point.nc": {"z": 0, "y": 3, "x": 16},
    "turned.zarr": {"x": [-180, 180]},
}


def selected(whole, at):
    """Each variable's own selection, from three turns of the globe."""
    for name in ("c", "u", "v", "w", "level", "c_mask", "cell_area", "x_bounds", "y_f_bounds"):
        data = whole[name].reset_coords(drop=True)
        for dimension in data.dims:
            if (where := at.get(dimension.removesuffix("_f"))) is None:
                continue
            if dimension in ("x", "x_f"):
                turns = [
                    (data + shift * (name == "x_bounds")).assign_coords(
                        {dimension: data[dimension] + shift}
                    )
                    for shift in (-360, 0, 360)
                ]
                data = xarray.concat(turns, dimension)
            if isinstance(where, list):
                data = data.sel({dimension: slice(*where)}).isel({dimension: slice(12)})
            else:
                data = data.sel({dimension: where}, method="nearest")
        yield name, data


def outputs():
    return [{"every": 1}, *({"path": p, "every": 1, "at": at} for p, at in SELECTIONS.items())]


def check_selections(whole):
    for path, at in SELECTIONS.items():
        part = halo.open_output(path)
        for name, expected in selected(whole, at):
            assert part[name].dims == expected.dims, (path, name)
            np.testing.assert_array_equal(part[name], expected, f"{name} in {path}")
            for each in set(expected.coords) & set(part.coords):
                np.testing.assert_array_equal(part[each] % 360, expected[each] % 360)
                assert not part[each].ndim or (part[each] == expected[each]).all()


def test_every_part_has_what_xarray_selects_on_any_split_and_after_a_restart():
    split = {"transport": "shard_map", "blocks": {"y": 2, "x": 3}}
    finish(simulation(GLOBE, output=outputs(), time__steps=1, **split), "whole.zarr")
    whole = finish(simulation(GLOBE, output=outputs()), "whole.zarr", resume=True)
    check_selections(whole)

    layer = read("layer.zarr")
    assert (layer.z.item(), layer.z_f.item(), layer.c.halo_absent_axes) == (-35, -50, "z")
    listed = {name: set(layer[name].encoding.get("coordinates", "").split()) for name in layer}
    assert (listed["c"], listed["w"], listed["level"]) == ({"z", "c_mask"}, {"z_f"}, set())

    seam, grid = halo.open_output("seam.zarr"), halo.xgcm_grid("seam.zarr")
    assert seam.halo_periodic_axes == ""
    same = {"x": seam.x % 360, "y": seam.y, "x_f": seam.x_f % 360, "y_f": seam.y_f}
    whole_grid = halo.xgcm_grid(whole)
    for name, axis in (("u", "X"), ("v", "Y")):
        ours, theirs = grid.derivative(seam[name], axis), whole_grid.derivative(whole[name], axis)
        theirs = theirs.sel({d: same[d].values for d in theirs.dims if d in same})
        np.testing.assert_array_equal(ours[..., 1:-1, 1:-1], theirs[..., 1:-1, 1:-1])
    inside = whole.v.where(whole.y_f.isin(seam.y_f) & whole.x.isin(same["x"]), 0)
    for axes in ("XYZ", "Y"):
        total = grid.integrate(seam.v, list(axes)).sum()
        np.testing.assert_allclose(total, whole_grid.integrate(inside, list(axes)).sum())
    area = halo.xgcm_grid(layer).integrate(layer.c, ["X", "Y"])
    np.testing.assert_allclose(area, whole_grid.integrate(whole.c.isel(z=1), ["X", "Y"]))


def on_four_ranks():
    from mpi4py import MPI

    rank, split = MPI.COMM_WORLD.Get_rank(), {"transport": "mpi4jax", "blocks": {"x": 4}}
    time = {"scheme": "euler", "dt": 1, "until": "t >= 3"}
    writer._LEAST_SPARE = 1  # so that each output has to grow
    globe = simulation(GLOBE, output=outputs(), time=time, **split)
    stopped = finish(globe, "whole.zarr", callback=lambda state: rank == 2 and state.step == 1)

    def fail(state):
        return 1 / (rank - 3)

    with pytest.raises(ZeroDivisionError if rank == 3 else halo.RunError, match="by zero"):
        finish(globe, "whole.zarr", resume=True, callback=fail)
    finish(globe, "whole.zarr", resume=True)
    return stopped.sizes["time"], globe.run(in_memory=True, progress=False)


@pytest.mark.long
def test_ranks_write_their_own_parts_and_stop_together():
    model(GLOBE)
    for records, dataset in on_ranks(4, on_four_ranks):
        assert records == 2
        assert_same_output(dataset, halo.open_output("whole.zarr"))
    check_selections(dataset)


@pytest.mark.parametrize(
    ("window", "position"),
    [([2, 5], "outer"), ([2, 4.9], "left"), ([2.1, 5], "right"), ([2.1, 4.9], "inner")],
)
def test_xgcm_finds_the_staggering_of_a_window(window, position):
    import xgcm

    line = halo.Model(
        grid={"x": {"cells": 8, "extent": [0, 8]}},
        fields={"u": {"at": "u", "initial": 1}},
        output={"at": {"x": window}},
    )
    dataset = halo.Simulation(line, transport="serial").run(in_memory=True, progress=False)
    for grid in (xgcm.Grid(dataset), halo.xgcm_grid(dataset)):
        assert grid.axes["X"].coords == {"center": "x", position: "x_f"}
    assert grid.integrate(dataset.u, "X") == dataset.sizes["x_f"]


@pytest.mark.parametrize(
    ("at", "words"),
    [
        ({"z": 5}, "5 is outside the grid\n.*from -100.0 to 0.0"),
        ({"y": [80, 90]}, "80 to 90 is outside the grid"),
        ({"y": [-1, 1]}, "no point of v lies in this window"),
        ({"x": [350, 10]}, r"does not rise\n.*write \[-10, 10\]"),
        ({"depth": 0}, "the grid has no axis 'depth'"),
    ],
)
def test_a_selection_of_nothing_is_refused_when_the_model_is_made(at, words):
    with pytest.raises(halo.InputError, match=words):
        model(GLOBE, output={"at": at})


@pytest.mark.parametrize("path", ["out.zarr", "out.nc"])
def test_a_window_needs_no_faces_if_no_variable_does(path):
    thin = simulation(GLOBE, output={"fields": ["c"], "at": {"y": [-1, 1]}})
    dataset = finish(thin, path)
    assert (dataset.c.sizes["y"], "y_f" in dataset.dims) == (1, False)
    assert_same_output(finish(thin, path, resume=True), dataset)
    assert list(halo.xgcm_grid(dataset).axes) == ["X", "Z"]


def test_blocks_that_share_a_chunk_never_share_a_turn():
    ring = {"grid": {"x": {"cells": 23, "extent": [0, 23], "periodic": True}}}
    blocks = halo.Simulation(halo.Model(**ring, fields={"c": {}}), transport="shard_map", blocks=5)
    storage = blocks._setup.blocks.storage
    owners = np.repeat(np.arange(5), storage.points(0, False))
    for low, cells, size in itertools.product(range(-23, 23, 2), (7, 22), (3, 5, 9)):
        window = window_of(storage.grid, {"x": (low, low + cells)}, {})
        turns = turns_along(storage, window, 0, [(False, size)])
        kept = owners[np.arange(low, low + cells) % 23]
        for start in range(0, cells, size):
            sharers = set(kept[start : start + size])
            assert len({turns[each] for each in sharers}) == len(sharers)
