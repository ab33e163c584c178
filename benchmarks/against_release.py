"""Times this tree against a git commit, in turns, and says whether their fields have the same bits.

Both run the commit's model files, in this environment. A ratio above 1 means that this tree is
slower.
"""

import argparse
import contextlib
import runpy
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from turns import spread, take_turns
from workloads import WORKLOADS

ROOT = Path(__file__).resolve().parents[1]
COMPARED_STEPS = 21  # enough for more than one round of the deepest halo


class Row(NamedTuple):
    workload: str
    backend: str = "native"
    transport: str = "serial"
    method: str = "advance"
    steps: int | None = None
    """In one turn, if not the workload's own number."""


ROWS = {
    **{name: Row(name) for name in ("small", "large", "heat", "acoustic")},
    **{
        f"{name}-{transport}": Row(name, transport=transport)
        for transport in ("shard_map", "mpi4jax")
        for name in ("small", "large")
    },
    "small-xla": Row("small", backend="xla", steps=1000),
    "small-gradient": Row("small", method="gradient", steps=400),
}


def lay_out_trees(commit: str, folder: Path) -> dict[str, Path]:
    """Export the commit, and copy this tree beside it, so that edits cannot disturb a run."""
    old, new, archive = folder / "old", folder / "new", folder / "old.tar"
    subprocess.run(["git", "-C", ROOT, "archive", "--output", archive, commit], check=True)
    old.mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", old], check=True)
    for part in ("src", "transports", "benchmarks"):
        shutil.copytree(ROOT / part, new / part)
    for models in ("examples", "benchmarks/models"):
        shutil.copytree(old / models, new / models, dirs_exist_ok=True)
    return {"old": old, "new": new}


def start(tree: Path, row: Row):
    """A contender that runs the tree's own with_halo.py on the tree's own source."""
    contender = runpy.run_path(str(tree / "benchmarks" / "turns.py"))["Contender"]
    blocks = 1 if row.transport == "serial" else 2
    return contender(
        "with_halo.py",
        [row.workload, row.backend, row.transport, blocks],
        cores=blocks,
        ranks=blocks if row.transport == "mpi4jax" else 0,
        environment={"PYTHONPATH": f"{tree / 'src'}:{tree / 'transports'}"},
    )


def compare_fields(old_path: Path, new_path: Path) -> str:
    with np.load(old_path) as old, np.load(new_path) as new:
        differing = [name for name in old if old[name].tobytes() != new[name].tobytes()]
        gaps = [f"{name} by {abs(new[name] - old[name]).max():.1e}" for name in differing]
    return f"differ: {', '.join(gaps)}" if gaps else "same bits"


def measure(name: str, trees: dict[str, Path], turns: int) -> None:
    row = ROWS[name]
    workload = WORKLOADS[row.workload]
    with contextlib.ExitStack() as stack:
        calls = {}
        for age, tree in trees.items():
            contender = stack.enter_context(contextlib.closing(start(tree, row)))
            contender.call("advance", COMPARED_STEPS)
            contender.call("save", str(tree / "fields.npz"))
            calls[age] = (contender, row.method, row.steps or workload.steps)
        times = take_turns(calls, turns)
    fields = compare_fields(trees["old"] / "fields.npz", trees["new"] / "fields.npz")
    old, new = (np.median(times[age]) * 1e9 / workload.cells for age in ("old", "new"))
    ratio = spread(times["new"] / times["old"], 3)
    print(f"| {name} | {old:.2f} | {new:.2f} | {ratio} | {fields} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="a hash, tag or branch")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--turns", type=int, default=31)
    arguments = parser.parse_args()
    if arguments.turns < 1:
        parser.error("--turns must be 1 or more")
    with tempfile.TemporaryDirectory() as folder:
        try:
            trees = lay_out_trees(arguments.commit, Path(folder))
        except subprocess.CalledProcessError:
            parser.error(f"cannot export {arguments.commit}")
        print(
            f"| row | ns a cell, {arguments.commit} | ns a cell, this tree "
            f"| ratio of times (range) | fields after {COMPARED_STEPS} steps |"
        )
        print("| --- " * 5 + "|", flush=True)
        for name in arguments.rows:
            measure(name, trees, arguments.turns)


if __name__ == "__main__":
    main()
