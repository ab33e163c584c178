"""Measures a run whose forcing is 1,000 times its state: streamed, held in memory, and absent."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import netCDF4
import numpy as np
from turns import heading, row, spread

RECORDS = 1000
WAYS = ("streamed", "held in memory")


def write_forcing(file, cells):
    with netCDF4.Dataset(file, "w") as dataset:
        for name, size in (("time", RECORDS), ("y", cells), ("x", cells)):
            dataset.createDimension(name, size)
        dataset.createVariable("time", "f8", ["time"])[:] = np.arange(RECORDS)
        heating = dataset.createVariable("heating", "f4", ["time", "y", "x"])
        for record in range(RECORDS):
            heating[record] = np.random.default_rng(record).random((cells, cells), np.float32)


def run(way, folder, cells, steps_per_record):
    """Prints the seconds for setting up and for running, the peak memory, and the last mean."""
    import halo
    from halo.driver import inputs

    if way == "held in memory":
        inputs.MOST_HELD_BYTES = 2**40
    line, forcing = {"cells": cells, "extent": [0, cells], "periodic": True}, {}
    if way != "no forcing":
        forcing = {"heating": {"file": f"{folder}/heating.nc"}}
    halo.Simulation  # noqa: B018 (imports JAX)
    began = time.perf_counter()
    model = halo.Model(
        grid={"y": line, "x": line},
        fields={"T": {}},
        inputs=forcing,
        tendencies={"T": f"0.1 * laplacian(T) + {'heating' if forcing else 0.5}"},
        time={"dt": 1 / steps_per_record, "end": RECORDS - 1, "scheme": "euler"},
    )
    simulation = halo.Simulation(model, transport="serial")
    ready = time.perf_counter()
    output = simulation.run(f"{folder}/out.zarr", overwrite=True, progress=False)
    seconds = time.perf_counter() - began, time.perf_counter() - ready
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(json.dumps([*seconds, peak, float(output.T[-1].mean())]))


def measured(way, folder, cells, steps_per_record):
    """What `run` prints, in a process of its own."""
    command = [sys.executable, __file__, "--one", way, folder, str(cells), str(steps_per_record)]
    return json.loads(subprocess.check_output(command))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=360)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--steps-per-record", type=int, nargs="+", default=[1, 20])
    arguments = parser.parse_args()
    heading(
        "steps for each record",
        "peak MB: unforced, streamed, held",
        "streamed against held: the whole time",
        "and `run` alone",
    )
    with tempfile.TemporaryDirectory() as folder:
        write_forcing(Path(folder, "heating.nc"), arguments.cells)
        for steps in arguments.steps_per_record:
            case = folder, arguments.cells, steps
            _, _, unforced, _ = measured("no forcing", *case)
            turns = [[measured(way, *case) for way in WAYS] for _ in range(arguments.turns)]
            whole, running, peaks, means = np.transpose(turns)
            assert (means[0] == means[1]).all()
            row(
                steps,
                ", ".join(f"{np.median(each):.0f}" for each in (unforced, *peaks)),
                spread(whole[0] / whole[1]),
                spread(running[0] / running[1]),
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        run(*sys.argv[2:4], *map(int, sys.argv[4:]))
    else:
        main()
