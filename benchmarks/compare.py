"""Times halo against Devito and hand-written JAX, on one core and on two.

The contenders take turns, must compute the same values, and are compared within each turn.
A CPU with AVX-512 is measured with it and without.
"""

import argparse
import contextlib
import functools
import itertools
import json
import os
import platform
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from turns import Contender, heading, row, spread, take_turns
from workloads import COMPARED, Workload, coordinates

FEWER_STEPS = {"xla": 4, "hand-written": 8}
"""How many times fewer steps a slow contender takes in a turn."""
ON_TWO_CORES = {"threads": "serial", "shard_map": "shard_map", "mpi4jax": "mpi4jax"}
"""The transport of each contender. One block shares its rows among the process's cores."""
DEVITO_ON_TWO_CORES = {
    "Devito, OpenMP": (
        0,
        {"DEVITO_LANGUAGE": "openmp", "OMP_NUM_THREADS": "2", "OMP_PROC_BIND": "true"},
    ),
    "Devito, MPI": (2, {"DEVITO_MPI": "diag2"}),
}


class Vectors(NamedTuple):
    """What holds both contenders to one set of vector instructions."""

    halo_environment: dict[str, str]
    devito_flags: list[str]


VECTORS = {
    "this CPU's vectors": Vectors({}, ["-O3"]),
    "with AVX-512": Vectors({}, ["-mprefer-vector-width=512", "-mprefer-vector-width=256"]),
    "without AVX-512": Vectors(
        {
            "CC": f"{os.environ.get('CC', 'cc')} -mno-avx512f",
            "XLA_FLAGS": f"{os.environ.get('XLA_FLAGS', '')} --xla_cpu_max_isa=AVX2".strip(),
        },
        ["-mno-avx512f"],
    ),
}


def about_cpu(key: str) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(": ")[2] for line in lines if line.startswith(key)), "")


def halo_contender(
    workload: str, backend: str, transport: str = "serial", cores: int = 1, **options: Any
) -> Contender:
    blocks, ranks = (1 if transport == "serial" else 2), 2 * (transport == "mpi4jax")
    arguments = [workload, backend, transport, blocks]
    return Contender("with_halo.py", arguments, cores=max(cores, blocks), ranks=ranks, **options)


def settings_for_devito(workload: Workload) -> str:
    model = workload.load()
    settings = {"spacing": [axis.spacing for axis in model.grid.axes], **model.parameters}
    settings |= {"dt": model.time.dt, "epsilon": model.time.epsilon}
    settings["points"] = {name: each.tolist() for name, each in coordinates(model).items()}
    return json.dumps(settings)


def start_contenders(
    name: str, cores: int, vectors: Vectors, python: str, start: str
) -> dict[str, Contender]:
    """The first is halo, which saves the arrays that Devito starts from."""
    halo = functools.partial(halo_contender, name, environment=vectors.halo_environment)
    if cores == 1:
        by_hand = ["hand-written"] if COMPARED[name].equations == "jet" else []
        contenders = {backend: halo(backend) for backend in ("native", "xla", *by_hand)}
    else:
        contenders = {title: halo("native", each, cores) for title, each in ON_TWO_CORES.items()}
    next(iter(contenders.values())).call("save", start)
    arguments = [name, start, settings_for_devito(COMPARED[name]), *vectors.devito_flags]
    devito = functools.partial(Contender, "with_devito.py", arguments, cores=cores, python=python)
    ways = {"Devito": (0, {})} if cores == 1 else DEVITO_ON_TWO_CORES
    for title, (ranks, environment) in ways.items():
        contenders[title] = devito(ranks=ranks, environment=environment)
    return contenders


def check_agreement(workload: Workload, contenders: dict[str, Contender], folder: str) -> None:
    """Devito has no boundaries, so it is compared only where they cannot yet have been felt."""
    start, reference = dict(np.load(f"{folder}/start.npz")), {}
    for name, contender in contenders.items():
        contender.call("advance", workload.checked_steps)
        contender.call("save", f"{folder}/end.npz")
        arrays = dict(np.load(f"{folder}/end.npz"))
        reference = reference or arrays
        margin = workload.margin if name.startswith("Devito") else 0
        inside = tuple(slice(margin, n - margin) for n in workload.shape)
        for key, values in arrays.items():
            expected = reference[key]
            if key in start:
                change = abs(expected - start[key])[inside].max()
                allowed = workload.tolerance * change + 8 * np.spacing(abs(expected).max())
                error = abs(values[inside] - expected[inside]).max()
            else:  # a series
                allowed, error = 1e-3 * abs(expected).max(), abs(values - expected).max()
            if not error < allowed:
                raise SystemExit(f"{name} differs in {key} by {error}, where {allowed} is allowed")


