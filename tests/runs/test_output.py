"""What a run writes, in both formats, and what it leaves alone."""

import os
from pathlib import Path

import numpy as np
import pytest
import xarray
import xgcm
from support.command import halo as command
from support.short_runs import (
    COUNTER,
    WAVES,
    both_formats,
    contents,
    finish,
    model,
    read,
    run,
    simulation,
)

import halo
from halo.output import shares, zarr_store


@both_formats
def test_no_sliver_of_a_step_is_taken(path):
    dataset = run(COUNTER, path, time__dt=0.1, time__end=1, output__every=3)
    assert dataset.time.dtype == np.float64
    assert dataset.time.values.tolist() == [step * 0.1 for step in (0, 3, 6, 9, 10)]
    np.testing.assert_allclose(dataset.c[:, 0], [0, 30, 60, 90, 100])


@pytest.mark.parametrize(("steps", "times"), [(0, [0]), (5, [0, 5])])
def test_by_default_the_first_and_last_steps_are_recorded_once(steps, times):
    dataset = run(COUNTER, None, time__steps=steps, output__every=None)
    assert dataset.time.values.tolist() == times
    assert Path("counter.zarr").is_dir()


@pytest.fixture(scope="module")
def waves(tmp_path_factory):
    """A folder with the same run in both formats."""
    folder = tmp_path_factory.mktemp("waves")
    Path(folder, "waves.yaml").write_text(WAVES)
    simulated = halo.Simulation(halo.load(folder / "waves.yaml"), transport="serial")
    for name in ("out.zarr", "out.nc"):
        simulated.run(folder / name, progress=False).close()
    return folder


def test_netcdf_holds_what_zarr_holds(waves):
    assert Path(waves, "out.nc").read_bytes().startswith(b"CDF")
    xarray.testing.assert_identical(read(waves / "out.nc"), read(waves / "out.zarr"))


def test_series_have_a_sample_for_every_step(waves):
    dataset = read(waves / "out.zarr")
    assert (dataset.level.dims, dataset.highest.dims) == (
        ("series_time", "gauges"),
        ("series_time",),
    )
    np.testing.assert_array_equal(dataset.series_time, 3 + np.arange(21) * 0.05)
    assert dataset.level.gauges_x.values.tolist() == [2.2, 7.5]
    assert dataset.level.notnull().all()
    at_records = dataset.sel(series_time=dataset.time)
    np.testing.assert_array_equal(at_records.highest, dataset.h.max(["x", "y"]))
    between = dataset.h.interp(x=dataset.gauges_x, y=dataset.gauges_y)
    np.testing.assert_allclose(at_records.level, between, atol=1e-6)


def test_a_series_longer_than_a_call_or_a_chunk_has_no_seams():
    series = {"first": "amin(c)"}
    dataset = run(
        COUNTER, "out.zarr", time__steps=40_000, output__every=None, output__series=series
    )
    np.testing.assert_array_equal(dataset["first"], 100 * np.arange(40_001))


@both_formats
def test_xgcm_learns_the_staggering_the_periodicity_and_the_metrics(waves, path):
    dataset = read(waves / path)
    assert set(xgcm.Grid(dataset).axes) == {"X", "Y"}
    grid, h = halo.xgcm_grid(waves / path), dataset.h[-1]
    np.testing.assert_allclose(grid.diff(h, "X"), h - np.roll(h, 1, axis=1))
    assert not grid.diff(h, "Y")[[0, -1]].any()
    assert grid.integrate(xarray.ones_like(dataset.v[0]), ["X", "Y"]) == 70


def test_a_3d_grid_in_many_chunks_is_written_whole(monkeypatch):
    monkeypatch.setattr(zarr_store, "SLAB_POINTS", 8)
    monkeypatch.setattr(shares.slabs, "__defaults__", (8,))
    axes = {"z": halo.Axis(5, (0, 10)), "y": halo.Axis(4, (0, 4)), "x": halo.Axis(7, (0, 7))}
    fields = {"w": halo.Field(at="w", initial="100*z + 10*y + x")}
    for steps, blocks in [(1, {"z": 2, "x": 2}), (2, {"y": 3})]:
        cube = halo.Model(halo.Grid(**axes), fields, halo.Time(1, steps), tendencies={"w": 1})
        simulated = halo.Simulation(cube, transport="serial", blocks=blocks)
        outputs = [simulated.run(path, resume=True, progress=False) for path in ("a.zarr", "a.nc")]
    for data in outputs:
        expected = data.time + 100 * data.z_f + 10 * data.y + data.x
        np.testing.assert_allclose(data.w, expected, rtol=1e-6)
        np.testing.assert_allclose(halo.xgcm_grid(data).derivative(data.w, "Z"), 100, rtol=1e-5)


