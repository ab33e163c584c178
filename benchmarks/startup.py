"""How long `halo run` takes to reach its first step, and how much memory the jet needs."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from turns import heading, row
from workloads import EXAMPLES

SIZES = [(180, 360), (1800, 3600)]
FIELDS = [3, 30, 100]
REPEATS = 3
ARRAYS = 6  # h, u and v, and the last tendency of each
MIB = 2**20


def peak_bytes(process):
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, process.args))} failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def run(model, settings, cache):
    """Seconds until the first step has been taken, and the most memory held."""
    settings = settings | {"time.steps": 3, "output.every": 1}  # so that step 1 is reported
    command = [sys.executable, "-m", "halo", "run", model]
    command += [f"--set={key}={value}" for key, value in settings.items()]
    with tempfile.TemporaryDirectory() as folder:
        environment, began = os.environ | {"HALO_CACHE_DIR": cache}, time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True
        )
        seconds = [time.perf_counter() - began for line in process.stderr if "step 1 of" in line]
        peak = peak_bytes(process)
    return seconds[0], peak


def cold_and_warm(shape, repeats):
    """The medians of the jet's seconds and of its memory, each with empty caches and with full."""
    settings = {"grid.y.cells": shape[0], "grid.x.cells": shape[1], "time.dt": 1}
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            runs.append([run(EXAMPLES / "shallow_water.yaml", settings, cache) for _ in range(2)])
    return np.median(runs, axis=0).T


def jet():
    heading("the jet", "with empty caches", "with filled caches")
    for rows, columns in SIZES:
        seconds, peaks = cold_and_warm((rows, columns), REPEATS)
        row(f"time to the first step, {rows}x{columns}", *(f"{each:.1f} s" for each in seconds))
    _, own = cold_and_warm((18, 36), 1)
    title = f"peak memory, {rows}x{columns}, writing a record at every step"
    row(title, *(f"{each / MIB:.0f} MiB" for each in peaks))
    row("peak memory of the same command on a tiny grid", *(f"{o / MIB:.0f} MiB" for o in own))
    multiples = (peaks - own) / (ARRAYS * 4 * rows * columns)
    title = "the difference, as a multiple of the fields and the scheme's history"
    row(title, *(f"{each:.2f}" for each in multiples))


def tracers(count):
    """A model whose every tracer drifts and diffuses between walls, and feeds on the one before."""
    line, walls = {"cells": 64, "extent": [0, 64]}, {axis: {"neumann": 0} for axis in "yx"}
    fields, tendencies = {}, {}
    for n in range(count):
        c, food, eater = (f"c{(n + offset) % count}" for offset in (0, -1, 1))
        fields[c] = {"initial": f"1 + sin(x / {n + 3}) * cos(y / 5) / 2", "boundary": walls}
        drift = f"diff(speed * avg({c}, x), x)"
        tendencies[c] = f"kappa * laplacian({c}) - {drift} + rate * {c} * ({food} - {eater})"
    return {
        "grid": {"y": line, "x": line},
        "parameters": {"kappa": 0.1, "speed": 0.2, "rate": 0.3},
        "fields": fields,
        "tendencies": tendencies,
        "time": {"dt": 0.1, "steps": 3},
    }


def fields():
    heading("coupled tracers", "time to the first step, with empty caches")
    for count in FIELDS:
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "tracers.yaml")
            model.write_text(json.dumps(tracers(count)))
            seconds, _ = run(model, {}, f"{folder}/cache")
        row(count, f"{seconds:.1f} s")


def main():
    parts = {"jet": jet, "fields": fields}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
