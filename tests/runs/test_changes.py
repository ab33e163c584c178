"""On resuming, each change to the model is either applied and reported, or refused."""

import contextlib
import os
import shutil

import numpy as np
import pytest
import xarray
from support.short_runs import finish, refused, simulation

from halo.declare.outline import describe_difference

CHANGING = """\
name: changing
grid: {x: {cells: 4, extent: [0, 4]}}
parameters: {k0: 1, shore: 1, amplitude: 0, both: 0, rate: 0, spare: 0, scale: 1}
inputs: {rough: {file: rough.npy}, wind: {file: wind.npy, dims: [time, x]}}
define: {twice: 2 * scale}
fields:
  k: {initial: k0}
  drag: {initial: rough * twice}
  depth: {initial: {file: depth.npy}}
  c: {initial: amplitude + both, mask: x > shore}
  d: {initial: {file: start.npy}}
tendencies: {c: k + rate + both, d: wind + 0 * drag * depth}
time: {scheme: euler, dt: 1, steps: 2, units: s}
output: {every: 1, fields: [c, d], series: {top: amax(c)}}
"""


@pytest.fixture(scope="module")
def two_steps(tmp_path_factory):
    """A folder with the model's data, and its first two steps in each format."""
    with contextlib.chdir(tmp_path_factory.mktemp("changing")):
        for name in ("rough", "depth", "start"):
            np.save(name, np.ones(4))
        np.save("wind", np.ones((5, 4)))
        first = simulation(CHANGING)
        for path in ("out.zarr", "out.nc"):
            finish(first, path)
        return os.getcwd()


@pytest.fixture
def begun(two_steps):
    shutil.copytree(two_steps, ".", dirs_exist_ok=True)


def longer(**changes):
    return simulation(CHANGING, time__steps=4, **changes)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"parameters__k0": 10}, r"k0 is 10.0 now and 1.0 before, but fields.k.initial stays"),
        ({"parameters__scale": 3}, r"scale is 3.0 now .* but fields.drag.initial stays"),
        ({"define__twice": "3 * scale"}, r"define.twice is .* but fields.drag.initial stays"),
        ({"parameters__shore": 2}, r"shore is 2.0 now .* but fields.c.mask stays"),
    ],
)
def test_a_change_that_could_not_take_effect_is_refused(begun, change, words):
    refused(longer(**change), "out.zarr", words, resume=True)


def test_a_refused_change_takes_effect_in_a_new_run_or_can_be_undone(begun):
    changed = longer(parameters__k0=10)
    refused(changed, "out.nc", "Undo the change, or start again with --overwrite", resume=True)
    assert finish(changed, "out.nc", overwrite=True).c[-1, -1] == 40
    assert finish(longer(), "out.zarr", resume=True).c[-1, -1] == 4


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("rough", "inputs.rough has other values now, but fields.drag.initial stays"),
        ("depth", "but fields.depth.initial stays"),
    ],
)
def test_new_values_in_a_file_that_a_constant_field_reads_are_refused(begun, file, words):
    np.save(file, [1, 1, 1, 2.0])
    refused(longer(), "out.zarr", words, resume=True)


def test_a_change_that_only_an_initial_value_reads_is_reported_to_have_no_effect(begun, capsys):
    np.save("start", np.full(4, 50.0))
    dataset = longer(parameters__amplitude=7).run("out.zarr", resume=True)
    assert (dataset.c[-1, -1], dataset.d[-1, -1]) == (4, 5)
    report = capsys.readouterr().err
    for change, field in (("amplitude is 7.0 now and 0.0 before", "c"), ("other values now", "d")):
        assert f"{change} (only fields.{field}.initial reads it, so it has no effect" in report


def test_every_change_that_takes_effect_is_reported(begun, capsys):
    np.save("wind", np.full((5, 4), 10.0))
    changes = {f"parameters__{name}": 100 for name in ("rate", "both", "spare")}
    changed = longer(**changes, time__units="h", output__series__top="amin(c)")
    for path in ("out.zarr", "out.nc"):
        dataset = changed.run(path, resume=True)
        assert dataset.c[:, -1].values.tolist() == [0, 1, 2, 203, 404]
        assert dataset.d[:, 0].values.tolist() == [1, 2, 3, 13, 23]
        assert dataset.top.values.tolist() == [0, 1, 0, 0, 0]
        assert (dataset.time.units, dataset.top.comment) == ("h", "amin(c)")
        report = capsys.readouterr().err
        for words in (
            "inputs.wind has other values now",
            "parameters.rate is 100.0 now and 0.0 before",
            "parameters.both is 100.0 now and 0.0 before (too late for fields.c.initial)",
            "parameters.spare is 100.0 now",
            "time.units is h now and s before",
            "output.series.top is amin(c) now",
        ):
            assert words in report


def test_data_may_move_gain_records_and_be_split_anew(begun, capsys):
    np.save("wind", np.r_[np.ones((5, 4)), np.zeros((3, 4))])
    for name in ("rough", "depth"):
        os.rename(f"{name}.npy", f"moved_{name}.npy")
    moved = longer(
        blocks=3,
        inputs__rough__file="moved_rough.npy",
        fields__depth__initial__file="moved_depth.npy",
    )
    assert moved.run("out.zarr", resume=True).d[-1].values.tolist() == [5] * 4
    assert "other values" not in capsys.readouterr().err


def test_data_of_every_shape_is_compared_on_any_split(capsys):
    def forced(times, blend, blocks):
        xarray.DataArray([1.0, 2], {"time": times}).to_netcdf("tide.nc")
        records = np.full((2, 3, 4), blend)
        xarray.DataArray(records, {"time": [-1, 2]}, ("time", "y", "x")).to_netcdf("start.nc")
        np.save("slope", np.arange(3.0))
        np.save("pulse", np.arange(6.0).reshape(3, 2))
        return simulation(
            CHANGING,
            blocks=blocks,
            grid={name: {"cells": cells, "extent": [0, 1]} for name, cells in (("y", 3), ("x", 4))},
            points={"pair": {"x": [0.2, 0.8], "y": 0.5}},
            inputs={
                "tide": {"file": "tide.nc"},
                "slope": {"file": "slope.npy", "dims": ["y"]},
                "pulse": {"file": "pulse.npy", "dims": ["time", "pair"]},
            },
            fields={"c": {}, "d": {"initial": {"file": "start.nc"}}},
            tendencies={"c": "tide * slope"},
        )

    finish(forced([0, 9], 1.0, {"y": 2, "x": 2}), "out.nc")
    forced([0, 8], 2.0, 1).run("out.nc", resume=True)
    changes = "inputs.tide has other values now; fields.d.initial has other values now"
    assert f"since the checkpoint: {changes}\n" in capsys.readouterr().err


def test_a_change_at_the_end_of_a_long_equation_is_shown():
    one, other = ({"tendencies.c": "x + " * 100 + end} for end in ("first", "second"))
    text = describe_difference(one, other, "now", "before")
    assert ("+ first now" in text, text.endswith("+ second before")) == (True, True)
