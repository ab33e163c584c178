"""Reads any SciPy sparse matrix as a checked list of entries."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from ..errors import InputError
from ..parallel.decomposition import Table
from .ownership import checked_indices


class Entries(NamedTuple):
    shape: tuple[int, int]
    rows: Table
    columns: Table
    values: NDArray[Any]


def read_matrix(matrix: Any) -> Entries:
    """The matrix's entries, in the order of `matrix.tocoo()`, repeats included."""
    if not scipy.sparse.issparse(matrix):
        raise InputError(
            f"expected a SciPy sparse matrix, not {type(matrix).__name__}",
            "Convert it with scipy.sparse.csr_array(matrix).",
        )
    if matrix.ndim != 2:
        raise InputError(f"the matrix has shape {matrix.shape}", "Give it two dimensions.")
    height, width = map(int, matrix.shape)
    if max(height, width) >= np.iinfo(np.int32).max:
        raise InputError(
            f"the matrix has shape {matrix.shape}", "Keep to fewer than 2**31 rows and columns."
        )
    try:
        # SciPy's own conversion trusts the pointers, and writes wherever they point.
        if hasattr(matrix, "indptr"):
            matrix = matrix.copy()
            matrix.check_format(full_check=True)
        listed = matrix.tocoo(copy=False)
    except ValueError as error:
        raise InputError(
            f"the matrix of shape {matrix.shape} has indices out of range or out of step: {error}",
            "Count rows and columns from 0, and keep them within the shape.",
        ) from None
    rows = checked_indices("the matrix's list of rows", listed.row, height)
    columns = checked_indices("the matrix's list of columns", listed.col, width)
    if not rows.shape == columns.shape == listed.data.shape:
        raise InputError(
            f"the matrix has {len(rows)} rows and {len(columns)} columns "
            f"for {listed.data.size} entries",
            "Give each entry one of each.",
        )
    return Entries((height, width), rows, columns, listed.data)
