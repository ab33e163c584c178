"""Runs on real MPI ranks: output, resuming, and ending together when one rank fails."""

import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from support.command import HALO
from support.ranks import mpiexec, on_ranks
from support.short_runs import COUNTER, DOOMED, WAVES, assert_same_records, model, read, run

import halo
from halo.driver.runner import Runner


def outcome(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except (halo.HaloError, SystemExit) as error:
        return f"{type(error).__name__}: {error}"
    return "no error"


def cases():
    from mpi4py import MPI

    rank, mpi = MPI.COMM_WORLD.Get_rank(), {"transport": "mpi4jax", "blocks": 3}
    counter = halo.Simulation(model(COUNTER), **mpi)
    waves = halo.Simulation(model(WAVES, time__steps=13), **mpi)
    for suffix in ("zarr", "nc"):
        counter.run(f"counter.{suffix}", progress=False).close()
        waves.run(f"waves.{suffix}", resume=True, progress=False).close()
    outcomes = {
        "exists": outcome(counter.run, "counter.zarr"),
        "unwritable": outcome(counter.run, "counter.yaml/out.zarr"),
        "paths": outcome(counter.run, f"{rank}.zarr"),
        "models": outcome(halo.Simulation, model(WAVES, parameters__g=1 + (rank == 2)), **mpi),
        "fault": outcome(run, DOOMED, "doomed.zarr", **mpi),
    }
    advance = Runner.advance

    def advance_and_be_signalled(runner, steps):
        if rank == 1 and runner.step == 4:
            signal.raise_signal(signal.SIGTERM)
        return advance(runner, steps)

    Runner.advance = advance_and_be_signalled
    return outcomes | {"signal": outcome(counter.run, "signalled.zarr", progress=False)}


def test_three_ranks_write_resume_and_refuse_as_one():
    for text in (COUNTER, DOOMED):
        model(text)
    begun = halo.Simulation(model(WAVES, time__steps=5), transport="serial")
    for path in ("waves.zarr", "waves.nc"):
        begun.run(path, progress=False).close()

    first, *others = on_ranks(3, cases)
    assert others == [first, first]
    assert first["exists"].startswith("InputError: counter.zarr exists already")
    assert first["unwritable"].startswith("InputError: cannot write counter.yaml/out.zarr")
    assert "the output is 0.zarr on rank 0 and 1.zarr on rank 1" in first["paths"]
    assert "parameters.g is 1.0 on rank 0 and 2.0 on rank 2" in first["models"]
    assert first["fault"].startswith(
        "RunError: c is not finite (inf) at step 7 (t = 7), at x = 8.5"
    )
    assert first["signal"] == "SystemExit: 143"
    assert read("signalled.zarr").c.notnull().all("x").values.tolist() == [True] * 6 + [False] * 14

    # Blocks of 4, 3 and 3 cells share chunks of 4.
    for path in ("counter.zarr", "counter.nc"):
        np.testing.assert_array_equal(read(path).c, np.arange(10) + 100 * np.arange(20)[:, None])
    whole = halo.Simulation(model(WAVES), transport="serial")
    unbroken = whole.run("unbroken.zarr", progress=False).load()
    for path in ("waves.zarr", "waves.nc"):
        assert_same_records(whole.run(path, resume=True, progress=False).load(), unbroken)


SCRIPT = """
import os, sys
import halo
rank = int(os.environ.get("PMI_RANK") or os.environ["PMIX_RANK"])
{early}
grid = halo.Grid(x=halo.Axis(4, (0, 4), periodic=True))
domain = halo.Domain(grid, {{"a": halo.Field()}}, width=1, transport="mpi4jax", blocks=2)
{mishap}
import numpy as np
state = domain.spmd(domain.exchange)(domain.scatter({{"a": np.ones(4)}}))
domain.gather(state)
print("finished")
"""


@pytest.mark.parametrize(
    ("early", "mishap", "cause"),
    [
        ("", "if rank == 1: {}['lost']", "KeyError: 'lost'"),
        ("", "if rank == 1: sys.exit(3)", "rank 1 exited with status 3"),
        ("", "if rank == 1: sys.exit()", "rank 1 exited while other ranks were waiting"),
        ("", "{}['lost']", "KeyError: 'lost'"),
        ("from mpi4py import MPI\nif rank == 1: sys.exit(3)", "", "rank 1 exited with status 3"),
        ("halo.load('absent.yaml')", "", "InputError: cannot read absent.yaml"),
    ],
    ids=["exception", "exit(3)", "exit()", "exception on all", "early exit", "early on all"],
)
def test_a_failure_in_a_users_script_ends_the_job_and_is_told_once(early, mishap, cause):
    Path("script.py").write_text(SCRIPT.format(early=early, mishap=mishap))
    result = mpiexec(2, sys.executable, "script.py", timeout=90)
    assert (result.returncode in (1, 2, 3), result.stdout) == (True, "")  # and no time-out
    assert result.stderr.count(cause) == 1, result.stderr


def test_a_rank_may_catch_its_own_exit_and_finish_long_before_the_others():
    mishap = "try: sys.exit(3)\nexcept SystemExit: pass"
    Path("script.py").write_text(
        SCRIPT.format(early="", mishap=mishap) + "import time; time.sleep(3 * rank)"
    )
    result = mpiexec(2, sys.executable, "script.py", timeout=90)
    assert (result.returncode, result.stdout.count("finished")) == (0, 2), result.stderr


@pytest.mark.parametrize("on_first", ["counter.yaml", "absent.yaml"], ids=["one rank", "all ranks"])
def test_a_file_that_a_rank_cannot_read_ends_the_command_and_is_told_once(on_first):
    model(COUNTER)
    second = [":", "-n", "1", *HALO, "run", "absent.yaml"]
    result = mpiexec(1, *HALO, "run", on_first, *second, timeout=90)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False), result.stderr
    assert result.stderr.count("error: cannot read absent.yaml") == 1
