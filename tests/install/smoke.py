"""Uses each dependency once, through halo, and checks the answers. lowest.sh runs it."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
import scipy.sparse
import xarray as xr

import halo

# Every step moves each value one cell along a ring, so the answer is known exactly.
RING = """\
grid: {x: {cells: 8, extent: [0, 8], periodic: true}}
inputs: {speed: {file: speed.nc}}
fields: {c: {initial: x}}
tendencies: {c: "speed * (shift(c, x, -1) - c)"}
time: {scheme: euler, dt: 1, steps: 3, units: days since 2000-01-01}
output: {every: 1, series: {total: sum(c)}}
"""
START = np.arange(8) + 0.5


def command(line, status=0):
    print(f"halo {line}", flush=True)
    result = subprocess.run(
        [sys.executable, "-m", "halo", *line.split()],
        env=os.environ | {"MPIEXEC_TIMEOUT": "300"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=330,
        check=False,
    )
    said = result.stdout + result.stderr
    assert result.returncode == status, said
    assert "Traceback" not in said, said
    return said


def check_ring(path, steps):
    with halo.open_output(path) as output:
        np.testing.assert_array_equal(output.c[-1], np.roll(START, steps))
        np.testing.assert_array_equal(output.total, np.full(steps + 1, 32))


def try_the_command():
    assert "plot" in command("--help")
    assert "--resume" in command("run --help")
    assert "Usage" in command("run", status=2)
    assert "free_slip" in str(json.loads(command("schema")))
    assert "Did you mean 'steps'?" in command("plan ring.yaml --set time.stepz=1", status=2)
    command("new shallow_water")
    command("plan shallow_water.yaml --blocks 4")
    command("check ring.yaml --examples 2")
    for path, transport in [("a.zarr", "shard_map"), ("b.nc", "mpi4jax")]:
        command(f"run ring.yaml --output {path} --transport {transport} --blocks 2")
        check_ring(path, 3)
        command(f"run ring.yaml --output {path} --resume --set time.steps=5")
        check_ring(path, 5)
    for picture in ("ring.png", "ring.gif"):
        command(f"plot a.zarr --output {picture}")
        assert Path(picture).stat().st_size > 1000


def try_the_library():
    model = halo.load("ring.yaml")
    halo.save(model, "copy.yaml")
    assert halo.load("copy.yaml") == model

    simulation = halo.Simulation(model, transport="serial")

    def energy(c):
        state = simulation.advance(simulation.initial_state(fields={"c": c}), 3)
        return simulation.evaluate("sum(c**2)", state)

    np.testing.assert_array_equal(jax.grad(energy)(START), 2 * START)

    last = halo.open_output("a.zarr").c[-1]
    differences = halo.xgcm_grid("a.zarr").diff(last, "X")
    np.testing.assert_array_equal(differences, last.values - np.roll(last.values, 1))

    matrix = scipy.sparse.csr_array(np.triu(np.ones((8, 8), np.float32)))
    operator = halo.SparseOperator(matrix, transport="serial")
    product = operator.gather(operator @ operator.scatter(START))
    np.testing.assert_array_equal(product, matrix @ START)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["HALO_CACHE_DIR"] = str(Path(folder, "cache"))
        Path("ring.yaml").write_text(RING)
        days = ("time", [0, 10], {"units": "days since 2000-01-01"})
        xr.Dataset({"speed": ("time", [1.0, 1.0])}, {"time": days}).to_netcdf("speed.nc")
        try_the_command()
        try_the_library()
    print("The smoke test passed.")
