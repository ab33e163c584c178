"""Means and extremes between records."""

import numpy as np
import pytest
from support.short_runs import (
    COUNTER,
    WAVES,
    assert_same_output,
    both_formats,
    finish,
    read,
    run,
    simulation,
)

EVERYTHING = {"output__mean": ["h", "flux"], "output__min": ["v"], "output__max": ["h"]}


@both_formats
def test_each_record_covers_the_steps_since_the_last(path):
    settings = {f"output__{key}": ["c"] for key in ("mean", "min", "max")}
    counter = simulation(COUNTER, output={"interval": 8}, fields__c__units="K", **settings)
    dataset = finish(counter, path).isel(x=0)
    np.testing.assert_array_equal(dataset.c_mean, [np.nan, 450, 1250, 1800])
    np.testing.assert_array_equal(dataset.c_min, [np.nan, 100, 900, 1700])
    np.testing.assert_array_equal(dataset.c_max, [np.nan, 800, 1600, 1900])
    assert dataset[dataset.time.bounds].values.tolist() == [[0, 0], [0, 8], [8, 16], [16, 19]]
    methods = {name: dataset[name].cell_methods for name in ("c", "c_mean", "c_min", "c_max")}
    assert list(methods.values()) == [f"time: {m}" for m in ("point", "mean", "minimum", "maximum")]
    assert (dataset.c_mean.units, "time_bounds" in read(path).coords) == ("K", True)


def test_steps_of_unequal_length_weigh_by_it():
    time = {"scheme": "euler", "dt": "1 + amin(c) / 100", "end": 7}  # 1, 2 and 4
    dataset = finish(simulation(COUNTER, time=time, output={"mean": ["c"]}), "out.nc")
    assert dataset.c_mean[1, 0] == np.float32((100 * 1 + 300 * 2 + 700 * 4) / 7)


@pytest.mark.optimised
def test_the_mean_of_a_constant_keeps_its_last_bit():
    settings = {"fields__c__initial": 35.1, "tendencies__c": 0, "output": {"mean": ["c"]}}
    dataset = finish(simulation(COUNTER, time__steps=40_000, **settings), "out.nc")
    assert (dataset.c_mean[1] == np.float32(35.1)).all()


@pytest.mark.parametrize("path", ["out.nc", pytest.param("out.zarr", marks=pytest.mark.long)])
def test_a_finished_run_is_extended_from_between_two_records_on_another_split(path):
    unbroken = run(WAVES, f"unbroken_{path}", **EVERYTHING)
    run(WAVES, path, time__steps=8, transport="shard_map", blocks={"y": 2, "x": 3}, **EVERYTHING)
    assert_same_output(run(WAVES, path, resume=True, **EVERYTHING), unbroken)


def test_a_mean_has_the_mask_and_the_measures_of_its_source():
    settings = {
        "geometry": {"thickness": "1 + x"},
        "fields__c": {"initial": 1, "mask": "x > 3", "coast": "free_slip"},
        "define": {"twice": "2 * c"},
        "output": {"fields": [], "mean": ["c", "twice"]},
    }
    dataset = finish(simulation(COUNTER, time__steps=2, **settings), "out.zarr")
    for mean in (dataset.c_mean, dataset.twice_mean):
        assert dataset[mean.halo_mask].values.tolist() == [0] * 3 + [1] * 7
        assert mean.cell_measures == "volume: cell_volume"
    assert_same_output(
        finish(simulation(COUNTER, time__steps=2, **settings), "out.zarr", resume=True), dataset
    )
