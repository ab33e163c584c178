"""Times halo's sparse product beside JAX's automatic sharding, SciPy, and a CSR loop in C."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse
from turns import Contender, spread, take_turns

RIVALS = ("automatic", "scipy", "c")
TITLES = {"automatic": "automatic sharding", "scipy": "SciPy", "c": "C with OpenMP"}
STYLES = {"calls": "operator @ x", "closure": "jit, closed over", "loop": "fori_loop"}
SECONDS_A_TURN = 0.05


def five_point(random, side=1000):
    line = scipy.sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    matrix = scipy.sparse.kronsum(line, line, "csr")
    matrix.data = random.uniform(0.1, 1, matrix.nnz)
    return matrix


def scattered(random, size=8192):
    return scipy.sparse.random_array((size, size), density=0.03, format="csr", rng=random)


MATRICES = {"five-point": five_point, "random": scattered}


def save_problem(name, dtype, file):
    """Each row adds up to one, so that repeated products neither overflow nor vanish."""
    random = np.random.default_rng(0)
    matrix = MATRICES[name](random)
    matrix.data /= np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    matrix, x = matrix.astype(dtype), random.uniform(0.5, 1.5, matrix.shape[1]).astype(dtype)
    indices = {key: getattr(matrix, key).astype(np.int32) for key in ("indices", "indptr")}
    np.savez(file, data=matrix.data, x=x, expected=matrix @ (matrix @ x), **indices)


def measure(file, cores, turns, transport, backend):
    """Seconds a product, by contender and style, and by turn."""

    def start(name, *options, ranks=0):
        arguments = [name, file, cores, *options]
        return Contender("sparse_contenders.py", arguments, cores=cores, ranks=ranks)

    contenders = {}
    try:
        ranks = cores if transport == "mpi4jax" else 0
        contenders["halo"] = start("halo", transport, backend, ranks=ranks)
        contenders |= {name: start(name) for name in RIVALS}
        calls = {}
        for name, contender in contenders.items():
            for style in contender.call("styles"):
                contender.call("check", style)
                count = SECONDS_A_TURN / (contender.seconds(style, 4) / 4)
                # The last contender has emptied the cache, and its threads may still be spinning.
                calls["warm-up", name, style] = (contender, style, max(1, round(count / 2)))
                calls[name, style] = (contender, style, max(2, round(count)))
        return {key: t for key, t in take_turns(calls, turns).items() if "warm-up" not in key}
    finally:
        for contender in contenders.values():
            contender.close()


def report(name, times):
    """Each rival runs in whichever of its styles is fastest."""
    best = {
        rival: min((t for (who, _), t in times.items() if who == rival), key=np.median)
        for rival in RIVALS
    }
    print(f"| {name} | ms |", " | ".join(f"over {TITLES[rival]}" for rival in RIVALS), "|")
    print("| --- " * (2 + len(RIVALS)) + "|")
    for style, title in STYLES.items():
        own = times["halo", style]
        ratios = " | ".join(spread(best[rival] / own) for rival in RIVALS)
        print(f"| {title} | {1e3 * np.median(own):.2f} | {ratios} |")
    rivals = " | ".join(f"{1e3 * np.median(each):.2f}" for each in best.values())
    print(f"| the rival's ms | | {rivals} |")
    print(flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matrix", choices=MATRICES, nargs="+", default=list(MATRICES))
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float32")
    parser.add_argument("--transport", choices=["shard_map", "mpi4jax"], default="shard_map")
    parser.add_argument("--backend", choices=["native", "xla"], default="native")
    parser.add_argument("--cores", type=int, default=min(2, len(os.sched_getaffinity(0))))
    parser.add_argument("--turns", type=int, default=9)
    options = parser.parse_args()
    print(
        f"Sparse products in {options.dtype} on {options.cores} cores, with {options.transport} "
        f"and the {options.backend} back end. Speed-ups: median (range) of {options.turns} turns.\n"
    )
    for name in options.matrix:
        with tempfile.TemporaryDirectory() as folder:
            save_problem(name, options.dtype, file := Path(folder, "problem.npz"))
            times = measure(file, options.cores, options.turns, options.transport, options.backend)
        report(name, times)


if __name__ == "__main__":
    main()
