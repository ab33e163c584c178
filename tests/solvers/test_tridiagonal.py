"""The tridiagonal method against dense solves."""

import numpy as np
import pytest
from support.direct_problems import TOLERANCES, Problem, assert_close, cases, offset
from support.ranks import on_ranks

long = pytest.mark.long
BACKENDS = ["native", pytest.param("xla", marks=long)]


def lines(shape, axis, periodic=False, masked=False, symmetric=True, damped=0.5, walls=()):
    """Random links. About the share `damped` of the lines has row sums."""
    rng, ndim = np.random.default_rng(1), len(shape)
    wet = rng.random(shape) < 0.8 if masked else np.ones(shape, bool)
    volumes = rng.uniform(0.5, 2, shape)
    is_linked = wet & np.roll(wet, -1, axis)
    if not periodic:
        np.moveaxis(is_linked, axis, 0)[-1] = False
    forth, back = rng.uniform(0.5, 2, (2, *shape)) * is_linked
    is_damped = rng.random(shape).take([0], axis) < damped
    coefficients = {
        offset(ndim, axis, -1): np.roll(forth if symmetric else back, 1, axis) / volumes,
        offset(ndim, axis, 1): forth / volumes,
        offset(ndim, axis, 0): -rng.random(shape) * is_damped * wet,
    }
    return Problem(
        shape,
        (periodic,) * ndim,
        coefficients,
        volumes,
        walls,
        wet if masked else None,
        is_self_adjoint=symmetric,
        may_float=damped < 1,
    )


def ring_or_line(lower, upper, sums, periodic=False, **options):
    coefficients = dict(
        zip([(-1,), (1,), (0,)], np.array([lower, upper, sums], float), strict=True)
    )
    return Problem((len(sums),), (periodic,), coefficients, np.ones(1), **options)


CASES = {
    "columns": (lines((7, 5, 9), 0, damped=1), (2, 1, 2)),
    "everything at once": (lines((5, 11), 1, True, True, False), (2, 3)),
    "lakes": (lines((9, 37), 0, masked=True), (2, 2)),
    "rings": (lines((37, 9), 1, periodic=True), (1, 4)),
    "drift": (lines((3, 8, 3), 1, symmetric=False), (1, 3, 2)),
    "a single line": (lines((13,), 0, damped=0), (3,)),
    "rings of two": (lines((2, 5), 0, True, False, False), (2, 1)),
    "rings of one": (lines((1, 5), 0, True), (1, 2)),
    "faces": (lines((8, 5), 0, walls=((1, 1), (0, 0))), (3, 2)),
    "one pin": (lines((5, 8), 1, walls=((1, 0), (0, 1))), (2, 2)),
}


@pytest.mark.parametrize(("problem", "counts", "dtype"), cases(CASES, quick="columns"))
@pytest.mark.optimised
def test_any_split_gives_the_dense_answer_with_the_same_bits(problem, counts, dtype):
    right = problem.right_side()
    whole = problem.solved(right, dtype=dtype)
    assert_close(whole, problem.answers(right), TOLERANCES[dtype])
    np.testing.assert_array_equal(problem.solved(right, counts, dtype=dtype), whole)


@pytest.mark.parametrize(
    ("problem", "counts", "dtype"), cases(CASES, quick="everything at once", turn=1)
)
def test_xla_gives_the_dense_answer(problem, counts, dtype):
    right = problem.right_side()
    solved = problem.solved(right, counts, "xla", dtype)
    assert_close(solved, problem.answers(right), TOLERANCES[dtype])


@long
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_batch_is_solved_member_by_member(backend):
    problem = lines((6, 5), 0)
    rights = np.stack([problem.right_side(seed) for seed in range(2)])
    results = problem.solved(rights, (2, 2), backend, transport="shard_map")
    for result, right in zip(results, rights, strict=True):
        assert_close(result, problem.answers(right), 1e-12)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_zero_on_the_diagonal_of_a_regular_matrix_does_no_harm(backend):
    problem = ring_or_line([0, 1, 1, 1], [1, 1, 1, 0], [1, 2, 2, 1], may_float=False)
    assert not problem.dense().diagonal().any()
    right = problem.right_side()
    assert_close(problem.solved(right, backend=backend), problem.answers(right), 1e-14)


ONES, RESONANCE = np.ones(9), 4 * np.sin(np.pi / 9) ** 2
UNSOLVABLE = {
    "singular but for rounding": ([0, *ONES[1:]], [*ONES[1:], 0], RESONANCE * ONES),
    "singular": ([0, 1, 1], [1, 1, 0], [1, 2, 1]),
    "a singular ring": (ONES, ONES, RESONANCE * ONES, True),
    "an infinite row sum": ([0, 1, 1], [1, 1, 0], [-1, -1, -np.inf]),
    "a link that is NaN": ([0, 1, 1], [1, np.nan, 0], [-1, -1, -1]),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[long] if n else []) for n, name in enumerate(UNSOLVABLE)]
)
@pytest.mark.parametrize(
    ("backend", "dtype"), [("native", "float32"), pytest.param("xla", "float64", marks=long)]
)
def test_a_matrix_that_is_singular_or_not_finite_gives_no_finite_value(name, backend, dtype):
    problem = ring_or_line(*UNSOLVABLE[name], may_float=False)
    solution, _, _ = problem.solved(problem.right_side(), backend=backend, dtype=dtype)
    assert not np.isfinite(solution).any()


@pytest.mark.parametrize("backend", BACKENDS)
def test_strong_mixing_in_float32_keeps_the_total(backend):
    """The diagonal, 1 + 2e9, would round to 2e9 and make the matrix singular."""
    links = np.full(49, -1e9)
    problem = ring_or_line([0, *links], [*links, 0], np.ones(50), may_float=False)
    right = problem.right_side()
    mixed = problem.solved(right, backend=backend, dtype="float32")[0]
    np.testing.assert_allclose(mixed, right.mean(), rtol=1e-6)


@long
@pytest.mark.parametrize("backend", BACKENDS)
def test_links_that_go_one_way_leave_a_free_constant_too(backend):
    problem = ring_or_line([0, 0, 1, 2, 1], [1, 2, 1, 0, 0], np.zeros(5), is_self_adjoint=False)
    right = problem.right_side()
    assert_close(problem.solved(right, backend=backend), problem.answers(right), 1e-13)


def _on_three_ranks():
    problem = lines((5, 11), 1, periodic=True, masked=True, symmetric=False)
    return problem.solved(problem.right_side(), (1, 3), transport="mpi4jax")


@long
def test_mpi_ranks_give_the_bits_of_one_block():
    problem = lines((5, 11), 1, periodic=True, masked=True, symmetric=False)
    for result in on_ranks(3, _on_three_ranks, timeout=120):
        np.testing.assert_array_equal(result, problem.solved(problem.right_side()))
