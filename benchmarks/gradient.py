"""Times gradients in `native` forward runs, and against Deepwave.

A shot's gradient is that of its traces' misfit, by the velocity. Its forward run is a jitted
function from the velocity to the traces. The jet's gradient is by its first height and viscosity.
"""

import argparse
import contextlib
import itertools
import tempfile
from pathlib import Path

import numpy as np
from compare import halo_contender
from turns import Contender, heading, row, spread, take_turns
from workloads import WORKLOADS

JET_STEPS = 400
MOST_DIFFERENCE = 0.01  # the two layers differ, and so do their faint echoes


def differences(folder: Path, halo: Contender, deepwave: Contender) -> dict[str, float]:
    """For the traces and the gradient, the norm of the difference over that of Deepwave's."""
    halo.call("save", str(folder / "halo.npz"))
    deepwave.call("save", str(folder / "deepwave.npz"))
    ours, theirs = (dict(np.load(folder / f"{name}.npz")) for name in ("halo", "deepwave"))
    # Deepwave's layer repeats the outermost velocities, so those take the layer's gradient too.
    rim = int(np.load(folder / "problem.npz")["layer"]) + 1
    ours["gradient"] = ours["gradient"][rim:-rim, rim:-rim]
    theirs["gradient"] = theirs["gradient"][1:-1, 1:-1]
    return {
        name: np.linalg.norm(np.float64(ours[name] - each)) / np.linalg.norm(np.float64(each))
        for name, each in theirs.items()
    }


def shot(name: str, cores: int, options: argparse.Namespace) -> None:
    workload, against = WORKLOADS[name], ["", "", ""]
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        contenders = {"halo": stack.enter_context(Contender("with_shot.py", [name], cores=cores))}
        if name == "pml":
            contenders["halo"].call("describe", problem := str(folder / "problem.npz"))
            contenders["Deepwave"] = stack.enter_context(
                Contender(
                    "with_deepwave.py", [problem, cores], cores=cores, python=options.deepwave
                )
            )
        calls = {
            (who, method): (contender, method, workload.steps)
            for who, contender in contenders.items()
            for method in ("forward", "gradient")
        }
        times = take_turns(calls, options.turns)
        if name == "pml":
            apart = differences(folder, *contenders.values())
            if not all(each < MOST_DIFFERENCE for each in apart.values()):
                raise SystemExit(f"halo and Deepwave differ: {apart}")
            against = [
                spread(times["Deepwave", "gradient"] / times["halo", "gradient"]),
                nanoseconds(name, times["Deepwave", "forward"], times["Deepwave", "gradient"]),
                ", ".join(f"{each:.2%}" for each in apart.values()),
            ]
    forward, gradient = times["halo", "forward"], times["halo", "gradient"]
    own = spread(gradient / forward, 1), nanoseconds(name, forward, gradient)
    row(workload.title, cores, *own, *against)


def nanoseconds(workload: str, *times: np.ndarray) -> str:
    return ", ".join(f"{1e9 * np.median(each) / WORKLOADS[workload].cells:.2f}" for each in times)


def shots(options: argparse.Namespace) -> None:
    heading(
        "the gradient of",
        "cores",
        "its time, in native forward runs",
        "ns for a cell: forward, gradient",
        "its speed against Deepwave's",
        "Deepwave's ns for a cell: forward, gradient",
        "difference in the traces, the gradient",
    )
    for name, cores in itertools.product(("sponge", "pml"), options.cores):
        shot(name, cores, options)


def jet(options: argparse.Namespace) -> None:
    with halo_contender("small", "native") as native, halo_contender("small", "xla") as xla:
        calls = {
            "forward": (native, "advance", WORKLOADS["small"].steps),
            "native": (native, "gradient", JET_STEPS),
            "xla": (xla, "gradient", JET_STEPS),
        }
        times = take_turns(calls, options.turns)
    heading("back end of the jet's gradient", "its time, in native forward runs")
    for backend in ("native", "xla"):
        row(backend, spread(times[backend] / times["forward"], 1))


def main() -> None:
    parts = {"shots": shots, "jet": jet}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--deepwave", required=True, help="a Python that has Deepwave")
    parser.add_argument("--cores", type=int, nargs="+", choices=[1, 2], default=[1, 2])
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
