"""Real runs, really stopped: by a signal that can be heard, by one that cannot, by a full disk."""

import contextlib
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from support.command import HALO
from support.command import halo as command
from support.short_runs import COUNTER, DRIFT, assert_same_output, contents, model, read, run

import halo
from halo.driver.runner import Runner

RING = """\
name: ring
grid: {x: {cells: 9, extent: [0, 9], periodic: true}}
fields: {h: {initial: x}}
tendencies: {h: "shift(h, x, -1) - h"}
time: {scheme: ab2, dt: 0.01, steps: 3000}
output: {every: 3, series: {highest: amax(h)}}
"""
# So many records and checkpoints that a signal mostly finds the run writing one.
ENDLESS = ["ring.yaml", "--set", "checkpoint.every=7"]


def saved_step(path):
    folder = Path(f"{path}.halo" if path.endswith(".nc") else f"{path}/halo-run")
    with contextlib.suppress(FileNotFoundError):
        return json.loads((folder / "checkpoint.json").read_text())["step"]
    return -1


@contextlib.contextmanager
def running(path, *options, arguments=ENDLESS):
    """The command, once it has saved a new checkpoint."""
    model(RING)
    before, deadline = saved_step(path), time.monotonic() + 200
    with subprocess.Popen(
        [*HALO, "run", *arguments, "--output", path, "--resume", *options],
        env=os.environ | {"MPIEXEC_TIMEOUT": "240"},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            while saved_step(path) == before:
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.01)
            yield process
        finally:
            process.kill()


