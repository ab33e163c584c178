"""The transform method against dense solves."""

import itertools
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy
from support.direct_problems import TOLERANCES, Problem, assert_close, cases, offset
from support.ranks import on_ranks

import halo
from halo import Axis, Grid
from halo.backends.registry import NATIVE
from halo.parallel.blocks import Blocks
from halo.parallel.decomposition import Decomposition
from halo.parallel.pencils import Pencils
from halo.parallel.storage import Storage
from halo.parallel.transport import load_transport
from halo.solvers.spectral.compiled import apply_in_c
from halo.solvers.spectral.modes import modes_of, waves_of
from halo.solvers.system import AxisOperator, Separation

long = pytest.mark.long

# The volume of the nearest point, its link to the wall, and whether a face is pinned there.
WALLS = {
    "neumann": (1, 0, None),
    "dirichlet": (1, 2, None),
    "robin": (1, 0.7, None),
    "open face": (0.5, 0, 0),
    "pinned face": (1, 1, 1),
}
SIDES = [
    None,
    *itertools.product(["neumann", "dirichlet"], repeat=2),
    *itertools.product(["open face", "pinned face"], repeat=2),
]
NEUMANN, DIRICHLET = ("neumann",) * 2, ("dirichlet",) * 2


class Line:
    """The second difference along an axis, which is periodic unless it has `sides`."""

    def __init__(self, points, sides=None, stretch=0.0):
        self.points, self.sides, self.pins = points, sides, None
        self.volumes = 1 + stretch * np.sin(np.arange(points))
        links, sums = 1 + stretch * np.cos(np.arange(points)), np.zeros(points)
        if sides:
            links[-1] = 0
            for end, side in zip((0, -1), sides, strict=True):
                self.volumes[end] *= WALLS[side][0]
                sums[end] = -WALLS[side][1]
            if "face" in sides[0]:
                self.pins = tuple(WALLS[side][2] for side in sides)
        self.bands = np.array([np.roll(links, 1), links, sums]) / self.volumes
        middle = (points - 1) // 2
        self.bands /= self.bands[1, middle]
        self.operator = AxisOperator(*self.bands, middle + (self.pins[0] if self.pins else 0))


def separable(*axes, helmholtz=0.0, varies_along=None):
    """An axis that is a number has that many points, and no coupling."""
    ndim, coupled = len(axes), {n: each for n, each in enumerate(axes) if isinstance(each, Line)}
    shape = tuple(getattr(each, "points", each) for each in axes)

    def along(axis, values):
        return np.reshape(values, [-1 if each == axis else 1 for each in range(ndim)])

    profile = np.ones((1,) * ndim)
    if varies_along is not None:
        profile = along(varies_along, np.linspace(1, 3, shape[varies_along]))
    coefficients, sums, volumes = {}, -helmholtz * profile, np.ones((1,) * ndim)
    for axis, line in coupled.items():
        factor = 1.3 + axis if axis == varies_along else (1.3 + axis) * profile
        lower, upper, own = (factor * along(axis, band) for band in line.bands)
        coefficients |= {offset(ndim, axis, -1): lower, offset(ndim, axis, 1): upper}
        sums, volumes = sums + own, volumes * along(axis, line.volumes)
    separations = tuple(
        Separation(line, {axis: each.operator for axis, each in coupled.items() if axis != line})
        for line in coupled
        if varies_along in (None, line)
    )
    return Problem(
        shape,
        tuple(axis in coupled and not coupled[axis].sides for axis in range(ndim)),
        coefficients | {(0,) * ndim: sums},
        volumes,
        tuple(getattr(each, "pins", None) for each in axes),
        separations=separations,
        may_float=not sums.all(),
    )


@pytest.mark.parametrize("sides", SIDES, ids=str)
@pytest.mark.parametrize(
    "sizes",
    [(12, 37), pytest.param((*range(3, 18), 25, 31, 64, 74, 210, 257), marks=long)],
    ids=len,
)
def test_fast_modes_are_the_eigenvectors_at_any_size(sides, sizes):
    for points in sizes:
        line = Line(points, sides)
        assert waves_of(line.operator) is not None
        modes, split = modes_of(line.operator), Decomposition(Grid(x=Axis(points, (0, 1))), (1,))
        blocks = Blocks(Storage(split, ((0, 0),), (False,)), load_transport("serial")(split.blocks))
        pencils = Pencils(blocks, NATIVE, 0, (points, points))
        product = [*modes.forward, np.diag(modes.eigenvalues), *modes.backward]
        matrix = apply_in_c(product, pencils, (0, points - 1), jnp.asarray(np.eye(points)))
        np.testing.assert_allclose(matrix, separable(line).dense() / 1.3, rtol=0, atol=1e-13)


FACES = ("pinned face", "open face")
STRETCHED = Line(9, NEUMANN, 0.4), Line(7, None, 0.3), Line(6, NEUMANN, 0.5)
CASES = {
    "a box": (separable(Line(6, NEUMANN), Line(5), Line(20, NEUMANN)), (2, 2, 3)),
    "a sphere": (separable(Line(9, NEUMANN, 0.4), Line(18), varies_along=0), (2, 3)),
    "mixed walls": (separable(Line(11, FACES), Line(17, ("neumann", "dirichlet"))), (3, 2)),
    "corners": (separable(Line(7, ("pinned face",) * 2), Line(19, ("pinned face",) * 2)), (2, 4)),
    "helmholtz": (separable(Line(8), Line(16), helmholtz=0.3), (1, 2)),
    "indefinite": (separable(Line(8, NEUMANN, 0.3), Line(9), helmholtz=-2.1), (2, 1)),
    "all stretched": (separable(*STRETCHED), (2, 3, 1)),
    "robin": (separable(Line(9, ("robin", "neumann")), Line(8, ("robin",) * 2)), (2, 2)),
    "layers": (separable(3, Line(8, NEUMANN), Line(10)), (2, 2, 1)),
    "a middle axis without coupling": (separable(STRETCHED[0], 4, Line(10)), (2, 1, 3)),
    "a periodic line": (separable(Line(6, NEUMANN), STRETCHED[1], varies_along=1), (1, 3)),
    "large primes": (separable(Line(37, DIRICHLET), Line(41)), (2, 2)),
    "one axis": (separable(Line(14, NEUMANN)), (3,)),
}


