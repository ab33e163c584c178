"""The small commands, and what `halo run` says."""

import os
import re
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from support import EXAMPLES
from support.command import halo as command
from support.command import halo_process
from support.short_runs import COUNTER, WAVES, model, read

import halo

MODELS = sorted(EXAMPLES.glob("*.yaml"))


def test_the_version_is_the_distributions():
    assert command("--version") == (0, f"halo {version('halo-stencil')}\n", "")


def test_every_command_has_help():
    overview = command("--help")
    for name in ("new", "run", "plot", "plan", "check", "doctor", "schema"):
        assert re.search(rf"\b{name} +[A-Z]", overview.stdout)
        assert f"halo {name}" in halo_help(name)
    assert all(word in halo_help("run") for word in ("--resume", "time.steps=100", "y=2,x=3"))


def halo_help(name):
    result = command(name, "-h")
    assert result.status == 0
    return result.stdout


def test_an_unknown_option_is_bad_input():
    assert command("run", "m.yaml", "--resum").status == 2


def test_new_lists_every_example_with_a_description():
    listed = dict(line.split(maxsplit=1) for line in command("new").stdout.splitlines())
    assert set(listed) >= {file.stem for file in MODELS}
    assert listed["shallow_water"].startswith("A balanced jet")


@pytest.mark.parametrize("file", MODELS, ids=lambda file: file.stem)
def test_new_copies_all_that_an_example_needs(file):
    assert command("new", file.stem).status == 0
    copy = halo.load(file.name)
    assert Path(file.name).read_bytes() == file.read_bytes()
    needed = re.findall(r"\bfile: *([\w.]+)", file.read_text(encoding="utf-8"))
    assert (copy.name, set(os.listdir())) == (file.stem, {file.name, *needed})


def test_new_replaces_nothing_and_knows_near_names():
    Path("shallow_water.yaml").write_text("mine")
    assert command("new", "shallow_water").status == 2
    assert Path("shallow_water.yaml").read_text() == "mine"
    assert "Did you mean 'shallow_water'?" in command("new", "shallow-water").stderr


def test_progress_in_a_log_is_a_few_plain_lines():
    model(COUNTER)
    result = command("run", "counter.yaml", "--set", "time.steps=40")
    first, *middle, last = result.stderr.splitlines()
    assert (result.stdout, "\r" in result.stderr, "\x1b" in result.stderr) == ("", False, False)
    assert first.startswith("counter: starting at step 0 of 40, on 10 cells (native, ")
    assert [re.search(r"\((\d+)%\), .* left", line)[1] for line in middle] == [
        str(tenth) for tenth in range(10, 100, 10)
    ]
    assert re.match(r"counter: 40 steps in .* steps/s .* counter.zarr holds 41 records", last)


def test_a_terminal_gets_a_bar(monkeypatch):
    model(COUNTER)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    said = command("run", "counter.yaml").stderr
    assert ("━" in said, "step 19 of 19" in said, "%" in said) == (True, True, False)


def test_float64_is_float64_in_a_fresh_process():
    model(COUNTER)
    settings = ["dtype=float64", "fields.c.initial=1", "tendencies.c=1e-10", "time.steps=1"]
    result = halo_process("run", "counter.yaml", *(f"--set={each}" for each in settings))
    assert result.status == 0, result.stderr
    assert read("counter.zarr").c[1, 0] == 1 + 1e-10


def test_importing_halo_loads_no_heavy_library():
    heavy = "{'jax', 'mpi4py', 'xarray', 'zarr', 'matplotlib'}"
    script = f"import halo.cli, sys; print({heavy} & set(sys.modules))"
    assert halo_process(command=(sys.executable, "-c", script)).stdout == "set()\n"


def test_the_doctor_tries_everything_and_says_what_to_mend():
    result = halo_process("doctor", env={"CC": "/no/such/compiler"})
    assert result.status == 0
    verdicts = dict(re.findall(r"^(?:back end|transport) (\w+) +(.*)", result.stdout, re.M))
    assert verdicts.pop("native") == "does not work"
    assert verdicts == dict.fromkeys(("xla", "serial", "shard_map", "mpi4jax"), "works")
    assert "Install gcc or clang" in result.stdout


def test_objects_print_briefly_in_a_notebook():
    waves = model(WAVES, fields__h__units="<m>")
    simulation = halo.Simulation(waves, transport="serial")
    assert "x: 10 cells from 0 to 10 m, periodic" in repr(waves)
    assert "du/dt = -g * diff(h, x)" in repr(waves)
    assert len(repr(waves).splitlines()) < 20
    assert "&lt;m&gt;" in waves._repr_html_()
    assert "serial" in simulation._repr_html_()
    assert len(repr(simulation.initial_state())) < 200
