"""A run never destroys what a user has added, has kept, or reads from."""

import contextlib
import os
import pickle
import shutil
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray
import zarr
from support import ROOT
from support.short_runs import COUNTER, both_formats, finish, read, refused, simulation

import halo
from halo.output import reading

pytestmark = pytest.mark.filterwarnings("ignore:Object at")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The first has records at 0, 2 and 3, and the second at 0, 2, 4 and 6."""
    with contextlib.chdir(tmp_path_factory.mktemp("counter")):
        shared = {"output__every": 2, "output__series": {"lowest": "amin(c)"}}
        return {
            "short": simulation(COUNTER, time__steps=3, **shared),
            "long": simulation(COUNTER, time__steps=6, **shared),
            "other": simulation(
                COUNTER, time__steps=3, output__every=2, fields={"d": {}}, tendencies={"d": 1}
            ),
        }


def add(path, **variables):
    if path.endswith(".nc"):
        xarray.Dataset(variables).to_netcdf(path, mode="a")
    else:  # xarray would replace the dataset's attributes
        xarray.Dataset(variables, attrs=read(path).attrs).to_zarr(path, mode="a")


def annotate(path, variable, **attributes):
    if path.endswith(".nc"):
        with netCDF4.Dataset(path, "r+") as file:
            (file[variable] if variable else file).setncatts(attributes)
    else:
        zarr.open(Path(path, variable), mode="r+", use_consolidated=False).attrs.update(attributes)


@both_formats
def test_added_variables_and_attributes_survive_a_longer_run(runs, path):
    finish(runs["short"], path)
    add(path, mine=("x", np.arange(10.0), {"units": "K"}), count=((), 7), word=("n", ["ab", "c"]))
    annotate(path, "", history="checked", title="My run", source="my lab")
    annotate(path, "c", units="kg", long_name="tracer")
    for _ in range(2):
        dataset = finish(runs["long"], path, resume=True)
        assert dataset.c[:, 0].values.tolist() == [0, 200, 400, 600]
        assert (dataset.mine.values.tolist(), dataset.mine.units) == (list(range(10)), "K")
        assert (dataset["count"], dataset.word.values.tolist()) == (7, ["ab", "c"])
        assert (dataset.history, dataset.title, dataset.source) == ("checked", "My run", "my lab")
        assert (dataset.c.units, dataset.c.long_name) == ("kg", "tracer")


@pytest.mark.parametrize("path", ["waves.zarr", "waves.nc"])
def test_additions_to_the_first_format_survive_too(path):
    shutil.copytree(ROOT / "tests/runs/format_1", ".", dirs_exist_ok=True)
    add(path, mine=("gauges", [1.0, 2]))
    annotate(path, "flux", units="m2/s")
    dataset = finish(
        halo.Simulation(halo.load("waves.yaml"), transport="serial"), path, resume=True
    )
    assert (dataset.mine.values.tolist(), dataset.flux.units) == ([1, 2], "m2/s")
    assert dataset.h.notnull().all()


@pytest.mark.parametrize("path", ["waves.zarr", "waves.nc"])
def test_the_first_format_has_nothing_that_passes_for_an_addition(runs, path):
    shutil.copytree(ROOT / "tests/runs/format_1", ".", dirs_exist_ok=True)
    assert finish(runs["short"], path, overwrite=True).identical(finish(runs["short"], "new.nc"))


@pytest.mark.parametrize("option", ["resume", "overwrite"])
def test_edited_attributes_survive_an_append_that_wipes_those_of_the_dataset(runs, option):
    first = finish(runs["short"], "out.zarr")
    first.c.mean("time").to_dataset(name="mean").to_zarr("out.zarr", mode="a")
    assert "halo_model" not in read("out.zarr").attrs
    mine = {"units": "K", "long_name": "tracer", "comment": "calibrated"}
    annotate("out.zarr", "c", **mine)
    assert finish(runs["long"], "out.zarr", **{option: True}).c.attrs.items() >= mine.items()


@both_formats
@pytest.mark.parametrize("time", [4.0, 9.5])  # the longer run itself has a record at 4
def test_an_appended_record_is_not_dropped(runs, path, time):
    first = finish(runs["short"], path)
    if path.endswith(".nc"):
        with netCDF4.Dataset(path, "r+") as file:
            file["time"][3], file["c"][3] = time, 5
    else:
        first[["c"]].isel(time=[-1]).assign_coords(time=[time]).to_zarr(path, append_dim="time")
    for each in ("short", "long"):
        refused(
            runs[each], path, f"records have been added to it, up to time {time:g}", resume=True
        )


@both_formats
@pytest.mark.parametrize("name", ["x", "series_time"])
def test_shifted_coordinates_are_not_reverted(runs, path, name):
    def shift(distance):
        if path.endswith(".nc"):
            with netCDF4.Dataset(path, "r+") as file:
                file[name][:] += distance
        else:
            zarr.open_array(Path(path, name), mode="r+")[:] += distance

    finish(runs["short"], path)
    shift(1000)
    refused(runs["long"], path, f"coordinate {name} has been changed.*\n.*Undo that", resume=True)
    shift(-1000)
    assert finish(runs["long"], path, resume=True).c[-1, 0] == 600


@pytest.mark.parametrize("witness", ["notes", "attribute"])
def test_records_of_a_later_run_with_no_checkpoint_are_halos_own(runs, witness):
    shortest = simulation(COUNTER, time__steps=2, output__every=2, output__series__lowest="amin(c)")
    finish(shortest, "out.zarr")
    shutil.copytree("out.zarr/halo-run", "earlier")
    finish(runs["long"], "out.zarr", resume=True)
    if witness == "notes":
        os.remove("earlier/run.json")
        Path("out.zarr/.zattrs").write_text("{}")
    shutil.copytree("earlier", "out.zarr/halo-run", dirs_exist_ok=True)
    assert finish(runs["short"], "out.zarr", resume=True).time.values.tolist() == [0, 2, 3]


def test_a_link_to_a_netcdf_file_stays_a_link(runs):
    finish(runs["short"], "out.nc")
    os.mkdir("scratch")
    os.rename("out.nc", "scratch/real.nc")
    os.symlink("scratch/real.nc", "out.nc")
    finish(runs["long"], "out.nc", resume=True)
    assert (os.path.islink("out.nc"), read("scratch/real.nc").c[-1, 0]) == (True, 600)


def test_netcdf_keeps_a_variable_along_time_and_the_record_that_it_needs(runs):
    finish(runs["short"], "out.nc")
    add("out.nc", mine=("time", [5.0, 6, 7]), smooth=("series_time", [1.0, 2, 3, 4]))
    dataset = finish(runs["long"], "out.nc", resume=True)
    assert dataset.time.values.tolist() == [0, 2, 3, 4, 6]
    np.testing.assert_array_equal(dataset.c[:, 0], 100 * dataset.time)
    np.testing.assert_array_equal(dataset.mine, [5, 6, 7, np.nan, np.nan])
    np.testing.assert_array_equal(dataset.smooth, [1, 2, 3, 4, np.nan, np.nan, np.nan])


def test_netcdf_refuses_to_give_other_times_to_the_users_records(runs):
    finish(runs["short"], "out.nc")
    shutil.copytree("out.nc.halo", "earlier")
    add("out.nc", mine=("time", [5.0, 6, 7]))
    finish(runs["long"], "out.nc", resume=True)
    shutil.copytree("earlier", "out.nc.halo", dirs_exist_ok=True)  # as if killed before saving
    refused(runs["short"], "out.nc", "variable mine.*\n.*end no earlier", resume=True)
    assert finish(runs["long"], "out.nc", resume=True).mine[:3].values.tolist() == [5, 6, 7]


@pytest.mark.parametrize("option", ["resume", "overwrite"])
def test_zarr_refuses_to_change_the_times_of_the_users_array(runs, option):
    finish(runs["short"], "out.zarr")
    add("out.zarr", mine=("time", [5.0, 6, 7]))
    refused(runs["long"], "out.zarr", "out.zarr/mine.*\n.*Move that folder", **{option: True})
    shutil.move("out.zarr/mine", "mine")
    assert finish(runs["long"], "out.zarr", **{option: True}).time[-1] == 6


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda: add("out.nc", mine=("n", [1.0])), "the variable mine"),
        (lambda: annotate("out.nc", "", note="good"), "the attribute note"),
        (lambda: annotate("out.nc", "c", units="kg"), "the attribute units of c"),
        (lambda: read("out.nc").to_netcdf("out.nc", format="NETCDF3_64BIT"), "did not write"),
    ],
)
def test_a_netcdf_file_with_additions_is_not_overwritten(runs, change, words):
    finish(runs["short"], "out.nc")
    change()
    refused(runs["other"], "out.nc", f"{words}.*\n.*move the file away", overwrite=True)
    os.rename("out.nc", "kept.nc")
    assert finish(runs["other"], "out.nc", overwrite=True).d[-1, 0] == 3


def test_overwriting_a_zarr_store_keeps_attributes_or_is_refused(runs):
    finish(runs["short"], "out.zarr")
    annotate("out.zarr", "", note="good")
    annotate("out.zarr", "c", units="kg")
    dataset = finish(runs["long"], "out.zarr", overwrite=True)
    assert (dataset.note, dataset.c.units) == ("good", "kg")
    refused(runs["other"], "out.zarr", "attribute units of c.*would remove c", overwrite=True)
    os.rename("out.zarr", "kept.zarr")
    assert finish(runs["other"], "out.zarr", overwrite=True).d[-1, 0] == 3


@pytest.mark.parametrize("option", ["resume", "overwrite"])
def test_a_classic_copy_that_xarray_saved_is_not_halos(runs, option):
    finish(runs["short"], "out.nc").to_netcdf("copy.nc", format="NETCDF3_64BIT")
    refused(runs["short"], "copy.nc", "no note of having written it", **{option: True})


def link_its_array(path, link):
    shutil.copytree(path, link, ignore=shutil.ignore_patterns("c"))
    os.symlink(Path(path, "c").absolute(), Path(link, "c"))


@pytest.mark.parametrize(
    ("path", "source", "link", "key"),
    [
        ("out.zarr", "./out.zarr/", None, "fields.c.initial"),
        ("out.nc", "out.nc", None, "inputs.before"),
        ("out.zarr", "link.zarr", os.symlink, "inputs.before"),
        ("out.nc", "link.nc", os.link, "fields.c.initial"),
        ("out.zarr", "link.zarr", link_its_array, "fields.c.initial"),
    ],
)
def test_a_run_does_not_write_over_what_it_reads(runs, path, source, link, key):
    finish(runs["short"], path)
    if link:
        link(path, source)
    data = {key.replace(".", "__"): {"file": source, "variable": "c"}}
    second = simulation(COUNTER, time__start=2, time__steps=1, **data)
    for options in ({}, {"overwrite": True}, {"resume": True}):
        refused(second, path, rf"counter.yaml.*{key}: .*\n.*Write to another path", **options)
    assert finish(second, "next.zarr").time.values.tolist() == [2, 3]


@both_formats
def test_a_small_dataset_keeps_its_values(runs, path):
    first = runs["short"].run(path, progress=False)
    first.close()
    runs["other"].run(path, overwrite=True, progress=False)
    assert first.c[:, 0].values.tolist() == [0, 200, 300]


@pytest.fixture
def on_demand(monkeypatch):
    monkeypatch.setattr(reading, "_MOST_BYTES_AT_ONCE", 0)


@both_formats
def test_a_large_dataset_keeps_its_values_or_fails_loudly(runs, path, on_demand):
    first = runs["short"].run(path, progress=False)
    loaded, copied = halo.open_output(path).load(), pickle.loads(pickle.dumps(first))
    assert copied.c[1, 0] == 200
    second = runs["long"].run(path, overwrite=True, progress=False)
    if path == "out.nc":
        assert first.c[2, 0] == 300  # the file that was replaced is still open
        first.close()
        copied.close()
    for stale in (first, copied):
        with pytest.raises(halo.InputError, match=r"written again(.|\n)*call \.load"):
            stale.c[2].load()
    assert (loaded.c[2, 0], second.c[2, 0], halo.open_output(path).c[2, 0]) == (300, 400, 400)


def test_a_longer_run_takes_away_only_the_record_that_it_drops(runs, on_demand):
    first = runs["short"].run("out.zarr", progress=False)
    runs["long"].run("out.zarr", resume=True, progress=False)
    assert first.c[:2, 0].values.tolist() == [0, 200]
    assert first.lowest.values.tolist() == [0, 100, 200, 300]
    with pytest.raises(halo.InputError, match="written again"):
        first.c[2].load()
    shutil.rmtree("out.zarr")
    with pytest.raises(halo.InputError, match="written again"):
        first.c[0].load()
