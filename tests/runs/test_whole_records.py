"""A checkpoint goes on only with its own output, and only if that is whole."""

import contextlib
import os
import shutil
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import zarr
from support import ROOT
from support.short_runs import both_formats, contents, finish, refused, simulation

import halo
from halo.output.checksums import checksum

RISING = """\
name: rising
grid: {x: {cells: 64, extent: [0, 64]}}
parameters: {k: 1}
fields: {c: {initial: x}}
tendencies: {c: k}
time: {scheme: euler, dt: 1, steps: 4}
output: {every: 2, series: {lowest: amin(c)}}
"""
NOT_ITS_OWN = r"records before it are missing from \S+, or are not its own"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A run of four steps, the same for eight, and another that starts alike."""
    with contextlib.chdir(tmp_path_factory.mktemp("rising")):
        return {
            "short": simulation(RISING),
            "long": simulation(RISING, time__steps=8),
            "other": simulation(RISING, parameters__k=2),
        }


def cut(file, size):
    os.truncate(file, os.path.getsize(file) - size)


def edit_netcdf(name, place):
    with netCDF4.Dataset("out.nc", "r+") as file:
        file[name][place] += 1


def edit_zarr(name, place):
    zarr.open_array(f"out.zarr/{name}", mode="r+")[place] += 1


def take_all_but_the_checkpoint():
    shutil.rmtree("other.zarr/halo-run")
    shutil.copytree("other.zarr", "out.zarr", dirs_exist_ok=True)


HARMS = {
    "a file that lost its last bytes": ("nc", lambda: cut("out.nc", 200)),
    "another run's file": ("nc", lambda: shutil.copy("other.nc", "out.nc")),
    "an edited record": ("nc", lambda: edit_netcdf("c", (0, 63))),
    "an edited sample": ("nc", lambda: edit_netcdf("lowest", 3)),
    "an edited time": ("nc", lambda: edit_netcdf("time", 1)),
    "a missing chunk": ("zarr", lambda: os.remove("out.zarr/c/1.0")),
    "a missing chunk of a series": ("zarr", lambda: os.remove("out.zarr/lowest/0")),
    "a missing chunk of times": ("zarr", lambda: os.remove("out.zarr/time/0")),
    "a chunk that lost its last bytes": ("zarr", lambda: cut("out.zarr/c/0.0", 9)),
    "another run's chunk": ("zarr", lambda: shutil.copy("other.zarr/c/1.0", "out.zarr/c")),
    "another run's last chunk": ("zarr", lambda: shutil.copy("other.zarr/c/2.0", "out.zarr/c")),
    "another record's chunk": ("zarr", lambda: shutil.copy("out.zarr/c/0.0", "out.zarr/c/1.0")),
    "an edited chunk": ("zarr", lambda: edit_zarr("c", (1, 5))),
    "another run's store": ("zarr", take_all_but_the_checkpoint),
}


@pytest.mark.parametrize("harm", HARMS)
def test_spoilt_records_are_refused_and_both_remedies_work(runs, harm):
    suffix, spoil = HARMS[harm]
    path = f"out.{suffix}"
    finish(runs["short"], path)
    finish(runs["other"], f"other.{suffix}")
    whole = contents()
    spoil()
    spoilt = contents()
    refused(runs["long"], path, NOT_ITS_OWN, resume=True)
    for files, option in ((whole, "resume"), (spoilt, "overwrite")):
        for file, content in files.items():
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(content)
        dataset = finish(runs["long"], path, **{option: True})
        assert dataset.c[:, 0].values.tolist() == [0.5, 2.5, 4.5, 6.5, 8.5]
        assert dataset.lowest.values.tolist() == [0.5 + step for step in range(9)]


@both_formats
def test_the_records_of_earlier_parts_are_still_checked(runs, path):
    finish(runs["short"], path)
    finish(runs["long"], path, resume=True)
    (edit_netcdf if path == "out.nc" else edit_zarr)("c", (1, 0))
    refused(runs["long"], path, "c has other values than the run wrote", resume=True)


def test_another_runs_state_under_this_manifest_is_refused(runs):
    finish(runs["short"], "out.zarr")
    finish(runs["other"], "other.zarr")
    shutil.copy("other.zarr/halo-run/step-4/0.npz", "out.zarr/halo-run/step-4")
    refused(runs["long"], "out.zarr", "belongs to another checkpoint", resume=True)


def test_opening_a_file_that_is_cut_short_gives_a_warning(runs, caplog):
    finish(runs["short"], "out.nc")
    assert "cut short" not in caplog.text
    cut("out.nc", 1)
    assert halo.open_output("out.nc").c[1, 0] == 2.5
    assert "out.nc is cut short" in caplog.text


@pytest.fixture(scope="module")
def waves():
    return halo.Simulation(halo.load(ROOT / "tests/runs/format_1/waves.yaml"), transport="serial")


@pytest.mark.parametrize(
    ("path", "spoil"),
    [
        ("waves.nc", lambda: cut("waves.nc", 200)),
        ("waves.zarr", lambda: os.remove("waves.zarr/flux/1.0.0")),
        ("waves.zarr", lambda: cut("waves.zarr/level/0.0", 1)),
        ("waves.zarr", lambda: shutil.copy("waves.zarr/h/2.0.0", "waves.zarr/h/3.0.0")),
    ],
)
def test_a_checkpoint_without_checksums_still_notices_much(waves, path, spoil):
    shutil.copytree(ROOT / "tests/runs/format_1", Path(), dirs_exist_ok=True)
    spoil()
    refused(waves, path, NOT_ITS_OWN, resume=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_checksum_adds_up_over_any_cut_and_tells_similar_arrays_apart(dtype):
    def of(values, rows=slice(0, 64), columns=slice(0, 64)):
        return checksum((rows, columns), values[rows, columns])

    values = np.random.default_rng(0).random((64, 64)).astype(dtype)
    halves = (slice(0, 23), slice(23, 64))
    assert sum(of(values, a, b) for a in halves for b in halves) % 2**64 == of(values)
    nudged = values.copy()
    nudged[7, 9] = np.nextafter(nudged[7, 9], 2)
    similar = [values, nudged, -values, values.T, values[::-1], np.roll(values, 1, axis=1)]
    similar += [np.full_like(values, each) for each in (0, 1, 2, -2, np.nan)]
    assert len(set(map(of, similar))) == len(similar)
