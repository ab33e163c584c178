"""Real ranks, under either MPI: what they must agree on, large gathers, and the command's own."""

import contextlib
import os
import pickle
import subprocess
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import scipy.sparse
import xarray
from support.command import HALO
from support.launching import CLOCK, assert_clock_shows
from support.ranks import on_ranks
from support.short_runs import model

import halo
from halo.backends.native import call, compiler
from halo.driver import preflight
from halo.parallel import collective
from halo.parallel.transport import load_transport

DRIFT = """\
name: drift
grid: {y: {cells: 100, extent: [0, 100], periodic: true}, x: {cells: 200, extent: [0, 200]}}
fields: {c: {initial: y - 0.5}}
tendencies: {c: "shift(c, y, -1) - c"}
time: {scheme: euler, dt: 1, steps: 8}
"""
FORCED = """\
name: forced
grid: {x: {cells: 8, extent: [0, 8]}}
inputs: {wind: {file: wind.nc}}
fields: {c: {}}
tendencies: {c: wind}
time: {scheme: euler, dt: 1, steps: 2}
"""


def refusal(make, *arguments, **options):
    try:
        make(*arguments, **options)
    except halo.InputError as error:
        return str(error)
    return "accepted"


def with_one_compiler(rank):
    drift, found = model(DRIFT), {}
    check = mock.Mock(side_effect=compiler.CompilerError("no compiler") if rank else None)
    with mock.patch.object(call, "check_compiler", check):
        found["back end"] = refusal(halo.Simulation, drift, blocks={"y": 2})
        found["sparse back end"] = refusal(halo.SparseOperator, scipy.sparse.eye_array(4))
        simulation = halo.Simulation(drift, blocks={"y": 2}, backend="xla")
    state = simulation.advance(simulation.initial_state(), 8)
    return found, simulation, state


def forced_at(times, folder):
    wind = xarray.DataArray(np.ones(len(times)), {"time": times}, name="wind")
    wind.to_netcdf(folder / "wind.nc")
    with contextlib.chdir(folder):
        return refusal(halo.Simulation, model(FORCED), backend="xla")


def gather_in_pieces(simulation, state):
    """The whole field, and the most bytes that this rank gave to one call."""
    kind, sizes = load_transport("mpi4jax"), []
    allgather = kind.allgather

    def measured(transport, value):
        sizes.append(len(pickle.dumps(value)))
        return allgather(transport, value)

    with (
        mock.patch.object(collective, "_MOST_BYTES_PER_CALL", 6000),
        mock.patch.object(kind, "allgather", measured),
    ):
        operator = halo.SparseOperator(scipy.sparse.eye_array(5001), backend="xla")
        vector = operator.gather(operator.scatter(np.arange(5001.0)))
        return simulation.gather(state)["c"], vector, max(sizes)


def on_this_rank():
    rank = load_transport("mpi4jax")({"x": 2}).process
    found, simulation, state = with_one_compiler(rank)
    drift, folder = model(DRIFT), Path(f"host{rank}")
    folder.mkdir()
    with jax.enable_x64(rank == 0):
        found["x64"] = refusal(halo.Simulation, drift, backend="xla")
    with mock.patch.object(preflight, "_halo_version", return_value=f"0.{rank}"):
        found["version"] = refusal(halo.Simulation, drift, backend="xla")
    found["records"] = forced_at([0, 1, 2, 3][: 3 + rank], folder)
    found["times"] = forced_at([0, 1 + rank / 2, 2], folder)
    found["same data"] = forced_at([0, 1, 2], folder)
    matrix = scipy.sparse.eye_array(4, dtype=np.float32 if rank else np.float64)
    found["sparse dtype"] = refusal(halo.SparseOperator, matrix, backend="xla")
    for name, cgroup in (("own cgroups", rank), ("one cgroup", 7)):
        with mock.patch.object(preflight, "memory_limits", return_value={cgroup: 60_000}):
            found[name] = refusal(halo.Simulation, drift, backend="xla")
    return found, *gather_in_pieces(simulation, state)


def test_ranks_that_would_send_different_messages_are_refused_and_gathers_come_in_pieces():
    model(DRIFT)
    first, second = on_ranks(2, on_this_rank)
    assert first[0] == second[0]
    expected = {
        "back end": "the back end is native on rank 0 and xla on rank 1",
        "sparse back end": "the back end is native on rank 0 and xla on rank 1",
        "x64": "jax_enable_x64 is True on rank 0 and False on rank 1",
        "version": "halo's version is 0.0 on rank 0 and 0.1 on rank 1",
        "records": "the shape of wind is (3,) on rank 0 and (4,) on rank 1",
        "times": "the time of record 1 of wind is 1.0 on rank 0 and 1.5 on rank 1",
        "same data": "accepted",
        "sparse dtype": "dtype is float64 on rank 0 and float32 on rank 1",
        "own cgroups": "accepted",
        "one cgroup": "give the job more memory",
    }
    for case, words in expected.items():
        assert words in first[0][case], case
    for _, field, vector, largest_call in (first, second):
        np.testing.assert_array_equal(field, np.tile((np.arange(100)[:, None] - 8) % 100, 200))
        np.testing.assert_array_equal(vector, np.arange(5001))
        assert largest_call < 4000  # a block has 40,000 bytes


def test_the_commands_ranks_go_on_when_nobody_reads_their_log():
    Path("clock.yaml").write_text(CLOCK)
    options = ["--transport", "mpi4jax", "--blocks", "2", "--set", "time.steps=20"]
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        subprocess.run(
            [*HALO, "run", "clock.yaml", *options],
            env=os.environ | {"MPIEXEC_TIMEOUT": "240"},
            stdout=pipe,
            stderr=pipe,
            timeout=270,
            check=True,
        )
    assert_clock_shows(20)
