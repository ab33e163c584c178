"""The regions that have a free constant, against SciPy's connected components."""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from support.ranks import on_ranks

import halo
from halo.backends.registry import NATIVE, XLA
from halo.grid.grid import shape_at
from halo.parallel.blocks import Blocks
from halo.parallel.decomposition import decompose
from halo.parallel.storage import Storage
from halo.parallel.transport import load_transport
from halo.solvers.matrix import Matrix
from halo.solvers.regions import Regions
from halo.solvers.system import Coupling, System, Unknown


def walled(cells):
    return halo.Axis(cells, (0, 1))


def periodic(cells):
    return halo.Axis(cells, (0, 1), periodic=True)


def cross(ndim, length=1):
    return [tuple(sign * length * row) for row in np.eye(ndim, dtype=int) for sign in (-1, 1)]


SQUARE = [each for each in itertools.product((-1, 0, 1), repeat=2) if any(each)]
FOLDED = halo.Grid(y=halo.Axis(9, (0, 1), fold=True), x=periodic(14))


class Shape(NamedTuple):
    """A stencil on a grid, for some unknowns that share their constant."""

    grid: halo.Grid
    offsets: list
    location: tuple
    split: dict
    unknowns: int = 1
    fold_sign: int = 1


SHAPES = {
    "channel": Shape(halo.Grid(y=walled(41), x=periodic(46)), cross(2), (0, 0), {"y": 2, "x": 3}),
    "fold": Shape(FOLDED, SQUARE, (0, 0), {"y": 2, "x": 3}),
    "corners on a fold": Shape(FOLDED, cross(2), (1, 1), {"y": 2, "x": 3}),
    "vector on a fold": Shape(FOLDED, cross(2), (1, 0), {"x": 3}, fold_sign=-1),
    "layers": Shape(halo.Grid(y=walled(7), x=walled(11)), cross(2), (0, 1), {"x": 3}, unknowns=2),
    "alternate points": Shape(halo.Grid(x=periodic(47)), cross(1, 2), (0,), {"x": 5}),
    "columns": Shape(halo.Grid(z=walled(6), x=walled(7)), cross(2)[:2], (0, 0), {"x": 2}),
    "cube": Shape(
        halo.Grid(z=walled(5), y=periodic(2), x=periodic(7)),
        [*cross(3), *cross(3, 2)[4:], *itertools.product((-1, 1), (-1, 0, 1), (-2, -1, 1, 2))],
        (0, 0, 0),
        {"z": 2, "x": 2},
    ),
}
QUICK = ["channel", "corners on a fold"]


class Drawn(NamedTuple):
    """Whole arrays. All but the coefficients have a first dimension for the unknowns."""

    coefficients: dict
    active: np.ndarray
    volumes: np.ndarray
    values: np.ndarray


def neighbours(shape, offset):
    """For each point: the indices of that at an offset, whether it exists, and whether it is
    reached across a fold."""
    size = shape_at(shape.grid, shape.location)
    at = [along + step for along, step in zip(np.indices(size), offset, strict=True)]
    across = np.zeros(size, bool)
    if shape.grid.axes[0].fold:
        (rows, columns), (y_faces, x_faces) = (a.cells for a in shape.grid.axes), shape.location
        j, i = at[0], at[1] % columns
        other_j, other_i = 2 * rows - 1 + y_faces - j, (x_faces - 1 - i) % columns
        across = (other_j < j) | ((other_j == j) & (other_i < i))
        at = [np.where(across, other_j, j), np.where(across, other_i, i)]
    exists = np.ones(size, bool)
    for axis, along, length in zip(shape.grid.axes, at, size, strict=True):
        exists &= axis.periodic | ((along >= 0) & (along < length))
    return tuple(along % length for along, length in zip(at, size, strict=True)), exists, across


