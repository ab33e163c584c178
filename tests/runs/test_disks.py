"""What a run asks of the disk and of memory, counted and never timed."""

import errno
import os
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support.ranks import on_ranks
from support.short_runs import COUNTER, both_formats, finish, model, read, refused, simulation

from halo.driver.runner import Runner
from halo.output import run_folder, shares, zarr_store
from halo.output.run_writer import RunWriter
from halo.output.writer import Start

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads the kernel's own counts")


def kernel_count(file, key):
    lines = dict(line.split(":") for line in Path("/proc/self", file).read_text().splitlines())
    return int(lines[key].split()[0])


def test_a_disk_without_hard_links_will_do(monkeypatch):
    def link(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    counter = simulation(COUNTER, time__steps=1)
    finish(counter, "compiled.nc")
    monkeypatch.setattr(os, "link", link)
    for path in ("out.zarr", "out.nc"):
        for options in ({}, {"resume": True}, {"overwrite": True}):
            assert finish(counter, path, **options).c[:, 0].values.tolist() == [0, 100]


def test_names_that_differ_only_in_case(monkeypatch):
    twins = simulation(COUNTER, time__steps=1, fields__C={"initial": 7})
    if not Path("COUNTER.YAML").exists():  # this disk tells them apart
        assert finish(twins, "apart.zarr").C[0, 0] == 7
        lock = run_folder.RunFolder.lock

        def lock_under_both_names(folder):
            lock(folder)
            (folder.path / "LOCK").touch()

        monkeypatch.setattr(run_folder.RunFolder, "lock", lock_under_both_names)
    with pytest.raises(ValueError, match=r"takes c and C for one name\n.*end the .* in \.nc"):
        finish(twins, "out.zarr")
    dataset = finish(twins, "out.nc")
    assert (dataset.c[1, 0], dataset.C[1, 0]) == (100, 7)


def test_a_name_that_is_too_long_is_refused_before_any_work(monkeypatch):
    counter = simulation(COUNTER, time__steps=1)
    with monkeypatch.context() as patch:
        patch.delattr(Runner, "start")
        for path in ("a" * 251 + ".zarr", "a" * 245 + ".nc", "é" * 128 + "/out.zarr"):
            refused(counter, path, "too long for a file\n.*Give a shorter path")
    for path in ("a" * 250 + ".zarr", "a" * 244 + ".nc"):
        assert finish(counter, path).c[1, 0] == 100


@on_linux
def test_a_netcdf_record_reads_little_of_a_large_file(monkeypatch):
    counts, advance = [], Runner.advance

    def count_and_advance(runner, steps):
        counts.append(kernel_count("io", "rchar"))
        return advance(runner, steps)

    monkeypatch.setattr(Runner, "advance", count_and_advance)
    wide = {"grid__x__cells": 300_000, "output__fields": [], "output__series": {"low": "amin(c)"}}
    finish(simulation(COUNTER, time__steps=8, **wide), "out.nc")
    assert os.path.getsize("out.nc") > 2**22
    assert np.median(np.diff(counts)) < 2**17


def stopped_at_once(simulated, path, monkeypatch):
    """Runs until the output is laid out and has its first record."""
    advance = Runner.advance

    def stop(runner, steps):
        if steps:
            raise KeyboardInterrupt
        return advance(runner, steps)

    monkeypatch.setattr(Runner, "advance", stop)
    with pytest.raises(KeyboardInterrupt):
        simulated.run(path, overwrite=True, progress=False)


@on_linux
def test_netcdf_lays_out_its_series_without_holding_them(monkeypatch):
    sampled = {
        "points": {"many": {"x": np.linspace(1, 9, 100).tolist()}},
        "output": {"series": {"probed": "sample(c, many)"}},
    }
    long_run = simulation(COUNTER, time__steps=400_000, **sampled)
    stopped_at_once(long_run, "compiled.zarr", monkeypatch)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = kernel_count("status", "VmHWM")
    stopped_at_once(long_run, "out.nc", monkeypatch)
    assert os.path.getsize("out.nc") > 160e6
    assert 1024 * (kernel_count("status", "VmHWM") - before) < 60e6
    os.remove("out.nc")


@both_formats
def test_the_coordinates_of_a_long_axis_are_never_held_whole(path, monkeypatch):
    monkeypatch.setattr(zarr_store, "SLAB_POINTS", 2**14)
    monkeypatch.setattr(shares.slabs, "__defaults__", (2**14,))
    line = simulation(COUNTER, time__steps=0, grid__x__cells=1_000_000)
    finish(simulation(COUNTER, time__steps=0), f"imports_{path}")
    tracemalloc.start()
    try:
        writer = RunWriter([Path(path)], line.model, line._setup.blocks)
        writer.claim(overwrite=False, resume=False)
        writer.begin(Start(0.0, False, [True], True), masks={})
        writer.release()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4e6  # x alone has 8 MB
    np.testing.assert_allclose(read(path).x_f, np.linspace(0, 10, 1_000_001), rtol=1e-12)


def test_slabs_are_small_even_if_a_row_is_not():
    values = np.arange(2 * 3 * 10).reshape(2, 3, 10)
    parts = [values[part].ravel() for part in shares.slabs(shares.region_from(values.shape), 4)]
    assert max(map(len, parts)) == 4
    assert np.concatenate(parts).tolist() == list(range(60))


def files_flushed_before_the_checkpoint():
    flushed, fsync = [], os.fsync

    def note_and_flush(descriptor):
        flushed.append(os.path.relpath(os.readlink(f"/proc/self/fd/{descriptor}")))
        fsync(descriptor)

    os.fsync = note_and_flush
    for steps in (1, 2):
        counter = simulation(COUNTER, transport="mpi4jax", blocks=2, time__steps=steps)
        for path in ("out.zarr", "out.nc"):
            finish(counter, path, resume=True)
    return flushed[: flushed.index("out.nc.halo/step-1")]


@on_linux
def test_each_rank_flushes_what_it_wrote():
    model(COUNTER)
    first, second = on_ranks(2, files_flushed_before_the_checkpoint)
    assert {"out.zarr/c/0.0", "out.zarr/c/1.0", "out.zarr/c/.zarray", "out.zarr/x/0"} <= set(first)
    assert {"out.zarr/c/0.1", "out.zarr/c/1.1", "out.zarr/c", "out.nc"} <= set(second)
    assert second.index("out.zarr/c/1.1") < second.index("out.zarr/halo-run/step-1")
    for path in ("out.zarr", "out.nc"):
        np.testing.assert_array_equal(read(path).c, np.arange(10) + 100 * np.arange(3)[:, None])
