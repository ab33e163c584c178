"""A thousand drawn exchanges. HALO_DRAWN_EXCHANGES sets another number, in batches of 250.

Four properties share a case's compiled exchange, and are tried on every case. The other four each
compile a program of their own, and are tried on one case in twenty. Every other batch has folds,
stretched axes and geometries.
"""

import functools
import os
import zlib

import jax
import pytest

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
BATCH = 250
BATCHES = -(-int(os.environ.get("HALO_DRAWN_EXCHANGES", 1000)) // BATCH)


def is_chosen(case):
    return zlib.crc32(repr(case).encode()) % 20 == 0


def sometimes(check):
    return functools.wraps(check)(lambda case: check(case) if is_chosen(case) else None)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(BATCHES))
def test_the_properties_hold_in_a_batch_of_drawn_cases(seed):
    passed = []

    def note(case):
        passed.append(case)
        if len(passed) % 50 == 0:
            jax.clear_caches()  # or the compiled exchanges fill the memory

    properties = [*EVERY_CASE, *map(sometimes, SOME_CASES)]
    count = testing.check(
        examples=BATCH, seed=seed, properties=properties, curved=bool(seed % 2), on_case=note
    )
    assert count == BATCH
    assert any(map(is_chosen, passed))
