"""Several outputs and their one checkpoint, and the stored format that holds them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray
from support.short_runs import (
    COUNTER,
    WAVES,
    finish,
    model,
    read,
    refused,
    simulation,
)

import halo

TWO = [{"path": "first.zarr", "every": 4}, {"path": "more/second.nc", "every": 3}]


def two(**settings):
    return simulation(COUNTER, **{"output": TWO, "time__steps": 7} | settings)


def test_each_has_its_own_records_and_the_option_replaces_the_first_path():
    assert finish(two(), "chosen.nc").time.values.tolist() == [0, 4, 7]
    assert read("more/second.nc").c[:, 0].values.tolist() == [0, 300, 600, 700]
    assert [each.parent.name for each in Path().rglob("checkpoint.json")] == ["chosen.nc.halo"]


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ({"path": "./first.zarr"}, "an earlier output is written to first.zarr too"),
        ({"path": "first.zarr/in.nc"}, "lies inside the other"),
        ({}, r"output\.?\[?1\]?\.path.*required"),
    ],
)
def test_paths_that_clash_are_refused_when_the_model_is_made(second, words):
    with pytest.raises(halo.InputError, match=words):
        model(COUNTER, output=[TWO[0], second])


def test_a_refusal_for_any_output_leaves_all_as_they_were():
    counter = two()
    refused(counter, "more/second.nc", "an earlier output is written to")
    refused(counter, "more/second.nc.halo/in.zarr", "lies inside the other")
    finish(counter, None)
    refused(counter, "other.zarr", "second.nc exists already")
    refused(counter, "other.zarr", "other.zarr with its checkpoint does not", resume=True)
    refused(two(output=TWO[1]), None, "another place in the list", resume=True)
    assert not Path("other.zarr").exists()
    shutil.move("more", "elsewhere")
    refused(counter, None, "missing from more/second.nc", resume=True)
    Path("more").mkdir()
    xarray.Dataset({"mine": 1}).to_netcdf("more/second.nc")
    refused(counter, None, "halo has no note of having written it", overwrite=True)
    shutil.rmtree("more")
    shutil.move("elsewhere", "more")
    finish(two(time__steps=9), None, resume=True)
    assert read("more/second.nc").c[:, 0].values.tolist() == [0, 300, 600, 900]


def test_a_table_of_points_is_not_written_over():
    finish(simulation(COUNTER, output__fields=[], time__steps=1), "out.nc")
    Path("sites.nc").symlink_to("out.nc")
    reader = simulation(COUNTER, points={"sites": {"file": "sites.nc", "x": 1}})
    refused(
        reader, "out.nc", "this reads sites.nc, and the run would write over it", overwrite=True
    )


def test_an_output_that_needs_nothing_new_has_format_1():
    assert finish(simulation(WAVES, time__steps=1), "out.zarr").halo_format_version == 1
    assert json.loads(Path("out.zarr/halo-run/checkpoint.json").read_text())["format_version"] == 2


def test_format_2_opens_and_resumes():
    shutil.copytree(Path(__file__).with_name("format_2"), ".", dirs_exist_ok=True)
    stored = halo.open_output("drift.zarr").load()
    assert (stored.halo_format_version, stored.sizes["series_time"]) == (2, 12)
    drift = halo.Simulation(halo.load("drift.yaml"), transport="shard_map", blocks=2)
    resumed = [finish(drift, None, resume=True), read("seam.nc")]
    unbroken = [finish(drift, None, overwrite=True), read("seam.nc")]
    for pair in zip(resumed, unbroken, strict=True):
        xarray.testing.assert_allclose(
            *(each.reset_index("series_time") for each in pair), rtol=1e-5
        )
    np.testing.assert_array_equal(resumed[0].places[:12], stored.places)