def draw(shape, seed, dtype):
    """Ever more land with the seed, some links that go only one way, and a few row sums."""
    rng, zero = np.random.default_rng(seed), (0,) * len(shape.grid)
    size = shape_at(shape.grid, shape.location)
    stacked, members = (shape.unknowns, *size), range(shape.unknowns)
    active = (rng.random(stacked) >= 0.1 * seed) & ~neighbours(shape, zero)[2]
    linked = min(0.7, 2.5 / len(shape.offsets))
    coefficients = {}
    for row in members:
        for offset in shape.offsets:
            at, exists, _ = neighbours(shape, offset)
            is_linked = active[row] & active[row][at] & exists & (rng.random(size) < linked)
            coefficients[Coupling(row, row, offset)] = is_linked * rng.normal(size=size)
        exchange = active.all(0) * (rng.random(size) < 0.2) * (shape.unknowns - 1.0)
        for column in members:
            coefficients[Coupling(row, column, zero)] = -exchange if row == column else exchange
        coefficients[Coupling(row, row, zero)] -= active[row] * (rng.random(size) < seed % 2 / 50)
    values = active * rng.normal(1, 1, stacked) * 10.0 ** rng.integers(-6, 1, stacked)
    coefficients = {key: each.astype(dtype) for key, each in coefficients.items()}
    volumes = rng.uniform(0.5, 2, stacked)
    return Drawn(coefficients, active, volumes.astype(dtype), values.astype(dtype))


def by_scipy(shape, drawn):
    numbers = np.arange(drawn.active.size).reshape(drawn.active.shape)
    ends, row_sums, flips = [], np.zeros(numbers.shape), np.zeros(numbers.shape, bool)
    for (row, column, offset), coefficient in drawn.coefficients.items():
        at, _, across = neighbours(shape, offset)
        ends.append(np.stack([numbers[row], numbers[column][at]])[:, coefficient != 0])
        row_sums[row] += 0 if any(offset) else coefficient
        flips[row] |= across & (coefficient != 0) & (shape.fold_sign < 0)
    ends = np.concatenate(ends, 1)
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), (numbers.size,) * 2)
    labels = connected_components(graph, directed=False)[1]
    volumes = drawn.volumes.astype(float).ravel()
    means = np.bincount(labels, drawn.values.ravel() * volumes) / np.bincount(labels, volumes)
    means[labels[((row_sums != 0) | flips).ravel()]] = 0
    return drawn.values - means[labels].reshape(numbers.shape)


def blocks_of(grid, split, transport, wall_face):
    decomposition = decompose(grid, split, [1] * len(grid))
    storage = Storage(decomposition, ((0, 0),) * len(grid), tuple(map(bool, wall_face)))
    kind = load_transport(transport) if isinstance(transport, str) else transport
    return Blocks(storage, kind(decomposition.blocks))


def system_of(grid, unknowns, couplings, floating):
    return System(grid, tuple(unknowns), tuple(couplings), "krylov", 0, 1, False, floating, None)


def remover(shape, backend, split=1, transport="serial", batched=False):
    """A compiled function from what was drawn to its values without their means."""
    blocks, members = blocks_of(shape.grid, split, transport, shape.location), range(shape.unknowns)
    span = tuple((0, length - 1) for length in shape_at(shape.grid, shape.location))
    unknowns = [Unknown(f"p{n}", shape.location, span, shape.fold_sign, True) for n in members]

    def on_block(drawn):
        owned = blocks.owned(shape.location)
        coefficients = {key: each * owned for key, each in drawn.coefficients.items()}
        system = system_of(shape.grid, unknowns, coefficients, (tuple(members),))
        active, volumes = tuple(drawn.active & owned), tuple(drawn.volumes)
        regions = Regions(Matrix(system, blocks, coefficients, active, volumes), backend)
        return jnp.stack(regions.without_means(tuple(drawn.values * owned)))

    inner = jax.vmap(on_block) if batched else on_block
    mapped = jax.jit(blocks.transport.map(lambda drawn, _: (inner(drawn), None)))

    def remove(drawn):
        scattered = jax.tree.map(lambda each: blocks.scatter("", each, shape.location), drawn)
        return blocks.gather(mapped(scattered, None)[0], shape.location)

    return remove


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=40 * np.finfo(found.dtype).eps)


def each_shape():
    return [pytest.param(name, marks=[] if name in QUICK else pytest.mark.long) for name in SHAPES]


