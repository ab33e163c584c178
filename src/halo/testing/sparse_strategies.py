"""Hypothesis strategies for sparse patterns and their splits."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Any

import jax
import numpy as np
import scipy.sparse
from hypothesis import strategies as st

from ..parallel.transport import Transport
from ..sparse.operator import SparseOperator
from .strategies import block_totals

_LARGEST = 70
_DTYPES = ("float32", "float64", "complex64", "complex128")


@dataclass(frozen=True, repr=False)
class SparseCase:
    """A pattern of (row, column) pairs and how to split it. `seed` settles all the values."""

    shape: tuple[int, int]
    pattern: tuple[tuple[int, int], ...]
    blocks: int = 1
    transport: str | type[Transport] = "serial"
    backend: str = "auto"
    reorder: bool = False
    partition: Any = None
    dtype: str = "float32"
    seed: int = 0

    def __repr__(self) -> str:
        given = ((each, getattr(self, each.name)) for each in fields(self))
        shown = (f"{f.name}={getattr(v, '__name__', repr(v))}" for f, v in given if v != f.default)
        return f"halo.testing.SparseCase({', '.join(shown)})"

    def values(self, *shape: int, stream: int = 0) -> Any:
        """Small whole numbers, so that every order of summation gives the same bits."""
        real, imaginary = np.random.default_rng([self.seed, stream]).choice(
            [-3, -2, -1, 1, 2, 3], (2, *shape)
        )
        is_complex = np.dtype(self.dtype).kind == "c"
        return (real + 1j * imaginary if is_complex else real).astype(self.dtype)

    def matrix(self) -> Any:
        rows, columns = np.array(self.pattern, int).reshape(-1, 2).T
        return scipy.sparse.coo_array((self.values(len(rows)), (rows, columns)), shape=self.shape)

    def operator(self) -> SparseOperator:
        settings = ("transport", "blocks", "reorder", "partition", "backend")
        return SparseOperator(self.matrix(), **{name: getattr(self, name) for name in settings})

    def variety(self) -> tuple[Any, str]:
        """What should change from one case to the next, and what should never come twice."""
        return self.shape, repr(replace(self, seed=0))


@st.composite
def sparse_patterns(draw: st.DrawFn, shape: tuple[int, int]) -> tuple[tuple[int, int], ...]:
    """(row, column) pairs in no order: strays, diagonals, a dense row or column, and repeats.

    Some rows may be empty, and the first rows may read nothing from the rest.
    """
    height, width = shape
    if not height or not width:
        return ()
    row, column = st.integers(0, height - 1), st.integers(0, width - 1)
    pairs = draw(st.lists(st.tuples(row, column), max_size=40))
    for offset in draw(st.lists(st.integers(-5, 5), max_size=3)):
        pairs += [(n, n + offset) for n in range(height) if 0 <= n + offset < width]
    for dense in draw(st.lists(row, max_size=2)):
        pairs += [(dense, n) for n in range(width)]
    for dense in draw(st.lists(column, max_size=1)):
        pairs += [(n, dense) for n in range(height)]
    pairs += pairs[: draw(st.integers(0, 5))]
    emptied, apart = draw(st.sets(row, max_size=3)), draw(st.booleans())

    def crosses(i: int, j: int) -> bool:
        return (2 * i < height) != (2 * j < width)

    return tuple((i, j) for i, j in pairs if i not in emptied and not (apart and crosses(i, j)))


@st.composite
def sparse_cases(
    draw: st.DrawFn,
    *,
    transport: str | type[Transport] = "serial",
    backends: Collection[str] = ("auto", "xla"),
    dtypes: Collection[str] | None = None,
) -> SparseCase:
    """Square or not, split evenly, reordered or at random, at times with more blocks than rows."""
    size = st.integers(1, 5) | st.integers(1, _LARGEST) | st.integers(_LARGEST // 2, _LARGEST)
    height, blocks = draw(size), draw(st.sampled_from(block_totals(transport)))
    width = draw(st.just(height) | size)

    def owners(count: int) -> Any:
        return st.tuples(*[st.integers(0, blocks - 1)] * count)

    partitions = owners(height) if height == width else st.tuples(owners(height), owners(width))
    possible = [name for name in _DTYPES if jax.dtypes.canonicalize_dtype(name) == name]
    return SparseCase(
        shape=(height, width),
        pattern=draw(sparse_patterns((height, width))),
        blocks=blocks,
        transport=transport,
        backend=draw(st.sampled_from(list(backends))),
        reorder=draw(st.booleans()),
        partition=draw(st.none() | partitions),
        dtype=draw(st.sampled_from(list(dtypes or possible))),
        seed=draw(st.integers(0, 1000)),
    )
