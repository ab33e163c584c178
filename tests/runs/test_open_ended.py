"""Runs whose records only the run can count: steps that follow the state, and `until`."""

import json
import math
import signal
from pathlib import Path

import numpy as np
import pytest
import xarray
from support.command import halo as command
from support.short_runs import (
    COUNTER,
    DRIFT,
    assert_same_output,
    both_formats,
    finish,
    model,
    read,
    refused,
    simulation,
)

import halo
from halo.driver.runner import Runner
from halo.output.netcdf_store import NetcdfStore
from halo.output.zarr_store import ZarrStore

# c is the time since the start.
CLOCK = """\
name: clock
grid: {x: {cells: 3, extent: [0, 3]}}
fields: {c: {}}
tendencies: {c: 1}
time: {scheme: euler, dt: 0.03 + amax(c) / 100, start: 7, end: 9.05, units: d since 2000-01-01,
       calendar: 360_day}
output: {interval: 0.1, series: {now: amax(c)}}
"""
UNTIL = {"time": {"scheme": "euler", "dt": 1, "until": "amin(c) > 3750"}, "output__every": 2}
UNTIL["output__series"] = {"low": "amin(c)"}


@both_formats
def test_records_land_on_the_intervals_and_on_the_end(path):
    dataset = finish(simulation(CLOCK, time__units="days since 2000-01-01"), path)
    assert dataset.time.values.tolist() == [*(7 + 0.1 * np.arange(21)), 9.05]
    assert set(dataset.time.values) < set(dataset.series_time.values)
    np.testing.assert_allclose(dataset.c[:, 0], dataset.time - 7, atol=2e-6)
    np.testing.assert_allclose(dataset.now, dataset.series_time - 7, atol=2e-6)
    plain = read(path)
    assert plain.sizes == dataset.sizes
    for clock in (plain.time, plain.series_time):
        assert (clock.values[0].calendar, clock.values[0].day) == ("360_day", 8)


@both_formats
def test_until_ends_the_run_and_a_resumed_one_takes_no_step(path, capsys):
    counter = simulation(COUNTER, **UNTIL)
    for _ in range(2):
        counter.run(path, resume=True).close()
        assert "time.until (amin(c) > 3750) is true at step 38 (t = 38)" in capsys.readouterr().err
        assert read(path).low.values.tolist() == list(range(0, 3900, 100))
        assert read(path).c[:, 0].values.tolist() == list(range(0, 3900, 200))
    later = simulation(COUNTER, **UNTIL, time__until="amin(c) > 4050").run(path, resume=True)
    assert "time.until is amin(c) > 4050 now" in capsys.readouterr().err
    assert later.time.values[-3:].tolist() == [38, 40, 41]
    planned = simulation(COUNTER, **UNTIL | {"time": {"scheme": "euler", "dt": 1, "steps": 44}})
    assert_same_output(finish(planned, path, resume=True), finish(planned, f"unbroken_{path}"))


def test_a_condition_that_holds_at_the_start_ends_the_run_after_one_step():
    dataset = finish(simulation(COUNTER, time__until="amin(c) >= 0"), "out.nc")
    assert dataset.time.values.tolist() == [0, 1]


@pytest.mark.parametrize(("path", "store"), [("out.zarr", ZarrStore), ("out.nc", NetcdfStore)])
def test_room_is_made_ever_more_rarely(path, store, monkeypatch):
    lengths, extend = [], store.extend

    def count_and_extend(self, new, *others):
        lengths.append(new.sizes()["series_time"])
        extend(self, new, *others)

    monkeypatch.setattr(store, "extend", count_and_extend)
    settings = UNTIL | {"output__every": 100, "time__until": "t >= 3000"}
    dataset = finish(simulation(COUNTER, **settings), path)
    assert dataset.low.values.tolist() == list(range(0, 300_100, 100))
    assert (lengths[-1], len(lengths) < math.log2(3000), sum(lengths) < 5 * 3001) == (3001, 1, 1)


@both_formats
def test_a_stopped_run_leaves_no_spare_room_and_a_running_one_shows_none(path, monkeypatch):
    advance, seen = Runner.advance, []

    def look_and_be_signalled(runner, steps):
        if runner.step == 4:
            seen.append(halo.open_output(path).load())
            seen.append(read(path))
            signal.raise_signal(signal.SIGINT)
        return advance(runner, min(steps, 1))

    monkeypatch.setattr(Runner, "advance", look_and_be_signalled)
    with pytest.raises(KeyboardInterrupt):
        finish(simulation(CLOCK, time__units="days since 2000-01-01", output__mean=["c"]), path)
    for dataset, samples in ((seen[0], 5), (read(path), 6)):
        assert (dataset.sizes["time"], dataset.sizes["series_time"]) == (2, samples)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["time.dt=0.25 * (amax(c) < 0.9)"], "time.dt is 0 for step 5 (from t = 8), which is not"),
        (
            ["time.dt=0.25 + 0 * amax(c)", "tendencies.c=1 / (t != 8)"],
            "c is not finite (inf) at step 5 (t = 8.25)",
        ),
    ],
)
def test_a_bad_step_stops_the_run_with_its_cause(settings, words):
    model(CLOCK)
    settings = [*settings, "output.interval=0.5", "checkpoint.interval=1", "time.units=s"]
    result = command("run", "clock.yaml", *(f"--set={each}" for each in settings))
    assert (result.status, words in result.stderr) == (1, True), result.stderr
    assert "The checkpoint of step 4 is kept" in result.stderr
    assert read("clock.zarr").time.values.tolist() == [7, 7.5, 8]


