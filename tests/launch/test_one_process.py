"""What halo does to a process of its own: its devices, its standard error and its terminal."""

import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import HALO, halo_process
from support.launching import CLOCK, assert_clock_shows, srun
from support.short_runs import COUNTER, model

import halo
from halo.driver.progress import Progress

SMALL_THEN_LARGE = """
import jax, jax.numpy as jnp, halo
from halo.parallel.resources import usable_cores

def slope(simulation):
    def total(c):
        state = simulation.advance(simulation.initial_state(fields={"c": c}), 2)
        return simulation.evaluate("integral(c**2)", state)
    return (jax.grad(total)(jnp.arange(8.0)) + jnp.ones(8)).tolist()

clock = halo.load("clock.yaml")
small = halo.Simulation(clock)
assert (small.transport, jax.device_count()) == ("shard_map", 1)
assert jax.config.jax_num_cpu_devices == -1

split = halo.Simulation(clock, transport="shard_map", blocks=4)
assert len(split.initial_state().fields["c"].devices()) == 4
assert slope(split) == [2 * (i + 2) + 1 for i in range(8)]

grid = halo.Grid(x=halo.Axis(10**8, (0, 1)))
assert halo.Domain(grid, {"a": halo.Field()}).blocks == {"x": usable_cores()}
"""


def python(script, **variables):
    Path("clock.yaml").write_text(CLOCK)
    return halo_process(command=(sys.executable, "-c", script), env=variables)


def test_one_block_leaves_jax_as_it_was_and_more_blocks_can_follow():
    # A task that is not told the size of its job asks MPI, and finds that it is alone.
    result = python(SMALL_THEN_LARGE, PALS_RANKID="0")
    assert result.status == 0, result.stderr
    assert "too few threads" not in result.stderr


def test_each_remedy_for_too_few_devices_works():
    with pytest.raises(halo.InputError, match=r"serial transport.*jax_num_cpu_devices set to 9"):
        halo.Simulation(model(COUNTER), transport="shard_map", blocks=9)
    assert halo.Simulation(model(COUNTER), transport="serial", blocks=9).blocks == {"x": 9}
    script = "import halo, jax; jax.devices(); halo.Simulation(halo.load('counter.yaml'), blocks=9)"
    assert python(script, JAX_NUM_CPU_DEVICES="9").status == 0


def test_tasks_that_mpi_has_not_joined_are_refused_unless_they_name_another_transport():
    model(COUNTER)
    refused = halo_process("run", "counter.yaml", env=srun(0, 4))
    assert refused.status == 2
    assert "the launcher started 4 processes, and MPICH sees a job of 1" in refused.stderr
    assert not Path("counter.zarr").exists()
    options = ("--transport", "serial", "--backend", "xla")
    assert halo_process("run", "counter.yaml", *options, env=srun(0, 4)).status == 0


def into(stderr, *arguments):
    Path("clock.yaml").write_text(CLOCK)
    return subprocess.run([*HALO, *arguments], stderr=stderr, timeout=240, check=False).returncode


def test_a_run_goes_on_when_nobody_reads_its_log():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        assert into(pipe, "run", "clock.yaml", "--set", "time.steps=20") == 0
    assert_clock_shows(20)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_under_the_log_changes_no_outcome():
    with io.TextIOWrapper(io.FileIO("/dev/full", "w"), write_through=True) as full:
        assert into(full, "run", "absent.yaml") == 2
        with contextlib.redirect_stderr(full):
            halo.Simulation(model(CLOCK, time__steps=20), transport="serial").run().close()
    assert_clock_shows(20)


@pytest.mark.parametrize("is_terminal", ["0", "1"])
def test_control_characters_in_a_name_do_not_reach_the_terminal(is_terminal, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", is_terminal)
    counter = model(COUNTER)
    object.__setattr__(counter, "name", "é\x1b]0;title\x07\x9b2J")
    with Progress(counter, visible=True) as progress:
        progress.begin(0, "xla", resumed=False)
        progress.advance(10, 1.0)
        progress.finish("xla", 1, Path("a\x1b]b.zarr"))
    said = capsys.readouterr().err
    assert r"é\x1b]0;title\x07\x9b2J: starting" in said
    assert not any(each in said for each in ("\x1b]", "\x07", "\x9b"))
