"""A value that is not finite stops the run, and spoils nothing that was saved."""

from pathlib import Path

import numpy as np
import pytest
from support.command import halo as command
from support.short_runs import DOOMED, read, run

import halo
from halo.driver import run as driver

FAULT = "c is not finite (inf) at step 7 (t = 7), at x = 8.5 (index [8])"


def test_the_checkpoint_before_the_fault_survives():
    Path("doomed.yaml").write_text(DOOMED)
    result = command("run", "doomed.yaml", "--blocks", "3", "--set", "output.every=2")
    assert result.status == 1
    assert f"error: {FAULT}" in result.stderr
    np.testing.assert_array_equal(read("doomed.zarr").c[:5, 8], [0, 2, 4, 6, np.nan])
    mended = ["--set", "tendencies.c=2", "--set", "time.steps=8", "--set", "output.every=2"]
    assert "resuming at step 5" in command("run", "doomed.yaml", "--resume", *mended).stderr
    assert read("doomed.zarr").c[:, 8].values.tolist() == [0, 2, 4, 7, 11]


@pytest.mark.parametrize("way_back", ["to the start", "to a snapshot"])
def test_the_very_step_is_found_within_a_long_call(monkeypatch, way_back):
    if way_back == "to a snapshot":
        monkeypatch.setattr(driver, "_SNAPSHOT_SECONDS", 0)
    late = "1 / (1 - (t == 2345) * (x == 0.5))"
    with pytest.raises(halo.RunError, match=r"at step 2346 .* at x = 0\.5"):
        run(DOOMED, "out.zarr", tendencies__c=late, time__steps=5000, checkpoint={})


def test_where_going_back_would_take_long_the_steps_are_bracketed(monkeypatch):
    monkeypatch.setattr(driver, "_MOST_REPLAY_SECONDS", 0)
    with pytest.raises(halo.RunError, match=r"at step 10 .*, though all was finite at step 5"):
        run(DOOMED, "out.zarr")


def test_a_nan_on_the_high_walls_face_is_found_before_anything_is_written():
    field = {"at": "u", "initial": "sqrt(9.5 - x)"}
    with pytest.raises(halo.RunError, match=r"calm is not finite \(nan\) at step 0, at x = 10 "):
        run(DOOMED, "out.zarr", blocks=3, fields__calm=field)
    assert not Path("out.zarr").exists()


def test_a_nan_beyond_the_grid_does_not_count():
    dataset = run(DOOMED, "out.zarr", blocks=3, tendencies__c="sqrt(x * (10 - x))", time__steps=1)
    np.testing.assert_allclose(dataset.c[1], np.sqrt(dataset.x * (10 - dataset.x)), rtol=1e-6)
