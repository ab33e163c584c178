"""A resumed run is the unbroken run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.command import halo as command
from support.short_runs import COUNTER, WAVES, assert_same_records, contents, model, read, run

import halo

FIXTURES = Path(__file__).with_name("format_1")
DECAY = """\
name: decay
grid: {x: {cells: 5, extent: [0, 5]}}
fields: {c: {initial: 1}}
tendencies: {c: -c}
time: {scheme: ab2, dt: 0.5, steps: 2}
output: {every: 1}
"""


def test_the_history_survives_a_change_of_split():
    run(DECAY, "out.zarr", blocks=2)
    c = run(DECAY, "out.zarr", transport="shard_map", blocks=3, resume=True, time__steps=4).c
    assert c.values.T.tolist() == [[1, 1 / 2, 3 / 8, 7 / 32, 19 / 128]] * 5


def test_a_run_in_three_parts_has_the_records_of_one():
    unbroken = run(WAVES, "unbroken.zarr")
    np.testing.assert_array_equal(unbroken.time, 3 + np.array([0, 3, 6, 9, 12, 15, 18, 20]) * 0.05)
    # Step 1 is within the scheme's start and is no multiple of `every`. Step 9 is one.
    parts = [(1, "serial", 1), (9, "shard_map", {"y": 2, "x": 3}), (20, "serial", 1)]
    for steps, transport, blocks in parts:
        part = halo.Simulation(model(WAVES, time__steps=steps), transport=transport, blocks=blocks)
        for path in ("parts.zarr", "parts.nc"):
            part.run(path, resume=True, progress=False).close()
    assert_same_records(read("parts.zarr"), unbroken)
    assert_same_records(read("parts.nc"), unbroken)


@pytest.mark.parametrize("path", ["out.zarr", "out.nc"])
def test_resuming_a_finished_run_changes_no_record(path):
    first = run(COUNTER, path, output__every=4)
    assert run(COUNTER, path, output__every=4, resume=True).identical(first)


@pytest.mark.parametrize("path", ["out.zarr", "out.nc"])
def test_the_interval_may_change(path):
    run(COUNTER, path, output__every=4, time__steps=9)
    dataset = run(COUNTER, path, output__every=5, time__steps=16, resume=True)
    assert dataset.time.values.tolist() == [0, 4, 8, 10, 15, 16]
    np.testing.assert_array_equal(dataset.c[:, 3], 3 + 100 * dataset.time)


def test_inputs_serve_a_second_run_of_the_same_simulation():
    grid, rate = halo.Grid(x=halo.Axis(3, (0, 3))), np.array([1.0, 2.0, 3.0])
    fields, equations = {"c": halo.Field(initial=rate)}, {"tendencies": {"c": "rate"}}
    for steps in (1, 3):
        fed = halo.Model(grid, fields, halo.Time(1, steps), inputs={"rate": rate}, **equations)
        simulation = halo.Simulation(fed, transport="serial")
        for path in ("a.zarr", "b.zarr"):
            c = simulation.run(path, resume=True, progress=False).c
            np.testing.assert_allclose(c[-1], rate * (1 + steps), rtol=1e-6)


def test_a_new_parameter_takes_effect_and_is_reported():
    Path("m.yaml").write_text(DECAY.replace("-c}", "k}\nparameters: {k: 2}"))
    assert command("run", "m.yaml").status == 0
    result = command("run", "m.yaml", "--resume", "--set=parameters.k=0", "--set=time.steps=4")
    assert "parameters.k is 0.0 now and 2.0 before" in result.stderr
    assert "resuming at step 2 of 4" in result.stderr
    assert read("decay.zarr").c[:, 0].values.tolist() == [1, 2, 3, 2.5, 2.5]


@pytest.fixture
def stored():
    """Nine steps, written by the first version of each format. These files never change."""
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)


@pytest.mark.parametrize("path", ["waves.zarr", "waves.nc"])
def test_the_first_formats_still_open_and_resume(stored, path):
    with halo.open_output(path) as old:
        assert old.halo_format_version == 1
        np.testing.assert_allclose(old.h[0], (np.cos(np.pi * old.x / 5) * old.y / 7).T, atol=1e-6)
        assert halo.xgcm_grid(old).axes["X"].padding == "periodic"
    assert command("plot", path).status == 0
    assert "resuming at step 9" in command("run", "waves.yaml", "--output", path, "--resume").stderr
    assert command("run", "waves.yaml", "--output", "new.zarr").status == 0
    for name, values in read("new.zarr").items():  # another compiler may round differently
        np.testing.assert_allclose(read(path)[name], values, atol=1e-5, equal_nan=False)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("grid.x.cells=12", "grid.x.cells is 12 in this model and 10 in that run"),
        ("grid.y.extent=[0, 8]", "grid.y.extent is [0.0, 8.0] in this model and [0.0, 7.0]"),
        ("fields.tracer={}", "fields is depth, h, tracer, u, v in this model"),
        ("fields.depth.initial=2", "fields.depth.initial is 2 in this model"),
        ("fields.v.boundary.north={neumann: 0}", "fields.v.boundary.north is Neumann"),
        ("dtype=float64", "dtype is float64 in this model and float32"),
        ("time.dt=0.1", "time.dt is 0.1 in this model and 0.05"),
        ("time.scheme=ab2", "time.scheme is ab2 in this model and ab3"),
        ("output.fields=[h]", "output.fields.v is not set in this model"),
        ("points.gauges.y=4", "output.series.level"),
        ("time.steps=5", "it has reached step 9, and this model ends at step 5"),
    ],
)
def test_a_change_that_cannot_be_resumed_is_named(stored, setting, words):
    before = contents()
    result = command("run", "waves.yaml", "--resume", "--set", setting)
    assert (result.status, contents()) == (2, before)
    assert words in result.stderr


def flip_a_bit():
    file = Path("waves.zarr/halo-run/step-9/0.npz")
    content = bytearray(file.read_bytes())
    content[content.index(b"\n", 100) + 9] ^= 1
    file.write_bytes(content)


def come_from_the_future():
    file = Path("waves.zarr/halo-run/checkpoint.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (flip_a_bit, "is damaged"),
        (lambda: shutil.rmtree("waves.zarr/halo-run/step-9"), "is damaged"),
        (lambda: Path("waves.zarr/halo-run/checkpoint.json").write_text("{"), "is damaged"),
        (lambda: shutil.rmtree("waves.zarr/h"), "records before it are missing"),
        (come_from_the_future, "Upgrade halo"),
    ],
)
def test_a_checkpoint_that_cannot_be_trusted_is_refused(stored, harm, words):
    harm()
    before = contents()
    result = command("run", "waves.yaml", "--resume")
    assert (result.status, contents()) == (2, before)
    assert words in result.stderr


def test_with_no_checkpoint_yet_the_run_starts_afresh_but_not_over_another_grid():
    run(COUNTER, "out.zarr", resume=True)
    Path("out.zarr/halo-run/checkpoint.json").unlink()
    with pytest.raises(halo.InputError, match=r"grid\.x\.cells is 5"):
        run(COUNTER, "out.zarr", resume=True, grid__x__cells=5)
    assert run(COUNTER, "out.zarr", resume=True, time__steps=2).c[:, 0].values.tolist() == [
        0,
        100,
        200,
    ]
