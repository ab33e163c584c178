"""Times the jet on two blocks against one, on uneven blocks, on a tenfold grid and backwards."""

import argparse
import contextlib

from compare import halo_contender
from turns import Contender, spread, take_turns
from workloads import WORKLOADS

GRADIENT_STEPS = 400


def row(what: str, ratios: object, digits: int = 2) -> None:
    print(f"| {what} | {spread(ratios, digits)} |", flush=True)


def splits(turns: int, start) -> None:
    large, uneven = WORKLOADS["large"], WORKLOADS["uneven"]
    one = start("large", "native")
    arguments = ["large", "native", "serial", 1]
    with contextlib.closing(Contender("with_halo.py", arguments, cores=2, ranks=2)) as pair:
        calls = {"one": (one, "advance", large.steps), "pair": (pair, "advance", large.steps)}
        times = take_turns(calls, turns)
    row("two independent runs' speed against one's", 2 * times["one"] / times["pair"])
    for transport in ("shard_map", "mpi4jax"):
        two, odd = (start(name, "native", transport) for name in ("large", "uneven"))
        calls = {
            "one": (one, "advance", large.steps),
            "two": (two, "advance", large.steps),
            "uneven": (odd, "advance", large.steps),
            "exchange": (two, "exchange", 8 * large.steps),
        }
        times = take_turns(calls, turns)
        row(f"two blocks' speed against one's, {transport}", times["one"] / times["two"])
        share = 100 * times["exchange"] / times["two"]
        row(f"the exchange, in % of a step, {transport}", share, 1)
        cost = times["uneven"] / times["two"] * large.cells / uneven.cells
        row(f"time a cell, 901 + 900 rows against 900 + 900, {transport}", cost)


def sizes(turns: int, start) -> None:
    names = ("large", "tenfold")
    times = take_turns({n: (start(n, "native"), "advance", WORKLOADS[n].steps) for n in names}, 2)
    row("time for ten times the cells", times["tenfold"] / times["large"], 1)


def gradients(turns: int, start) -> None:
    calls = {b: (start("small", b), "gradient", GRADIENT_STEPS) for b in ("native", "xla")}
    times = take_turns(calls | {"forward": (start("small", "xla"), "advance", 2000)}, turns)
    for backend in calls:
        row(f"a gradient on {backend}, in xla forward runs", times[backend] / times["forward"], 1)


def main() -> None:
    parts = {"splits": splits, "sizes": sizes, "gradients": gradients}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--turns", type=int, default=13)
    arguments = parser.parse_args()
    print("| the jet | ratio (range) |\n| --- | --- |")
    for name in arguments.parts:
        with contextlib.ExitStack() as stack:

            def start(*what: str) -> Contender:
                return stack.enter_context(contextlib.closing(halo_contender(*what)))

            parts[name](arguments.turns, start)


if __name__ == "__main__":
    main()