@pytest.mark.parametrize("name", each_shape())
def test_each_region_loses_its_mean_with_the_same_bits_on_a_split(name):
    shape = SHAPES[name]
    whole, split = remover(shape, NATIVE), remover(shape, NATIVE, shape.split, "shard_map")
    for seed in range(11):
        drawn = draw(shape, seed, np.float64)
        assert_close(whole(drawn), by_scipy(shape, drawn))
        np.testing.assert_array_equal(split(drawn), whole(drawn))


@pytest.mark.parametrize("name", each_shape())
def test_xla_finds_them_too_in_float32(name):
    shape = SHAPES[name]
    with jax.enable_x64(False):
        split = remover(shape, XLA, shape.split)
        for seed in range(11):
            drawn = draw(shape, seed, np.float32)
            assert_close(split(drawn), by_scipy(shape, drawn))


def assert_each_member_has_its_own_regions(backend, transport):
    shape = SHAPES["channel"]
    members = [draw(shape, seed, np.float32) for seed in (0, 3, 4)]
    remove = remover(shape, backend, {"x": 3}, transport, batched=True)
    found = remove(jax.tree.map(lambda *each: np.stack(each), *members))
    assert_close(found, [by_scipy(shape, each) for each in members])
    return found


@pytest.mark.parametrize(
    ("backend", "transport"),
    [
        (NATIVE, "serial"),
        pytest.param(NATIVE, "shard_map", marks=pytest.mark.long),
        pytest.param(XLA, "serial", marks=pytest.mark.long),
        pytest.param(XLA, "shard_map", marks=pytest.mark.long),
    ],
)
def test_under_vmap_each_member_has_its_own_regions(backend, transport):
    assert_each_member_has_its_own_regions(backend, transport)


def on_this_rank():
    return [assert_each_member_has_its_own_regions(each, "mpi4jax") for each in (NATIVE, XLA)]


@pytest.mark.long
def test_real_ranks_give_the_same_bits_under_vmap():
    expected = assert_each_member_has_its_own_regions(NATIVE, "serial")
    for native, _ in on_ranks(3, on_this_rank, timeout=120):
        np.testing.assert_array_equal(native, expected)


@pytest.mark.parametrize("backend", [NATIVE, pytest.param(XLA, marks=pytest.mark.long)])
def test_a_pressure_floats_in_each_pipe_unless_a_velocity_reads_its_value(backend):
    """Three pipes, of which the second opens on the first face of a block."""
    grid, wet = halo.Grid(x=walled(12)), np.array([1, 1, 0, 1, 1, 1, 0, 1, 1, 1, 1, 1], bool)
    is_open, is_outlet = np.append(wet, False) & np.append(False, wet), np.arange(13) == 6
    blocks, values = blocks_of(grid, 4, "serial", [True]), wet * np.arange(12.0) ** 2
    unknowns = [Unknown("u", (True,), ((1, 11),)), Unknown("p", (False,), ((0, 11),))]

    def on_block(_, values):
        u, outlet = (
            blocks.share_of(each, (True,)) & blocks.owned((True,))
            for each in (is_open | is_outlet, is_outlet)
        )
        p = blocks.share_of(wet, (False,)) & blocks.owned((False,))
        coefficients = {
            Coupling(0, 0, (0,)): 1.0 * u,
            Coupling(0, 1, (0,)): -1.0 * outlet,
            Coupling(0, 1, (-1,)): -1.0 * u,
            Coupling(1, 0, (0,)): 0.0 * p,
            Coupling(1, 0, (1,)): 1.0 * p,
        }
        system = system_of(grid, unknowns, coefficients, ((1,),))
        matrix = Matrix(system, blocks, coefficients, (u, p), (jnp.ones(1),) * 2)
        vector = (1.0 * u, p * blocks.share_of(values, (False,)))
        return Regions(matrix, backend).without_means(vector), None

    (u, p), _ = jax.jit(blocks.transport.map(on_block))(None, values)
    np.testing.assert_array_equal(blocks.gather(u, (True,)), is_open | is_outlet)
    for pipe in (slice(0, 2), slice(7, 12)):
        values[pipe] -= values[pipe].mean()
    np.testing.assert_array_equal(blocks.gather(p, (False,)), values)
