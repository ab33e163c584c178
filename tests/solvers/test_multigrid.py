"""Conjugate gradients with multigrid, against SciPy's direct solver."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve
from support.ranks import on_ranks

import halo
from halo.backends.registry import NATIVE, XLA
from halo.grid.grid import shape_at
from halo.parallel.blocks import Blocks
from halo.parallel.decomposition import decompose
from halo.parallel.storage import Storage
from halo.parallel.transport import load_transport
from halo.solvers.matrix import Matrix
from halo.solvers.multigrid import levels
from halo.solvers.multigrid.cg import MultigridCG
from halo.solvers.multigrid.cycle import Cycle
from halo.solvers.system import Coupling, System, Unknown

long = pytest.mark.long


def walled(cells):
    return halo.Axis(cells, (0, 1))


def periodic(cells):
    return halo.Axis(cells, (0, 1), periodic=True)


def folded(rows, columns):
    return {"y": halo.Axis(rows, (0, 1), fold=True), "x": periodic(columns)}


class Shape(NamedTuple):
    axes: dict
    split: dict
    faces: str = ""
    fold_sign: int = 1
    unlinked: str = ""

    @property
    def grid(self):
        return halo.Grid(**self.axes)

    @property
    def location(self):
        return tuple(name in self.faces for name in self.axes)


SHAPES = {
    "channel": Shape({"y": walled(37), "x": periodic(43)}, {"y": 2, "x": 3}),
    "fold": Shape(folded(35, 46), {"y": 2, "x": 3}),
    "vector on a fold": Shape(folded(33, 40), {"y": 2, "x": 3}, "x", -1),
    "shallow fold": Shape(folded(3, 302), {"y": 3, "x": 2}),
    "line": Shape({"x": walled(1101)}, {"x": 7}),
    "ring": Shape({"x": periodic(1030)}, {"x": 3}),
    "corners": Shape({"y": walled(32), "x": walled(45)}, {"y": 3, "x": 2}, "yx"),
    "cube": Shape(
        {"z": walled(13), "y": periodic(14), "x": periodic(17)}, {"z": 2, "y": 2, "x": 2}
    ),
    "thin blocks": Shape({"z": periodic(8), "y": walled(30), "x": periodic(2)}, {"z": 8}),
    "flat": Shape({"z": periodic(1), "y": walled(30), "x": walled(31)}, {"y": 2}),
    "layers": Shape({"z": walled(5), **folded(20, 26)}, {"z": 2, "x": 3}, unlinked="z"),
    "many columns": Shape({"z": walled(9), "x": walled(300)}, {"z": 2, "x": 2}, unlinked="x"),
    "tiny": Shape({"y": periodic(2), "x": walled(3)}, {"y": 2, "x": 3}),
}


class Drawn(NamedTuple):
    """Whole arrays."""

    coefficients: dict
    active: np.ndarray
    volumes: np.ndarray
    right: np.ndarray
    guess: np.ndarray


def draw(shape, seed):
    """SciPy's solution for a network of random conductances with land, and the network.

    The seed also sets the matrix's sign, and whether any cells are grounded.
    """
    rng, size = np.random.default_rng(seed), shape_at(shape.grid, shape.location)
    numbers, active = np.arange(np.prod(size)).reshape(size), rng.random(size) > 0.03 * seed
    volumes, sign = rng.uniform(0.5, 2, size), (-1) ** (seed // 2)
    grounding = active * (rng.random(size) < seed % 2 / 20) * rng.uniform(0, 3, size)
    coefficients = {Coupling(0, 0, (0,) * len(size)): -sign * grounding / volumes}
    matrix, is_held = sparse.diags_array(-grounding.ravel()), grounding > 0

    for axis, (name, line) in enumerate(shape.axes.items()):
        if name in shape.unlinked:
            continue
        following, signs = np.roll(numbers, -1, axis), np.ones(size)
        links, end = rng.uniform(0.5, 2, size), (slice(None),) * axis + (-1,)
        if line.fold:
            columns = (("x" in shape.faces) - 1 - np.arange(size[-1])) % size[-1]
            following[end], signs[end] = numbers[end][..., columns], shape.fold_sign
            links[end] = (links[end] + links[end][..., columns]) / 2
        elif not line.periodic:
            links[end] = 0
        links *= active & active.ravel()[following]
        back = links.copy()
        if line.fold:
            back[end] = 0
        is_held |= (signs < 0) & (links > 0)
        for step, values, others, factors in [
            (1, links, following, signs),
            (-1, np.roll(back, 1, axis), np.roll(numbers, 1, axis), 1),
        ]:
            offset = tuple(step * (each == axis) for each in range(len(size)))
            coefficients[Coupling(0, 0, offset)] = sign * values / volumes
            entries = ((values * factors).ravel(), (numbers.ravel(), others.ravel()))
            matrix += sparse.coo_array(entries, matrix.shape) - sparse.diags_array(values.ravel())

    right, guess = active * rng.normal(1, 1, (2, *size))
    solution = solve_directly(sign * matrix, volumes.ravel(), right.ravel(), is_held.ravel())
    return solution.reshape(size), Drawn(coefficients, active, volumes, right, 0.01 * guess)


def solve_directly(matrix, volumes, right, is_held):
    """The solution without a mean in each region that is not held, where one cell is pinned."""
    _, region = connected_components(matrix != 0, directed=False)
    floats = np.bincount(region, is_held) == 0

    def without_means(values):
        means = np.bincount(region, values * volumes) / np.bincount(region, volumes)
        return values - (floats * means)[region]

    pinned = np.unique(region, return_index=True)[1][floats]
    rest, solution = np.setdiff1d(np.arange(len(right)), pinned), np.zeros(len(right))
    weighed = volumes * without_means(right)
    solution[rest] = spsolve(matrix.tocsr()[rest][:, rest].tocsc(), weighed[rest])
    return without_means(solution)


def all_ones(coupling, indices):
    return np.ones(np.broadcast_shapes(*map(np.shape, indices)))


def compiled(shape, function, split=1, transport="serial", batched=False, **options):
    """`function(matrix, drawn)`, which gives a vector and a report, for whole arrays."""
    grid, location = shape.grid, shape.location
    decomposition = decompose(grid, split, [1] * len(grid))
    storage = Storage(decomposition, ((0, 0),) * len(grid), location)
    blocks = Blocks(storage, load_transport(transport)(decomposition.blocks))
    span = tuple((0, length - 1) for length in shape_at(grid, location))
    unknowns = (Unknown("p", location, span, shape.fold_sign, True),)

    def on_block(drawn):
        owned = blocks.owned(location)
        coefficients = {key: jnp.where(owned, each, 0) for key, each in drawn.coefficients.items()}
        limits = options.get("tolerance", 1e-11), options.get("max_iterations", 200)
        couplings = tuple(coefficients)
        system = System(grid, unknowns, couplings, "multigrid", *limits, True, ((0,),), all_ones)
        matrix = Matrix(system, blocks, coefficients, (drawn.active & owned,), (drawn.volumes,))
        return function(matrix, *(jnp.where(owned, each, 0) for each in drawn[-2:]))

    inner = jax.vmap(on_block) if batched else on_block
    mapped = jax.jit(blocks.transport.map(lambda drawn, _: inner(drawn)))

    def call(drawn):
        scattered = jax.tree.map(lambda each: blocks.scatter("", each, location), drawn)
        (vector,), report = mapped(scattered, None)
        return blocks.gather(vector, location), jax.tree.map(np.asarray, report)

    return call


def solver(shape, backend, *arguments, **options):
    def solve(matrix, right, guess):
        return MultigridCG(matrix, backend).solve((right,), (guess,), False)

    return compiled(shape, solve, *arguments, **options)


@functools.cache
def solver_of_channel():
    return solver(SHAPES["channel"], NATIVE)


def assert_solved(found, expected, error=1e-8):
    solution, progress = found
    assert progress.converged.all()
    np.testing.assert_allclose(solution, expected, rtol=0, atol=error * abs(expected).max())


def cases(quick):
    return [pytest.param(name, marks=[] if name in quick else long) for name in SHAPES]


@pytest.fixture
def few_cells_gathered(monkeypatch):
    """Small grids then have coarse levels that are split, as large ones do."""
    monkeypatch.setattr(levels, "_GATHERED_CELLS", 256)


@pytest.mark.usefixtures("few_cells_gathered")
@pytest.mark.parametrize("name", cases(quick=["fold"]))
def test_it_agrees_with_scipy_and_has_the_same_bits_on_a_split(name):
    shape = SHAPES[name]
    whole, split = solver(shape, NATIVE), solver(shape, NATIVE, shape.split, "shard_map")
    for seed in range(4):
        expected, drawn = draw(shape, seed)
        assert_solved(whole(drawn), expected)
        np.testing.assert_equal(split(drawn), whole(drawn))


@pytest.mark.usefixtures("few_cells_gathered")
@pytest.mark.parametrize("name", cases(quick=["channel"]))
def test_the_cycle_is_self_adjoint_and_definite_and_the_same_on_xla(name):
    def correct(backend, matrix, right, _):
        return Cycle(matrix, backend)((right,)), None

    shape = SHAPES[name]
    native = compiled(shape, functools.partial(correct, NATIVE))
    xla = compiled(shape, functools.partial(correct, XLA), shape.split)
    for seed, sign in [(1, -1), (3, 1)]:
        _, drawn = draw(shape, seed)
        a, b, volumes = drawn.right, drawn.guess, drawn.volumes
        of_a, of_b = (native(drawn._replace(right=each))[0] for each in (a, b))
        assert np.sum(volumes * b * of_a) == pytest.approx(np.sum(volumes * a * of_b), rel=1e-11)
        assert sign * np.sum(volumes * a * of_a) > 0
        np.testing.assert_allclose(xla(drawn)[0], of_a, rtol=0, atol=1e-11 * abs(of_a).max())


@pytest.mark.parametrize("cells", [1001, 10_001])
def test_all_levels_of_a_block_take_little_more_than_its_share_of_the_grid(cells):
    grid = halo.Grid(y=walled(cells), x=periodic(cells))
    unknowns = (Unknown("p", (False, False), ((0, cells - 1),) * 2),)
    couplings = tuple(Coupling(0, 0, each) for each in [(0, 1), (0, -1), (1, 0), (-1, 0)])
    system = System(grid, unknowns, couplings, "multigrid", 1e-8, 1, True, (), all_ones)
    storage = Storage(decompose(grid, {"y": 2, "x": 3}, [1, 1]), ((0, 0),) * 2, (False, False))
    finest = levels.finest_level(system, storage)
    every = [finest, *(level for level, _ in levels.coarse_levels(system, finest))]
    assert sum(np.prod(level.shape) for level in every) < 1.6 * cells**2 / 6


def assert_each_member_is_solved(backend, transport):
    shape = SHAPES["channel"]
    members = [draw(shape, seed) for seed in (0, 3)]
    expected, drawn = jax.tree.map(lambda *each: np.stack(each), *members)
    found = solver(shape, backend, {"x": 3}, transport, batched=True)(drawn)
    assert_solved(found, expected)
    return found


def on_this_rank():
    return [assert_each_member_is_solved(each, "mpi4jax") for each in (NATIVE, XLA)]


@long
def test_under_vmap_real_ranks_give_the_bits_of_serial_blocks():
    expected = assert_each_member_is_solved(NATIVE, "serial")
    for native, _ in on_ranks(3, on_this_rank, timeout=150):
        np.testing.assert_equal(native, expected)


@long
@pytest.mark.parametrize("backend", [NATIVE, XLA])
def test_float32_reaches_the_least_tolerance_with_free_constants(backend):
    shape, least = SHAPES["channel"], 4 * float(np.finfo(np.float32).eps)
    with jax.enable_x64(False):
        solve = solver(shape, backend, tolerance=least)
        for seed in (0, 2, 6, 10):
            expected, drawn = draw(shape, seed)
            assert_solved(solve(drawn), expected, 1e-5)
            assert_solved(solve(drawn._replace(right=1e-25 * drawn.right)), 1e-25 * expected, 1e-5)


def test_a_zero_right_side_converges_at_once_from_any_guess():
    _, drawn = draw(SHAPES["channel"], 2)
    solution, progress = solver_of_channel()(drawn._replace(right=0 * drawn.right))
    assert progress == (0, 0, True)
    assert not solution.any()


def test_a_right_side_that_is_only_a_mean_converges_at_once():
    _, drawn = draw(SHAPES["channel"], 0)
    solution, progress = solver_of_channel()(drawn._replace(right=0.1 * drawn.active))
    assert progress.converged
    assert progress.iterations == 0
    assert abs(solution).max() < 1e-12


def test_a_good_guess_saves_iterations_and_a_bad_one_costs_none():
    expected, drawn = draw(SHAPES["channel"], 1)
    counts = []
    for guess in (0 * expected, 1e30 * drawn.guess, expected * (1 + 1e-9)):
        found = solver_of_channel()(drawn._replace(guess=guess))
        assert_solved(found, expected)
        counts.append(found[1].iterations)
    assert counts[0] == counts[1] > 1.5 * counts[2]  # any guess gains half the digits


@pytest.mark.parametrize(("of_matrix", "of_right"), [(1e-60, 1), (1e60, 1e100), (1, 1e-100)])
def test_units_may_lie_beyond_the_range_of_the_cycle(of_matrix, of_right):
    expected, drawn = draw(SHAPES["channel"], 1)
    coefficients = {key: of_matrix * each for key, each in drawn.coefficients.items()}
    scaled = drawn._replace(coefficients=coefficients, right=of_right * drawn.right)
    assert_solved(solver_of_channel()(scaled), expected * of_right / of_matrix)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_data_that_is_not_finite_ends_it_at_once(value):
    _, drawn = draw(SHAPES["channel"], 0)
    spoiled = drawn.right.copy()
    spoiled[5, 5] = value
    for each in (
        drawn._replace(right=spoiled),
        drawn._replace(guess=spoiled),
        drawn._replace(coefficients=drawn.coefficients | {Coupling(0, 0, (0, 1)): spoiled}),
    ):
        _, progress = solver_of_channel()(each)
        assert not progress.converged
        assert progress.iterations <= 1
        assert not np.isfinite(progress.residual)


def test_an_indefinite_matrix_uses_up_its_iterations():
    _, drawn = draw(SHAPES["channel"], 0)
    waves = {Coupling(0, 0, (0, 0)): 3 / drawn.volumes}
    _, progress = solver_of_channel()(drawn._replace(coefficients=drawn.coefficients | waves))
    assert (progress.iterations, progress.converged) == (200, False)
    assert 1e-11 < progress.residual < np.inf


# How fast it converges, for models as a user writes them.