@functools.cache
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


def measure(name: str, cores: int, vectors: str, options: argparse.Namespace) -> dict[str, Any]:
    """Each contender's speed against Devito's by turn, and its median time for a cell."""
    workload = COMPARED[name]
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        start = f"{folder}/start.npz"
        contenders = start_contenders(name, cores, VECTORS[vectors], options.devito, start)
        for contender in contenders.values():
            stack.enter_context(contender)
        check_agreement(workload, contenders, folder)
        calls = {
            title: (each, "advance", workload.steps // FEWER_STEPS.get(title, 1))
            for title, each in contenders.items()
        }
        times = take_turns(calls, options.turns)
        ways = [title for title in contenders if title.startswith("Devito")]
        peer = min(ways, key=lambda title: np.median(times[title]))
        choice = f"{peer}, {contenders[peer].call('describe')}"
    times = {title: each for title, each in times.items() if title not in ways} | {
        "Devito": times[peer]
    }
    least = workload.bytes_per_cell / memory_bandwidth(cores)
    per_cell = {title: np.median(each) / workload.cells for title, each in times.items()}
    return {
        "workload": workload.title,
        "cores": cores,
        "vectors": vectors,
        "ratios": {title: (times["Devito"] / each).tolist() for title, each in times.items()},
        "nanoseconds": {title: 1e9 * each for title, each in per_cell.items()},
        "of bandwidth": {title: least / each for title, each in per_cell.items()},
        "devito": choice,
    }


def against_devito(cores: int, vectors: str, options: argparse.Namespace) -> list[dict[str, Any]]:
    """Measures the workloads, and prints a table of them."""
    ours, results = ["native", "xla"] if cores == 1 else list(ON_TWO_CORES), []
    heading(
        f"{cores} core(s), {vectors}",
        *(f"{title} against Devito" for title in ours),
        f"ns for a cell: {', '.join(ours)}, Devito",
        f"{ours[0]}, of bandwidth ({memory_bandwidth(cores) / 1e9:.0f} GB/s)",
    )
    for name in options.workloads:
        results.append(result := measure(name, cores, vectors, options))
        row(
            result["workload"],
            *(spread(result["ratios"][title]) for title in ours),
            ", ".join(f"{result['nanoseconds'][title]:.2f}" for title in (*ours, "Devito")),
            f"{result['of bandwidth'][ours[0]]:.0%}",
        )
    medians = [[np.median(each["ratios"][title]) for each in results] for title in ours]
    row("the geometric mean", *(f"{statistics.geometric_mean(m):.2f}" for m in medians), "", "")
    return results


def against_hand_written(results: list[dict[str, Any]]) -> None:
    if by_hand := [each for each in results if "hand-written" in each["ratios"]]:
        heading("against hand-written JAX, one core", "native", "xla")
    for each in by_hand:
        ratios = each["ratios"]
        ours = (np.divide(ratios[title], ratios["hand-written"]) for title in ("native", "xla"))
        row(each["workload"], *(spread(ratio, 1) for ratio in ours))


def main() -> None:
    has_avx512 = "avx512f" in about_cpu("flags").split()
    both, own = ["with AVX-512", "without AVX-512"], ["this CPU's vectors"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(COMPARED), help=", ".join(COMPARED))
    parser.add_argument("--devito", required=True, help="a Python that has Devito")
    parser.add_argument("--cores", type=int, nargs="+", choices=[1, 2], default=[1, 2])
    parser.add_argument(
        "--vectors", nargs="+", choices=VECTORS, default=both if has_avx512 else own
    )
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--json", type=Path, help="where to keep the ratios, for chart.py")
    options, results = parser.parse_args(), []
    cpu = about_cpu("model name") or platform.machine()
    print(f"{cpu}, {'with' if has_avx512 else 'without'} AVX-512")
    counts = [cores for cores in options.cores if cores <= len(os.sched_getaffinity(0))]
    for vectors, cores in itertools.product(options.vectors, counts):
        results += (latest := against_devito(cores, vectors, options))
        against_hand_written(latest)
    heading("workload", "cores", "vectors", "the fastest way")
    for each in results:
        row(each["workload"], each["cores"], each["vectors"], each["devito"])
    if options.json:
        options.json.write_text(json.dumps(results))


if __name__ == "__main__":
    main()
