"""Times halo against Devito and hand-written JAX, on one core and on two.

The contenders take turns, must compute the same values, and are compared within each turn.
"""

import argparse
import contextlib
import json
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from turns import Contender, spread, take_turns
from workloads import WORKLOADS, Workload

CHECKED_STEPS = 6
SLOW = ("xla", "hand-written")
DEVITO_ON_TWO_CORES = {
    "Devito, OpenMP": (
        0,
        {"DEVITO_LANGUAGE": "openmp", "OMP_NUM_THREADS": "2", "OMP_PROC_BIND": "true"},
    ),
    "Devito, MPI": (2, {"DEVITO_MPI": "diag2"}),
}


def halo_contender(workload: str, backend: str, transport: str = "serial") -> Contender:
    blocks = 1 if transport == "serial" else 2
    arguments, ranks = [workload, backend, transport, blocks], 2 * (transport == "mpi4jax")
    return Contender("with_halo.py", arguments, cores=blocks, ranks=ranks)


def start_contenders(name: str, cores: int, python: str, folder: str) -> dict[str, Contender]:
    model, start = WORKLOADS[name].load(), f"{folder}/start.npz"
    if cores == 1:
        backends = ["native", *SLOW[: 1 + (WORKLOADS[name].equations == "jet")]]
        contenders = {each: halo_contender(name, each) for each in backends}
    else:
        transports = ("shard_map", "mpi4jax")
        contenders = {f"native, {t}": halo_contender(name, "native", t) for t in transports}
    next(iter(contenders.values())).call("save", start)
    settings = {"spacing": [axis.spacing for axis in model.grid.axes], **model.parameters}
    settings |= {"dt": model.time.dt, "epsilon": model.time.epsilon}
    for title, (ranks, environment) in (
        {"Devito": (0, {})} if cores == 1 else DEVITO_ON_TWO_CORES
    ).items():
        contenders[title] = Contender(
            "with_devito.py",
            [name, start, json.dumps(settings)],
            cores=cores,
            ranks=ranks,
            python=python,
            environment=environment,
        )
    return contenders


def check_agreement(workload: Workload, contenders: dict[str, Contender], folder: str) -> None:
    """Devito has no boundaries, so it is compared only where they cannot yet have been felt."""
    results = {}
    for name, contender in contenders.items():
        contender.call("advance", CHECKED_STEPS)
        contender.call("save", f"{folder}/end.npz")
        results[name] = dict(np.load(f"{folder}/end.npz"))
    start, reference = np.load(f"{folder}/start.npz"), next(iter(results.values()))
    for name, fields in results.items():
        margin = 2 * CHECKED_STEPS * workload.reach if name.startswith("Devito") else 0
        inside = tuple(slice(margin, n - margin) for n in workload.shape)
        for field, values in fields.items():
            change = abs(reference[field] - start[field])[inside].max()
            round_off = 8 * np.spacing(abs(reference[field]).max())
            error = abs(values[inside] - reference[field][inside]).max()
            if not error <= 0.02 * change + round_off:
                raise SystemExit(f"{name} differs in {field} by {error}, of a change of {change}")


def memory_bandwidth(cores: int) -> float:
    """Bytes read and written in a second, by an update in place of arrays far beyond the cache."""
    arrays = [np.ones(2**27, np.float32) for _ in range(cores)]
    with ThreadPoolExecutor(cores) as pool:
        seconds = []
        for _ in range(5):
            began = time.perf_counter()
            list(pool.map(lambda a: np.negative(a, out=a), arrays))
            seconds.append(time.perf_counter() - began)
    return 2 * cores * arrays[0].nbytes / min(seconds)


def measure(name: str, cores: int, python: str, turns: int) -> dict[str, Any]:
    workload = WORKLOADS[name]
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        contenders = start_contenders(name, cores, python, folder)
        for contender in contenders.values():
            stack.callback(contender.close)
        check_agreement(workload, contenders, folder)
        calls = {
            title: (each, "advance", workload.steps // (4 if title in SLOW else 1))
            for title, each in contenders.items()
        }
        times = take_turns(calls, turns)
        chosen = {t: c.call("describe") for t, c in contenders.items() if t.startswith("Devito")}
    peer = min(chosen, key=lambda title: np.median(times[title]))
    limit = workload.cells * workload.bytes_per_cell / memory_bandwidth(cores)
    for title, seconds in times.items():
        by_hand = spread(times["hand-written"] / seconds, 1) if "hand-written" in times else ""
        print(
            f"| {workload.title} | {cores} | {title}"
            f" | {np.median(seconds) * 1e9 / workload.cells:.2f}"
            f" | {spread(times[peer] / seconds)} | {by_hand} | {limit / np.median(seconds):.0%} |",
            flush=True,
        )
    ratios = {title: (times[peer] / seconds).tolist() for title, seconds in times.items()}
    return {"workload": workload.title, "cores": cores, "ratios": ratios, "devito": chosen}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["small", "large", "heat", "acoustic"])
    parser.add_argument("--devito", required=True, help="a Python that has Devito")
    parser.add_argument("--cores", type=int, nargs="+", choices=[1, 2], default=[1, 2])
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--json", type=Path, help="where to keep the ratios, for chart.py")
    arguments = parser.parse_args()
    counts = [cores for cores in arguments.cores if cores <= len(os.sched_getaffinity(0))]
    for cores in counts:
        print(f"Memory bandwidth on {cores} core(s): {memory_bandwidth(cores) / 1e9:.0f} GB/s")
    print(
        "\n| workload | cores | contender | ns a cell | against Devito "
        "| against hand-written | of bandwidth |"
    )
    print("| --- " * 7 + "|")
    results = [
        measure(name, cores, arguments.devito, arguments.turns)
        for cores in counts
        for name in arguments.workloads
    ]
    for each in results:
        for title, choice in each["devito"].items():
            print(f"\n{each['workload']}, {title}: {choice}", end="")
    print()
    if arguments.json:
        arguments.json.write_text(json.dumps(results))


if __name__ == "__main__":
    main()
