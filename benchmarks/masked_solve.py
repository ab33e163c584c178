"""Times a solve with a coast: against pyamg and hypre, on two cores, and with ten times the cells.

Every solve is in float64, starts from zero and must reach the same true residual. Setting up is
not counted. A peer runs with the fastest of its settings. Leave out the peers to time halo alone.
"""

import argparse
import contextlib
import math
import tempfile
from pathlib import Path

import basin
import numpy as np
from turns import Contender, heading, row, spread, take_turns

SOLVES = 4  # by halo in a turn, so that the scatter of its set-up counts little
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
ONE_RANK = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self", "OMPI_MCA_osc": "sm"}


class Problem(contextlib.ExitStack):
    """A basin in a file, and the contenders that solve it."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.title = "x".join(map(str, shape))
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        sea, lake = basin.sea_and_lake(shape)
        self.wet, self.right = sea | lake, basin.right_side((sea, lake))
        np.savez(self.folder / "problem.npz", wet=self.wet, right=self.right)

    def _start(self, script: str, arguments: list, **options) -> Contender:
        contender = Contender(script, [self.folder / "problem.npz", *arguments], **options)
        return self.enter_context(contender)

    def halo(self, transport: str = "serial") -> Contender:
        blocks, ranks = (1 if transport == "serial" else 2), 2 * (transport == "mpi4jax")
        contender = self._start("with_multigrid.py", [transport, blocks], cores=blocks, ranks=ranks)
        contender.call("solve", 1)
        return contender

    def peer(self, name: str, environment: Path) -> tuple[Contender, str]:
        """A peer that is set up in its fastest way, and the name of that."""
        arguments = [environment.absolute() / "lib/libHYPRE.so"] if name == "hypre" else []
        python, variables = str(environment / "bin/python"), ONE_THREAD | ONE_RANK
        peer = self._start(
            f"with_{name}.py", arguments, cores=1, python=python, environment=variables
        )
        seconds = {}
        for setting in peer.call("settings"):
            peer.call("set_up", setting)
            seconds[setting] = peer.seconds("solve", 1)
        fastest = min(seconds, key=seconds.get)
        peer.call("set_up", fastest)
        return peer, fastest

    def check(self, name: str, contender: Contender) -> tuple[int, float]:
        """The iterations and the true residual of a contender's last solve."""
        contender.call("save", str(self.folder / "answer.npz"))
        with np.load(self.folder / "answer.npz") as answer:
            residual = basin.residual(self.wet, self.right, answer["solution"])
            if not residual <= 1.01 * basin.TOLERANCE:
                raise SystemExit(f"{name} leaves a residual of {residual:.2e} at {self.title}")
            return int(answer["iterations"]), residual


def seconds_a_solve(halos: dict, peers: dict, turns: int) -> dict[str, np.ndarray]:
    """By turn. Each call of halo sets up once, so a short call is taken from a longer one."""
    calls = {name: (peer, "solve", 1) for name, peer in peers.items()}
    for name, each in halos.items():
        calls |= {f"{name}, with its set-up": (each, "solve", 1), name: (each, "solve", 1 + SOLVES)}
    times = take_turns(calls, turns, warm_up=0)  # each has solved already
    for name in halos:
        times[name] = ((1 + SOLVES) * times[name] - times[f"{name}, with its set-up"]) / SOLVES
    return times


def peers(options: argparse.Namespace) -> None:
    heading("cells", "on one core", "iterations", "residual", "seconds", "against halo's (range)")
    for shape in options.shapes:
        with Problem(shape) as problem:
            halo, others = {"halo": problem.halo()}, {}
            for name in ("pyamg", "hypre"):
                if environment := getattr(options, name):
                    peer, setting = problem.peer(name, environment)
                    others[f"{name}: {setting}"] = peer
            times = seconds_a_solve(halo, others, options.turns)
            for name, contender in (
                halo | {"halo, with its set-up": halo["halo"]} | others
            ).items():
                iterations, residual = problem.check(name, contender)
                seconds, ratio = np.median(times[name]), spread(times[name] / times["halo"])
                row(problem.title, name, iterations, f"{residual:.1e}", f"{seconds:.3f}", ratio)


def cores(options: argparse.Namespace) -> None:
    heading("cells", "transport", "two cores' speed against one's (range)")
    for shape in options.shapes:
        with Problem(shape) as problem:
            halos = {each: problem.halo(each) for each in ("serial", "shard_map", "mpi4jax")}
            times = seconds_a_solve(halos, {}, options.turns)
            for name, contender in halos.items():
                problem.check(name, contender)
                if name != "serial":
                    row(problem.title, name, spread(times["serial"] / times[name]))


def sizes(options: argparse.Namespace) -> None:
    """Memory is the process's peak, less that with a tiny grid."""
    heading("cells", "times as many", "iterations", "times as long", "times the memory", "B a cell")
    for shape in options.shapes:
        tenfold = tuple(round(n * 10 ** (1 / len(shape))) for n in shape)
        with Problem((16,) * len(shape)) as tiny:
            fixed = tiny.halo().call("peak_bytes")
        with Problem(shape) as small, Problem(tenfold) as large:
            halos = {"small": small.halo(), "large": large.halo()}
            memory = {name: each.call("peak_bytes") - fixed for name, each in halos.items()}
            times = seconds_a_solve(halos, {}, 1)
            before, _ = small.check("halo", halos["small"])
            after, _ = large.check("halo", halos["large"])
        row(
            f"{small.title} to {large.title}",
            f"{math.prod(tenfold) / math.prod(shape):.1f}",
            f"{before} to {after}",
            spread(times["large"] / times["small"], 1),
            f"{memory['large'] / memory['small']:.1f}",
            round(memory["large"] / math.prod(tenfold)),
        )


def shape_of(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split("x")))


def main() -> None:
    parts = {"peers": peers, "cores": cores, "sizes": sizes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--pyamg", type=Path, help="an environment that has pyamg")
    parser.add_argument("--hypre", type=Path, help="an environment that has hypre and NumPy")
    shapes = [(1024, 1024), (128, 128, 128)]
    parser.add_argument("--shapes", nargs="+", type=shape_of, default=shapes, help="as 512x512")
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
