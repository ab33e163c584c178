"""What must hold of any sparse operator. SciPy is the oracle, and every comparison is exact."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_array_equal

from ..parallel.transport import Transport
from .runner import search
from .sparse_strategies import SparseCase, sparse_cases
from .trial import quick_jit


def _vectors(case: SparseCase, *leading: int) -> tuple[Any, Any]:
    """A vector for the matrix to multiply, and one for its transpose."""
    height, width = case.shape
    return case.values(*leading, width, stream=1), case.values(*leading, height, stream=2)


def multiplies_like_scipy(case: SparseCase) -> None:
    """The product, the transposed product and the dot product, of two vectors at once."""
    operator, matrix, (x, y) = case.operator(), case.matrix().tocsr(), _vectors(case, 2)

    @quick_jit
    def products(operator: Any, x: Any, y: Any) -> Any:
        return operator @ x, operator.T @ y, operator.dot(y, operator @ x)

    forward, backward, dot = products(operator, operator.scatter(x), operator.scatter(y))
    forward, backward = operator.gather(forward), operator.gather(backward)
    assert_array_equal(forward, (matrix @ x.T).T, "the product", strict=True)
    assert_array_equal(backward, (matrix.T @ y.T).T, "the transposed product", strict=True)
    assert_array_equal(dot, (y.conj() * (matrix @ x.T).T).sum(axis=1), "the dot product")


def differentiates_like_scipy(case: SparseCase) -> None:
    """Forward and reverse mode, in the vector and in the entries."""
    operator, matrix, (x, y) = case.operator(), case.matrix(), _vectors(case)
    dx, moved = case.values(*x.shape, stream=3), case.matrix()
    moved.data = case.values(len(matrix.data), stream=4)

    def product(entries: Any, x: Any) -> Any:
        return operator.with_entries(entries) @ operator.scatter(x)

    @quick_jit
    def derivatives(at: Any, direction: Any, y: Any) -> Any:
        return jax.jvp(product, at, direction)[1], jax.vjp(product, *at)[1](y)

    change, (by_entries, by_x) = derivatives(
        (matrix.data, x), (moved.data, dx), operator.scatter(y)
    )
    expected = matrix.tocsr() @ dx + moved.tocsr() @ x
    assert_array_equal(operator.gather(change), expected, "forward mode")
    assert_array_equal(by_x, matrix.tocsr().T @ y, "the gradient by the vector")
    assert_array_equal(by_entries, y[matrix.row] * x[matrix.col], "the gradient by the entries")


def reads_only_its_pattern(case: SparseCase) -> None:
    """NaN in the slack goes nowhere, and NaN in an entry only to the rows that read it."""
    operator, matrix, vectors = case.operator(), case.matrix().tocsr(), _vectors(case)
    for vector in vectors:
        vector[case.seed % max(len(vector), 1) :: 7] = np.nan

    @quick_jit
    def products(operator: Any, *vectors: Any) -> Any:
        x, y = (jnp.where(each == 0, jnp.nan, each) for each in vectors)  # only slack is zero
        return operator @ x, operator.T @ y

    results = products(operator, *map(operator.scatter, vectors))
    found = [np.isnan(operator.gather(result)) for result in results]
    for spoiled, oracle, vector in zip(found, (matrix, matrix.T), vectors, strict=True):
        assert_array_equal(spoiled, np.isnan(oracle @ vector), "where the result is NaN")


SPARSE_PROPERTIES = (multiplies_like_scipy, differentiates_like_scipy, reads_only_its_pattern)


def check_sparse(
    transport: str | type[Transport] = "serial",
    *,
    examples: int = 10,
    seed: int = 0,
    properties: Sequence[Callable[[SparseCase], None]] = SPARSE_PROPERTIES,
    shrinks: int = 100,
) -> int:
    """Try the properties on `examples` drawn sparse cases, and return how many ran."""
    strategy = sparse_cases(transport=transport)
    return search(strategy, transport, properties, examples=examples, seed=seed, shrinks=shrinks)