def check_that_it_goes_on(path):
    """What is written is right, what precedes the checkpoint is whole, and the rest follows."""
    step, left = saved_step(path), read(path)
    last = (step + 30) // 3 * 3
    simulation = halo.Simulation(model(RING, time__steps=last), transport="serial")
    unbroken = simulation.run("unbroken.zarr", overwrite=True, progress=False).load()
    for name, whole in (("h", step // 3 + 1), ("highest", step + 1)):
        records = left[name].values[: len(unbroken[name])]
        assert np.isfinite(records[:whole]).all()
        assert (np.isnan(records) | (records == unbroken[name].values[: len(records)])).all()
    assert simulation.run(path, resume=True, progress=False).equals(unbroken)


@pytest.mark.parametrize(
    ("number", "options"),
    [
        (signal.SIGINT, ["--transport", "shard_map", "--blocks", "2"]),
        (signal.SIGTERM, ["--transport", "mpi4jax", "--blocks", "2"]),
    ],
    ids=["SIGINT", "SIGTERM to mpiexec"],
)
def test_a_signal_saves_and_stops(number, options):
    with running("out.zarr", *options) as process:
        os.killpg(process.pid, number)
        log = process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number
    said = f"stopped by {number.name}, with a checkpoint of step {saved_step('out.zarr')}."
    assert (log.count(said), "Traceback" in log) == (1, False), log
    check_that_it_goes_on("out.zarr")


def test_ctrl_c_during_the_start_up_spares_the_earlier_output(monkeypatch):
    run(COUNTER, "out.zarr")
    before, handler, start = contents(), signal.getsignal(signal.SIGINT), Runner.start
    monkeypatch.setattr(Runner, "start", lambda r: signal.raise_signal(signal.SIGINT) or start(r))
    with pytest.raises(KeyboardInterrupt):
        run(COUNTER, "out.zarr", overwrite=True, time__steps=1)
    assert (contents(), signal.getsignal(signal.SIGINT)) == (before, handler)


@pytest.mark.parametrize("path", ["out.zarr", "out.nc"])
def test_sigkill_leaves_the_checkpoint_and_the_records_whole(path):
    for delay in (0.013, 0.071):
        with running(path) as process:
            time.sleep(delay)
            process.send_signal(signal.SIGSTOP)
            # While it lives, its output can be read, and no other run can write to it.
            assert read(path).h[0].notnull().all()
            for option in ("--resume", "--overwrite"):
                result = command("run", *ENDLESS, "--output", path, option)
                assert (result.status, "another run is writing" in result.stderr) == (2, True)
        assert process.returncode == -signal.SIGKILL
    check_that_it_goes_on(path)


@pytest.mark.parametrize("path", ["out.zarr", pytest.param("out.nc", marks=pytest.mark.long)])
def test_means_and_moving_points_outlast_sigkill_and_a_change_of_split(path):
    model(DRIFT)
    with running(path, arguments=["drift.yaml", "--set", "time.steps=100000"]) as process:
        time.sleep(0.3)
    assert process.returncode == -signal.SIGKILL
    drift = model(DRIFT, time__steps=saved_step(path) + 12)
    split = halo.Simulation(drift, transport="shard_map", blocks=3)
    resumed = split.run(path, resume=True, progress=False).load(), read("seam.nc")
    whole = halo.Simulation(drift, transport="serial")
    unbroken = whole.run(path, overwrite=True, progress=False).load(), read("seam.nc")
    for pair in zip(resumed, unbroken, strict=True):
        assert_same_output(*pair)


@pytest.mark.parametrize("path", ["out.zarr", "out.nc"])
def test_every_moment_at_which_a_file_is_replaced_can_be_resumed(path, monkeypatch):
    """A copy of the folder, taken as a file is renamed, is what a kill then would leave."""
    os.mkdir("live")
    copies, replace, one_at_a_time = [], os.replace, threading.Lock()

    def copy_and_replace(source, target):
        if re.search(r"\.z\w+\.\w+\.partial", str(source)) and len(copies) > 5:
            return replace(source, target)  # the library's many steps in laying out a store
        with one_at_a_time:  # zarr writes from several threads
            copies.append(f"moment{len(copies)}")
            with contextlib.suppress(shutil.Error):  # a thread's temporary file has gone
                shutil.copytree("live", copies[-1])
            return replace(source, target)

    simulations = [
        halo.Simulation(model(COUNTER, time__steps=n, checkpoint__every=2), transport="serial")
        for n in (3, 5)
    ]
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copy_and_replace)
        for simulation in simulations:
            simulation.run(f"live/{path}", resume=True, progress=False).close()
    assert len(copies) > 5
    for copy in copies:
        with simulations[1].run(f"{copy}/{path}", resume=True, progress=False) as dataset:
            assert (dataset.c == np.arange(10) + 100 * np.arange(6)[:, None]).all(), copy


@pytest.mark.long
def test_every_moment_of_a_growing_run_with_two_outputs_can_be_resumed(monkeypatch):
    outputs = [
        {"path": f"live/out.{suffix}", "every": 6, "mean": ["c"], "series": {"low": "amin(c)"}}
        for suffix in ("nc", "zarr")
    ]
    time = {"scheme": "euler", "dt": "1 + 0 * amax(c)", "steps": 20}
    counter = halo.Simulation(
        model(COUNTER, output=outputs, time=time, checkpoint__every=9), transport="serial"
    )
    copies, replace, one_at_a_time = [], os.replace, threading.Lock()

    def copy_and_replace(source, target):
        with one_at_a_time:  # zarr writes from several threads
            if not str(target).endswith(".zattrs") and not re.search(
                r"/(x|x_f|grid_\w+)/", str(target)
            ):
                copies.append(f"moment{len(copies)}")
                with contextlib.suppress(shutil.Error):  # a thread's temporary file has gone
                    shutil.copytree("live", copies[-1])
            return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copy_and_replace)
        counter.run(progress=False).close()
    unbroken = [read(each["path"]) for each in outputs]
    assert len(copies) > 40
    for copy in copies[::5]:
        shutil.rmtree("live")
        os.rename(copy, "live")
        counter.run(resume=True, progress=False).close()
        for each, expected in zip(outputs, unbroken, strict=True):
            assert_same_output(read(each["path"]), expected)


@contextlib.contextmanager
def no_file_larger_than(size):
    """Writes then fail as on a full disk. Python ignores the signal that goes with it."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("path", "limit", "doing"),
    [
        ("out.zarr", 60_000, "write a checkpoint"),
        ("out.zarr", 20_000, "write out.zarr"),
        ("out.nc", 300_000, "write out.nc"),
    ],
)
def test_a_full_disk_spoils_nothing(path, limit, doing):
    big = {  # a record has 40 kB, and a checkpoint twice that
        "grid": {name: {"cells": 100, "extent": [0, 1]} for name in "yx"},
        "fields": {"c": {"initial": "1e4 * sin(1e3 * x * y)"}, "unrecorded": {}},
        "output__fields": ["c"],
    }
    first = run(COUNTER, path, time__steps=3, **big)
    simulation = halo.Simulation(model(COUNTER, time__steps=9, **big), transport="serial")
    unbroken = simulation.run("unbroken.zarr", progress=False).load()
    with no_file_larger_than(limit), pytest.raises(halo.RunError, match=f"{doing}.*too large"):
        simulation.run(path, resume=True, progress=False)
    left = read(path).c.values
    assert saved_step(path) == 3
    np.testing.assert_array_equal(left[:4], first.c)
    assert (np.isnan(left) | (left == unbroken.c.values[: len(left)])).all()
    assert simulation.run(path, resume=True, progress=False).equals(unbroken)
