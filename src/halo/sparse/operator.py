"""A sparse matrix whose rows are split among blocks."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

from ..backends.choice import choose_backend
from ..errors import InputError, under
from ..parallel.transport import Transport, connect_blocks, transport_class
from .matrix import read_matrix
from .partition import partition_matrix
from .pattern import Arrays, Pattern, distribute
from .vectors import Vectors


@jax.tree_util.register_pytree_node_class
class SparseOperator:
    """A SciPy sparse matrix, which every process holds, with its rows split among `blocks`.

    Blocks get equal runs of rows, in reverse Cuthill-McKee order with `reorder`. Or `partition`
    gives the block of each row; for a matrix that is not square, it is a pair (rows, columns).
    Neither changes the numbering that you see. `backend` is "auto", "native" or "xla".

    Vectors are plain arrays from `scatter`, with any leading dimensions. The operator is a pytree.
    """

    __array_ufunc__ = None  # so that NumPy leaves `array @ operator` to us
    _pattern: Pattern
    _arrays: Arrays
    _transposed: bool
    transport: str

    def __init__(
        self,
        matrix: Any,
        *,
        transport: str | type[Transport] = "auto",
        blocks: int | None = None,
        reorder: bool = False,
        partition: ArrayLike | tuple[ArrayLike, ArrayLike] | None = None,
        backend: str = "auto",
    ) -> None:
        entries = read_matrix(matrix)
        values = entries.values.astype(_dtype_for(entries.values), copy=False)
        entries = entries._replace(values=values)
        if not isinstance(transport, str | type):
            raise InputError(f"got {transport!r}", "Pass a name or a class.", path=("transport",))
        kind = transport_class(transport)
        rows, columns = partition_matrix(entries, blocks, partition, reorder, kind.offered_blocks)
        # Before anything else starts JAX.
        name, connected = connect_blocks(transport, {"rows": rows.blocks})
        with under("backend"):
            chosen = choose_backend(backend)
        with jax.ensure_compile_time_eval():
            self._pattern, self._arrays = distribute(entries, connected, chosen, rows, columns)
        self.transport, self._transposed = name, False

    def __repr__(self) -> str:
        return (
            f"SparseOperator(shape={self.shape}, transport={self.transport!r}, "
            f"blocks={self.blocks}, backend={self.backend!r})"
        )

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self._sides
        return rows.owned.size, columns.owned.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._arrays.values.dtype

    @property
    def blocks(self) -> int:
        return self._pattern.rows.owned.blocks

    @property
    def backend(self) -> str:
        return self._pattern.backend.name

    @property
    def process(self) -> int:
        """This process's number: 0 on the one that should print and write."""
        return self._pattern.transport.process

    def describe(self) -> str:
        """The messages of one product. The transpose sends the same ones backwards."""
        return str(self._pattern.plan)

    @property
    def T(self) -> SparseOperator:
        """The transpose, which shares this operator's arrays."""
        return self.tree_unflatten(
            (self._pattern, self.transport, not self._transposed), [self._arrays]
        )

    def with_entries(self, entries: ArrayLike) -> SparseOperator:
        """The same pattern with other values, in the order of `matrix.tocoo().data`."""
        entries = _numbers("the entries", entries)
        if entries.shape != (self._pattern.entries,):
            raise InputError(
                f"got entries of shape {entries.shape}, and the matrix has {self._pattern.entries}",
                "Order them as matrix.tocoo().data, repeats included. For several sets, use vmap.",
            )
        old, entries = self._arrays, entries.astype(_dtype_for(entries))
        new = old._replace(values=self._pattern.lay_out(old.values, old.origins, entries))
        return self.tree_unflatten(self.tree_flatten()[1], [new])

    def scatter(self, whole: ArrayLike) -> Array:
        """A whole vector, as long as a row or a column, as blocks. A number is repeated."""
        whole, (rows, columns) = _numbers("the vector", whole), self._sides
        if not whole.ndim and rows is columns:
            return columns.scatter(whole)
        for side in self._sides:
            if whole.shape[-1:] == (side.owned.size,):
                return side.scatter(whole)
        raise InputError(
            f"the vector has shape {whole.shape}, and the matrix has {self.shape}",
            "Its last dimension must be as long as a row or a column. Put any others first.",
        )

    def gather(self, vector: Array) -> NDArray[Any]:
        """A scattered vector as a whole NumPy array, on every process."""
        if isinstance(vector, jax.core.Tracer):
            raise InputError(
                "gather returns a NumPy array, so it cannot run under jit, grad or vmap",
                "Gather the result outside, or reduce with operator.dot.",
            )
        return self._side_of(vector).gather(vector)

    def dot(self, a: Array, b: Array) -> Array:
        """The sum of `conj(a) * b` over all blocks. Leading dimensions remain.

        On `native`, it has the same bits on any split.
        """
        side = self._side_of(a)
        if side is not self._side_of(b):
            raise InputError(
                f"the vectors have {side.owned.size} and {self._side_of(b).owned.size} entries",
                "Pass two of one length.",
            )
        try:
            np.broadcast_shapes(a.shape, b.shape)
        except ValueError:
            raise InputError(
                f"the vectors have leading dimensions {a.shape[:-1]} and {b.shape[:-1]}",
                "Make them broadcast against each other.",
            ) from None
        return _awaited(side.dot(a, b))

    def __matmul__(self, vector: Array) -> Array:
        if (side := self._side_of(vector)) is not self._sides[1]:
            raise InputError(
                f"the vector has {side.owned.size} entries, and the matrix has shape {self.shape}",
                "Did you mean operator.T?",
            )
        return _awaited(self._pattern.multiply(self._arrays, vector, self._transposed))

    def __rmatmul__(self, vector: Array) -> Array:
        return self.T @ vector

    def tree_flatten(self) -> tuple[list[Arrays], tuple[Pattern, str, bool]]:
        return [self._arrays], (self._pattern, self.transport, self._transposed)

    @classmethod
    def tree_unflatten(cls, fixed: tuple[Pattern, str, bool], arrays: Any) -> SparseOperator:
        operator = object.__new__(cls)
        operator._pattern, operator.transport, operator._transposed = fixed
        (operator._arrays,) = arrays
        return operator

    @property
    def _sides(self) -> tuple[Vectors, Vectors]:
        rows, columns = self._pattern.rows, self._pattern.columns
        return (columns, rows) if self._transposed else (rows, columns)

    def _side_of(self, vector: Any) -> Vectors:
        remedy = "Pass what this operator's scatter or a product returns."
        # A whole NumPy array may be just as long, with its entries in another order.
        if not isinstance(vector, Array):
            raise InputError(f"expected a scattered vector, not {type(vector).__name__}", remedy)
        for side in self._sides:
            if vector.shape[-1:] == (side.length,):
                return side
        lengths = " or ".join(dict.fromkeys(str(side.length) for side in self._sides))
        raise InputError(
            f"the vector has shape {vector.shape}, and a scattered one's ends in {lengths}",
            f"{remedy} Operators share vectors only if they are split and ordered alike.",
        )


def _numbers(what: str, given: Any) -> Any:
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(given))
    array = jnp.asarray(given) if traced or type(given) in (int, float) else np.asarray(given)
    if not (jnp.issubdtype(array.dtype, jnp.number) or array.dtype == bool):
        raise InputError(f"{what} must hold numbers, not {array.dtype}", "Pass a dense array.")
    return array


def _dtype_for(values: Any) -> np.dtype[Any]:
    """Single or double precision, as far as JAX is set to allow."""
    if not jnp.issubdtype(values.dtype, jnp.inexact):
        return jax.dtypes.canonicalize_dtype(float)
    if jnp.iscomplexobj(values):
        return jax.dtypes.canonicalize_dtype(complex if values.itemsize > 8 else np.complex64)
    return jax.dtypes.canonicalize_dtype(float if values.itemsize > 4 else np.float32)


def _awaited(result: Array) -> Array:
    """Wait for a result on CPUs, where a long queue of calls with collectives can deadlock."""
    waits = not isinstance(result, jax.core.Tracer) and jax.default_backend() == "cpu"
    return result.block_until_ready() if waits else result
