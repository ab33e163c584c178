"""Signals and launching under Open MPI. `make test-openmpi` runs these, in its own environment."""

import os
import re
import signal
from pathlib import Path

import pytest
from support.command import HALO, halo, halo_process
from support.launching import CLOCK, assert_clock_shows, stepping
from support.ranks import launcher, mpiexec

ON_TWO_RANKS = ("--transport", "mpi4jax", "--blocks", 2)


def test_the_ranks_use_open_mpi():
    script = "from mpi4py import MPI; print(f'{MPI.get_vendor()[0]} {MPI.COMM_WORLD.Get_size()}')"
    assert mpiexec(2, HALO[0], "-c", script).stdout.count("Open MPI 2") == 2


def assert_it_saved(process, number, log):
    assert (process.returncode, "Traceback" in log) == (128 + number, False), log
    (step,) = map(
        int, re.findall(f"stopped by {number.name}, with a checkpoint of step (.*?)\\.", log)
    )
    resumed = halo("run", "clock.yaml", "--resume", "--set", f"time.steps={step + 3}")
    assert f"resuming at step {step} " in resumed.stderr
    assert_clock_shows(step + 3)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_to_the_command_saves_a_checkpoint(number):
    with stepping(*ON_TWO_RANKS) as process:
        os.killpg(process.pid, number)  # as a terminal does
        log = process.communicate(timeout=60)[1].decode()
    assert "send SIGUSR1" not in log
    assert_it_saved(process, number, log)


def test_under_the_users_own_mpiexec_the_signal_that_halo_names_saves_a_checkpoint():
    with stepping(launcher=(*launcher(), "-n", "2")) as process:
        assert b"send SIGUSR1 to mpiexec" in process.stderr.readline()
        process.send_signal(signal.SIGUSR1)
        log = process.communicate(timeout=60)[1].decode()
    assert_it_saved(process, signal.SIGUSR1, log)


def test_the_command_starts_more_ranks_than_there_are_slots():
    Path("clock.yaml").write_text(CLOCK)
    Path("hosts").write_text("localhost slots=1\n")
    one_slot = {"PRTE_MCA_prte_default_hostfile": os.path.abspath("hosts")}
    plain = halo_process(command=(launcher()[0], "-n", "2", "true"), env=one_slot)
    assert "not enough slots" in plain.stderr
    result = halo_process("run", "clock.yaml", *ON_TWO_RANKS, "--set", "time.steps=5", env=one_slot)
    assert result.status == 0, result.stderr
    assert_clock_shows(5)
