"""How long `halo run` takes to reach its first step, and how much memory the jet needs.

python benchmarks/startup.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

JET = Path(__file__).parents[1] / "examples/shallow_water.yaml"
SIZES = [(180, 360), (570, 1140), (1800, 3600)]
REPEATS = 3
ARRAYS = 6  # h, u and v, and the last tendency of each
MIB = 2**20


def peak_bytes(process):
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, process.args))} failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def run(shape, steps, cache):
    """Seconds until the first step has been taken, and the most memory held."""
    settings = {"grid.y.cells": shape[0], "grid.x.cells": shape[1], "time.dt": 1}
    settings |= {"time.steps": steps, "output.every": 1}  # so that step 1 is reported
    command = [sys.executable, "-m", "halo", "run", JET]
    command += [f"--set={key}={value}" for key, value in settings.items()]
    with tempfile.TemporaryDirectory() as folder:
        environment, began = os.environ | {"HALO_CACHE_DIR": cache}, time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True
        )
        seconds = [time.perf_counter() - began for line in process.stderr if "step 1 of" in line]
        peak = peak_bytes(process)
    return seconds[0], peak


def cold_and_warm(shape):
    """The medians of `run`, with empty caches and with full ones."""
    cold, warm = [], []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as cache:
            cold.append(run(shape, 3, cache))
            warm.append(run(shape, 3, cache))
    return [list(map(statistics.median, zip(*each, strict=True))) for each in (cold, warm)]


def main():
    own = [peak for _, peak in cold_and_warm((18, 36))]
    print(f"With next to no grid: {own[0] / MIB:.0f} MiB cold, {own[1] / MIB:.0f} MiB warm")
    print(f"{'grid':12}{'caches':8}{'first step':>12}{'peak':>12}{'over that, per state':>24}")
    for shape in SIZES:
        state = ARRAYS * 4 * shape[0] * shape[1]
        for caches, (seconds, peak), base in zip(
            ("cold", "warm"), cold_and_warm(shape), own, strict=True
        ):
            grid, ratio = f"{shape[0]}x{shape[1]}", (peak - base) / state
            print(f"{grid:12}{caches:8}{seconds:10.1f} s{peak / MIB:8.0f} MiB{ratio:24.2f}")


if __name__ == "__main__":
    main()