@pytest.mark.parametrize("path", ["out.zarr", pytest.param("out.nc", marks=pytest.mark.long)])
def test_a_run_in_parts_on_other_splits_has_the_same_bits(path):
    unbroken = drift(25).run(f"unbroken_{path}", progress=False).load()
    seam = read("seam.nc")
    for steps, blocks in ((1, 1), (11, 3), (25, 2)):
        dataset = finish(drift(steps, blocks), path, resume=steps > 1, overwrite=steps == 1)
    assert_same_output(dataset, unbroken)
    assert_same_output(read("seam.nc"), seam)
    assert dataset.level.sel(gauges="Tromsø").gauges_x == 7.5
    assert (list(dataset.places.coords), dataset.places[-1, 1] < 5) == (["series_time"], True)


def drift(steps, blocks=1):
    transport = "shard_map" if blocks > 1 else "serial"
    return halo.Simulation(model(DRIFT, time__steps=steps), transport=transport, blocks=blocks)


def test_changes_are_reported_or_refused(capsys):
    finish(simulation(DRIFT, time__steps=3), "out.zarr")
    for settings, words in [
        ({"time__dt": 0.1}, "time.dt is 0.1 in this model and an expression"),
        ({"output__0__mean": []}, "output.mean.h is not set"),
        ({"output__1__at__x": [-3, 3]}, r"output\.1\.at\.x is"),
        ({"output": {}}, "output is not set in this model and a list of 2|output.mean"),
        ({"points__floats__x": [1, 2, 3]}, "points.floats is 3 points"),
        ({"points__gauges__name": ["Hilo", "Oslo"]}, "named Hilo, Oslo"),
        ({"time": {"dt": "amax(h)", "scheme": "ab3", "start": 3, "end": 3.1}}, "ends at t = 3.1"),
    ]:
        refused(simulation(DRIFT, **settings), "out.zarr", words, resume=True)
    settings = {"time__dt": "0.1 / amax(h)", "output__0__interval": 0.2, "parameters__speed": 2}
    simulation(DRIFT, time__steps=4, points__floats__x=[2, 3], **settings).run(
        "out.zarr", resume=True
    )
    said = capsys.readouterr().err
    for words in ("time.dt is 0.1 /", "output.interval is 0.2", "the points go on from where"):
        assert words in said
    assert "no effect" not in said


@pytest.mark.filterwarnings("ignore:Object at halo-run")
@both_formats
def test_what_a_user_has_added_is_kept_or_the_run_is_refused(path):
    finish(simulation(COUNTER, **UNTIL, time__until="t >= 3"), path)
    longer = simulation(COUNTER, **UNTIL)
    stored = halo.open_output(path).load()
    stored.close()
    mine = xarray.Dataset({"mine": ("time", [1.0, 2.0, 3.0])})
    if path.endswith(".zarr"):
        stored[["c"]].isel(time=[-1]).assign_coords(time=[99.0]).to_zarr(path, append_dim="time")
        return refused(longer, path, "records have been added to it, up to time 99", resume=True)
    mine.to_netcdf(path, mode="a", format="NETCDF3_64BIT")
    dataset = finish(longer, path, resume=True)
    assert dataset.time.values[:5].tolist() == [0, 2, 3, 4, 6]
    assert (dataset.mine.values[:3].tolist(), dataset.time[-1]) == ([1, 2, 3], 38)


@pytest.mark.long
def test_many_points_do_not_swell_the_checkpoint():
    many = {"from": 0, "to": 10, "count": 20_000}
    settings = {"points__floats__x": many, "points__gauges": {"x": many}}
    for steps in (1, 2):
        dataset = finish(simulation(DRIFT, time__steps=steps, **settings), "out.zarr", resume=True)
    assert dataset.places.shape == (3, 20_000)
    manifest = json.loads(Path("out.zarr/halo-run/checkpoint.json").read_text())
    assert len(json.dumps(manifest)) < 10_000
    settings["points__gauges"] = {"x": many | {"to": 9}}
    refused(simulation(DRIFT, **settings), "out.zarr", "output.series.level is", resume=True)