@both_formats
def test_output_is_replaced_only_when_asked(path):
    run(COUNTER, path)
    before = contents()
    result = command("run", "counter.yaml", "--output", path)
    assert (result.status, contents()) == (2, before)
    assert "--overwrite" in result.stderr
    assert "--resume" in result.stderr
    # Nor does a run that fails at its start replace anything.
    with pytest.raises(halo.RunError, match="at step 0"):
        run(COUNTER, path, overwrite=True, fields__c__initial="log(-x)")
    assert contents() == before
    assert run(COUNTER, path, overwrite=True, time__steps=1).c[:, 0].values.tolist() == [0, 100]


@pytest.mark.filterwarnings("ignore:Object at")
def test_overwriting_spares_what_the_user_put_in_the_store():
    run(COUNTER, "out.zarr", fields__old={})
    xarray.Dataset({"mine": ("n", [1, 2])}).to_zarr("out.zarr", mode="a")
    for file in ("out.zarr/notes.txt", "out.zarr/1", "out.zarr/c/notes.txt"):
        Path(file).write_text("mine")
    with pytest.raises(halo.InputError, match="mine is in the way"):
        run(COUNTER, "out.zarr", overwrite=True, fields__mine={})
    dataset = run(COUNTER, "out.zarr", overwrite=True, time__steps=1)
    assert (dataset.mine.values.tolist(), "old" in dataset) == ([1, 2], False)
    assert sorted(os.listdir("out.zarr/c")) == [".zarray", ".zattrs", "0.0", "1.0", "notes.txt"]
    assert Path("out.zarr/notes.txt").read_text() == Path("out.zarr/1").read_text() == "mine"


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("option", ["--overwrite", "--resume"])
def test_the_users_own_copy_of_an_output_is_not_halos_to_replace(waves, option):
    analysis = read(waves / "out.nc").drop_encoding()
    analysis.to_zarr("copy.zarr")
    analysis.to_netcdf("copy.nc")
    before = contents()
    for path in ("copy.zarr", "copy.nc"):
        result = command("run", waves / "waves.yaml", "--output", path, option)
        assert (result.status, contents()) == (2, before)


def test_a_netcdf_file_that_was_deleted_is_simply_made_again():
    run(COUNTER, "new/folder/out.nc")
    os.remove("new/folder/out.nc")
    with pytest.raises(halo.InputError, match="records before it are missing"):
        run(COUNTER, "new/folder/out.nc", resume=True)
    assert run(COUNTER, "new/folder/out.nc", time__steps=1).sizes["time"] == 2


def test_the_stored_text_is_the_model_that_ran():
    Path("again.yaml").write_text(run(COUNTER, "out.zarr", time__steps=2).halo_model)
    assert halo.load("again.yaml") == model(COUNTER, time__steps=2)


@pytest.mark.parametrize(
    ("units", "start", "stored"),
    [
        ("seconds since start", 0, "seconds Since start"),
        ("years since 2000-01-01", 0, "years Since 2000-01-01"),
        ("days since 2000-01-01", 1e15, "days Since 2000-01-01"),
    ],
)
def test_xarray_opens_times_that_it_cannot_take_for_dates(units, start, stored):
    clock = {"time__units": units, "time__start": start, "output__series": {"low": "amin(c)"}}
    counter = simulation(COUNTER, time__steps=1, **clock)
    for path in ("out.zarr", "out.nc"):
        finish(counter, path)
        dataset = read(path)
        assert (dataset.time.values.tolist(), dataset.time.units) == ([start, start + 1], stored)
        assert dataset.series_time.units == stored
    before = {"before": {"file": "out.nc", "variable": "c"}}
    driven = simulation(COUNTER, time__steps=1, inputs=before, tendencies__c="before", **clock)
    assert finish(driven, "driven.nc").c[1, 3] == 6


def test_only_times_become_dates():
    units = {"fields__c__units": "days since 2000-01-01", "grid__x__units": "m since the dam"}
    finish(simulation(COUNTER, time__steps=1, time__units="days since 2000-01-01", **units), "a.nc")
    dataset = read("a.nc")
    assert dataset.time[1] == np.datetime64("2000-01-02")
    assert (dataset.c[1, 0], dataset.x[0]) == (100, 0.5)


@pytest.mark.parametrize(
    ("option", "value"), [("progress", print), ("overwrite", "no"), ("resume", "checkpoint.json")]
)
def test_an_option_must_be_true_or_false(option, value):
    counter = simulation(COUNTER, time__steps=1)
    with pytest.raises(halo.InputError, match=f"{option} is a .*\n  Give True or False"):
        counter.run("out.zarr", **{option: value})
    assert not Path("out.zarr").exists()
    assert counter.run("out.zarr", **{option: np.False_}).c[1, 0] == 100
    assert counter.gather(counter.advance(counter.initial_state(), 1))["c"][0] == 100


def test_an_xgcm_that_is_too_old_is_named(monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda name: "0.9.0")
    with pytest.raises(halo.InputError, match=r"xgcm 0\.9\.0 is too old"):
        halo.xgcm_grid("any.zarr")


@pytest.mark.parametrize("path", ["a\x1b[2J.zarr", "caf\udce9.nc"])
def test_a_path_that_cannot_be_shown_or_written_is_refused(path):
    with pytest.raises(halo.InputError, match="cannot write"):
        run(COUNTER, path)
