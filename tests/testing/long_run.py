"""The long run of drawn cases: `python tests/testing/long_run.py [CASES [SEED]]`.

Four properties share a case's compiled exchange, and are tried on every case. The other four each
compile a program of their own, and are tried on one case in twenty.
"""

import collections
import functools
import sys
import time
import zlib

import jax

from halo import testing

EVERY_CASE = [
    testing.equals_oracle,
    testing.leaves_owned_untouched,
    testing.is_idempotent,
    testing.ignores_old_ghosts,
]
SOME_CASES = [
    testing.is_independent_of_split,
    testing.is_exact_for_linear_fields,
    testing.passes_dot_product_test,
    testing.reduces_like_numpy,
]
counts = collections.Counter()


def is_chosen(case):
    return zlib.crc32(repr(case).encode()) % 20 == 0


def sometimes(check):
    return functools.wraps(check)(lambda case: check(case) if is_chosen(case) else None)


def count(case):
    counts.update({"cases": 1, "with all properties": int(is_chosen(case))})
    counts.update({f"with {len(case.grid)} axes": 1, "split": int(bool(case.blocks))})
    if counts["cases"] % 50 == 0:
        print(f"{time.process_time():.0f} CPU seconds: {dict(counts)}", flush=True)
        jax.clear_caches()


def main(cases=5000, seed=0):
    jax.config.update("jax_enable_x64", True)
    properties = [*EVERY_CASE, *map(sometimes, SOME_CASES)]
    passed = testing.check(examples=cases, seed=seed, properties=properties, on_case=count)
    print(f"{passed} passed, 0 failed")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
