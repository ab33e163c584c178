"""Whole lines, shared out among the blocks."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from halo import Axis, Grid
from halo.backends.registry import NATIVE, XLA
from halo.parallel.blocks import Blocks
from halo.parallel.decomposition import Decomposition
from halo.parallel.pencils import Pencils, shape_for_pencils
from halo.parallel.storage import Storage
from halo.parallel.transport import load_transport


def blocks_of(cells, counts):
    grid = Grid(**{name: Axis(n, (0, 1)) for name, n in zip("zyx", cells, strict=False)})
    split, ndim = Decomposition(grid, tuple(counts)), len(cells)
    storage = Storage(split, ((0, 0),) * ndim, (False,) * ndim)
    return Blocks(storage, load_transport("serial")(split.blocks))


def drawn(seed):
    """Some blocks, and an axis that they split."""
    rng, ndim = np.random.default_rng(seed), 3 - seed % 5 // 2
    counts, axis = rng.integers(1, 3, ndim), int(rng.integers(ndim))
    counts[axis] = rng.integers(2, 5)
    return blocks_of((counts + rng.integers(0, 7, ndim)).tolist(), counts.tolist()), axis


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(n, marks=pytest.mark.long) for n in range(2, 12))]
)
def test_lines_are_whole_and_go_back_where_they_were(seed):
    blocks, axis = drawn(seed)
    cells = [each.cells for each in blocks.storage.grid.axes]
    centres, last = (False,) * len(cells), cells[axis] - 1
    pencils = Pencils(blocks, (NATIVE, XLA)[seed % 2], axis, blocks.storage.capacity)
    rows, (counts, steps, offsets) = pencils.rows(0, last), pencils.layout(0, last)
    starts = np.add.outer(steps[0] * np.arange(counts[0]), steps[1] * np.arange(counts[1]))
    places = np.add.outer(starts.ravel(), offsets)

    def running_totals(array, _):
        lines, swapped = pencils.gather(array), pencils.swap_in(array)
        by_rows = pencils.scatter(lines.at[:, rows].set(lines[:, rows].cumsum(1)))
        flat = swapped.ravel().at[places].set(swapped.ravel()[places].cumsum(1))
        return jnp.stack([by_rows, pencils.swap_out(flat.reshape(swapped.shape))]), None

    whole = np.random.default_rng(seed).integers(100, size=cells).astype(float)
    both, _ = jax.jit(blocks.transport.map(running_totals))(
        blocks.scatter("", whole, centres), None
    )
    np.testing.assert_array_equal(blocks.gather(both, centres), [whole.cumsum(axis)] * 2)


@pytest.mark.parametrize(
    ("cells", "counts"), [((1001, 777), (8, 4)), ((3, 500, 301), (1, 16, 3)), ((90,) * 3, (4,) * 3)]
)
def test_a_block_holds_little_more_than_its_share_of_the_grid(cells, counts):
    blocks = blocks_of(cells, counts)
    shape = shape_for_pencils(blocks, (False,) * len(cells))
    for axis in range(len(cells)):
        pencils = Pencils(blocks, XLA, axis, shape)
        held = math.prod(pencils.lines) * pencils.length
        assert 1 <= held * math.prod(counts) / math.prod(cells) < 1.2
