"""Awkward sparse patterns, and a solver to differentiate, for every transport."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse

import halo
from halo.testing.trial import quick_jit


def band(rows, width, offsets=(-1, 0, 1)):
    return tuple((i, i + d) for i in rows for d in offsets if 0 <= i + d < width)


# For three blocks, which divide none of them evenly.
AWKWARD = {
    # Rows 34 to 38 are empty, and the last block has no neighbours.
    "empty rows, repeats, a dense row and a lone block": {
        "shape": (58, 58),
        "pattern": band(range(34), 39)
        + band(range(40, 58), 58, (0, 1))
        + tuple((3, j) for j in range(39))
        + ((25, 2), (25, 2), (0, 0)),
    },
    "more blocks than rows": {"shape": (2, 40), "pattern": (*band([0], 40, range(40)), (1, 39))},
    "tall, reordered and complex": {
        "shape": (20, 19),
        "pattern": band(range(20), 19, (-7, 0, 5)),
        "reorder": True,
        "dtype": "complex128",
    },
    "a partition that leaves a block empty": {
        "shape": (7, 7),
        "pattern": band(range(7), 7),
        "partition": (2, 0, 0, 2, 2, 2, 0),
        "dtype": "float64",
    },
}

CHAIN = scipy.sparse.diags_array([-1.0, 3.0, -1.0], offsets=[-1, 0, 1], shape=(7, 7)).tocoo()
ENTRIES = np.stack([CHAIN.data, CHAIN.data + np.linspace(0, 0.5, CHAIN.nnz)])
RIGHT_SIDES = np.random.default_rng(0).normal(size=(2, 7))


def _descend(multiply, dot, spread, b):
    """Two steps of steepest descent, whose lengths are shared values that scale blocks."""

    def step(residual, _):
        product = multiply(residual)
        return residual - spread(dot(residual, residual) / dot(residual, product)) * product, None

    x = jax.lax.scan(step, b, length=2)[0]
    return dot(x, x)


def dense_loss(entries, b):
    matrix = jnp.zeros(CHAIN.shape).at[CHAIN.row, CHAIN.col].add(entries)
    return _descend(lambda x: matrix.T @ x, jnp.dot, lambda length: length, b)


def split_loss(**settings):
    operator = halo.SparseOperator(CHAIN, **settings)

    def loss(entries, b):
        transpose = operator.with_entries(entries).T
        return _descend(transpose.__matmul__, operator.dot, operator.scatter, operator.scatter(b))

    return loss


def gradients(loss):
    """By the entries and by the right side, for a batch of each."""
    batched = jax.vmap(jax.vmap(jax.grad(loss, (0, 1)), (None, 0)), (0, None))
    return np.concatenate(quick_jit(batched)(ENTRIES, RIGHT_SIDES), axis=-1)


def curvature(loss):
    """The Hessian times a direction."""
    along = quick_jit(functools.partial(jax.jvp, jax.grad(loss, (0, 1))))
    return np.concatenate(along(*zip(ENTRIES, RIGHT_SIDES, strict=True))[1])
