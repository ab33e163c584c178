"""Times the jet on two cores against one, on uneven blocks and on a tenfold grid.

It also times one grid with its axes in each order.
"""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time

import numpy as np
from compare import halo_contender
from turns import Contender, SideBySide, heading, row, spread, take_turns
from workloads import EXAMPLES, ORDERS, WORKLOADS


def splits(turns: int, start) -> None:
    large, uneven = WORKLOADS["large"], WORKLOADS["uneven"]
    transports = ("shard_map", "mpi4jax")
    contenders = {"one": start("large", "native"), "threads": start("large", "native", cores=2)}
    contenders["pair"] = SideBySide(contenders["one"], start("large", "native", from_last=True))
    for each in transports:
        contenders[each] = start("large", "native", each)
        contenders["uneven", each] = start("uneven", "native", each)
    calls = {name: (each, "advance", large.steps) for name, each in contenders.items()}
    for each in transports:
        calls["exchange", each] = contenders[each], "exchange", 8 * large.steps
    times = take_turns(calls, turns)
    heading(large.title, "threads", *transports)
    gains = [spread(times["one"] / times[each]) for each in ("threads", *transports)]
    row("the speed of two cores against one", *gains)
    shares = [100 * times["exchange", each] / times[each] for each in transports]
    row("the exchange, in % of a step", "", *(spread(each, 1) for each in shares))
    costs = [times["uneven", t] / times[t] * large.cells / uneven.cells for t in transports]
    row("the time for a cell on 901 + 900 rows, against 900 + 900", "", *map(spread, costs))
    print(f"\nTwo independent runs side by side gain {spread(2 * times['one'] / times['pair'])}.")


def sizes(turns: int, start) -> None:
    steps = WORKLOADS["tenfold"].steps
    calls = {name: (start(name, "native"), "advance", steps) for name in ("large", "tenfold")}
    for contender, _, _ in calls.values():
        contender.call("advance", 2)
    times = take_turns(calls, min(turns, 2), warm_up=0)
    print(
        f"\nTen times the cells take {spread(times['tenfold'] / times['large'], 1)} times as long."
    )


def orders(turns: int, start) -> None:
    calls = {name: (start(name, "native"), "advance", each.steps) for name, each in ORDERS.items()}
    times = take_turns(calls, turns)
    best = min(times.values(), key=np.median)
    heading("diffusion on", "time against the best order's", "ns for a cell")
    for name, each in times.items():
        row(name, spread(each / best), f"{1e9 * np.median(each) / ORDERS[name].cells:.2f}")


def halo_run(cores: int, *options: str) -> tuple[float, float]:
    """The rate of steps that the command reports, and the seconds from its start to its end."""
    chosen, began = sorted(os.sched_getaffinity(0))[:cores], time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        report = subprocess.run(
            [sys.executable, "-m", "halo", "run", EXAMPLES / "shallow_water.yaml", *options],
            cwd=folder,
            stderr=subprocess.PIPE,
            text=True,
            check=True,
            preexec_fn=lambda: os.sched_setaffinity(0, chosen),
        ).stderr
        seconds = time.perf_counter() - began
    return float(re.search(r"at ([\d,.]+) steps/s", report)[1].replace(",", "")), seconds


def command(turns: int, _start) -> None:
    for cores in (1, 2):
        halo_run(cores, "--set=time.end=20")  # fills the caches
    runs = [[halo_run(cores) for cores in (1, 2)] for _ in range(min(turns, 3))]
    rates, seconds = np.transpose(runs)
    heading(
        "`halo run` of the 180x360 jet", "one core", "two cores", "two cores' speed against one's"
    )
    row("steps in a second", *(f"{np.median(r):,.0f}" for r in rates), spread(rates[1] / rates[0]))
    whole = [f"{np.median(each):.1f} s" for each in seconds]
    row("the whole command", *whole, spread(seconds[0] / seconds[1]))


def main() -> None:
    parts = {"splits": splits, "sizes": sizes, "orders": orders, "command": command}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    for name in arguments.parts:
        with contextlib.ExitStack() as stack:

            def start(*what: str, **how: object) -> Contender:
                return stack.enter_context(halo_contender(*what, **how))

            parts[name](arguments.turns, start)


if __name__ == "__main__":
    main()