@pytest.mark.parametrize(("problem", "counts", "dtype"), cases(CASES, quick="a sphere"))
@pytest.mark.optimised
def test_any_split_gives_the_dense_answer_with_the_same_bits(problem, counts, dtype):
    right = problem.right_side()
    whole = problem.solved(right, dtype=dtype)
    assert_close(whole, problem.answers(right), TOLERANCES[dtype])
    np.testing.assert_array_equal(problem.solved(right, counts, dtype=dtype), whole)


@pytest.mark.parametrize(("problem", "counts", "dtype"), cases(CASES, quick="a box", turn=1))
def test_xla_gives_the_dense_answer(problem, counts, dtype):
    right = problem.right_side()
    solved = problem.solved(right, counts, "xla", dtype)
    assert_close(solved, problem.answers(right), TOLERANCES[dtype])


@pytest.mark.parametrize("backend", ["native", pytest.param("xla", marks=long)])
def test_a_batch_is_solved_member_by_member(backend):
    problem = separable(Line(7, DIRICHLET), Line(10))
    rights = np.stack([problem.right_side(seed) for seed in range(2)])
    results = problem.solved(rights, (2, 2), backend, transport="shard_map")
    for result, right in zip(results, rights, strict=True):
        assert_close(result, problem.answers(right), 1e-12)


def resonant(*axes):
    """With the Helmholtz term that cancels the Laplacian's fourth eigenvalue."""
    eigenvalues = np.sort(np.linalg.eigvals(separable(*axes).dense()).real)
    return separable(*axes, helmholtz=eigenvalues[-4])


def overflowed(*axes):
    problem = separable(*axes)
    problem.coefficients[0, 0] = np.full((1, 1), -np.inf)
    return problem


# The modes across the line have the eigenvalues 0, -2 and -4, so the third cancels exactly.
CANCELLING = replace(separable(STRETCHED[0], Line(4), helmholtz=-4 * 2.3), may_float=True)


@pytest.mark.parametrize(
    "problem",
    [
        pytest.param(resonant(Line(7, DIRICHLET), Line(10)), id="a resonant box"),
        pytest.param(resonant(STRETCHED[0], Line(10)), id="a resonant line", marks=long),
        pytest.param(CANCELLING, id="a line with no row sums", marks=long),
        pytest.param(overflowed(Line(7, DIRICHLET), Line(10)), id="infinite", marks=long),
    ],
)
@pytest.mark.parametrize(
    ("backend", "dtype"), [("native", "float32"), pytest.param("xla", "float64", marks=long)]
)
def test_a_singular_matrix_gives_no_finite_value(problem, backend, dtype):
    solution, _, _ = problem.solved(problem.right_side(), backend=backend, dtype=dtype)
    assert not np.isfinite(solution).any()


@long
@pytest.mark.optimised
@pytest.mark.parametrize("backend", ["native", "xla"])
@pytest.mark.parametrize("grows", [False, True], ids=["by division", "by lines"])
def test_float32_is_accurate_on_a_large_grid(backend, grows):
    """The mode along x is found by SciPy's cosine transform, and the rest by its banded solve."""
    cells, walls = 2048, {"y": {"dirichlet": 0}, "x": {"neumann": 0}}
    factor = 1 + grows * (np.arange(cells) + 0.5) / cells
    equation = f"laplacian(p, y) + {'(1 + y)' if grows else 1} * laplacian(p, x) == f"
    model = halo.Model(
        grid={"y": Axis(cells, (0, 1)), "x": Axis(cells, (0, 1))},
        fields={"p": {"boundary": walls}, "f": {}},
        constraints=[{"p": f"solve({equation}, method=transform)"}],
    )
    right = np.random.default_rng(0).standard_normal((cells, cells), np.float32)
    with jax.enable_x64(False):
        simulation = halo.Simulation(model, transport="serial", backend=backend)
        found = simulation.gather(simulation.initial_state({"f": right}))["p"]

    modes, bands = scipy.fft.dct(right.astype(float)).T / cells**2, np.ones((3, cells))
    for number, mode in enumerate(modes):
        bands[1] = -2 - 4 * factor * np.sin(np.pi * number / (2 * cells)) ** 2
        bands[1, [0, -1]] -= 1
        mode[:] = scipy.linalg.solve_banded((1, 1), bands, mode)
    assert found.dtype == np.float32
    assert_close([found], [scipy.fft.idct(modes.T)], 2e-6)


def _on_three_ranks():
    problem, _ = CASES["a sphere"]
    return problem.solved(problem.right_side(), (1, 3), transport="mpi4jax")


@long
def test_mpi_ranks_give_the_bits_of_one_block():
    problem, _ = CASES["a sphere"]
    for result in on_ranks(3, _on_three_ranks, timeout=120):
        np.testing.assert_array_equal(result, problem.solved(problem.right_side()))
