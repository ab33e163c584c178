"""Shares out a matrix's rows and columns among blocks."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from ..errors import InputError, under
from ..parallel.decomposition import Table
from ..validation import Count, validate
from .matrix import Entries
from .ownership import Ownership, checked_indices

# Below this, a block spends longer waiting for its neighbours than computing.
_WORTHWHILE_ENTRIES = 200_000
_MOST_BLOCKS = 2**20
_MOST_MARKING_SLACK = 61


def partition_matrix(
    matrix: Entries, blocks: int | None, partition: Any, reorder: bool, offered: Callable[[], range]
) -> tuple[Ownership, Ownership]:
    """Who owns the rows, and who the columns.

    For a square matrix the two are the same object, so that products can be chained.
    """
    with under("blocks"):
        blocks = None if blocks is None else validate(Count, blocks)
    with under("partition"):
        owners = None if partition is None else _owners(matrix.shape, partition, blocks)
    if blocks is None and owners:
        blocks = max(offered()[0], *(int(each.max(initial=0)) + 1 for each in owners))
    elif blocks is None:
        totals = offered()
        blocks = max(totals[0], min(totals[-1], len(matrix.values) // _WORTHWHILE_ENTRIES))

    orders = _banded_orders(matrix) if reorder else [np.arange(size) for size in matrix.shape]
    if owners:
        owned = [_by_owner(*pair, blocks) for pair in zip(orders, owners, strict=True)]
    else:
        owned = [np.array_split(order, blocks) for order in orders]
    rows = Ownership(owned[0], matrix.shape[0], _capacity(owned[0]))
    if matrix.shape[0] == matrix.shape[1]:
        return rows, rows
    # Its length alone must tell which of the two a scattered vector belongs to.
    capacity = _capacity(owned[1])
    return rows, Ownership(owned[1], matrix.shape[1], capacity + (capacity == rows.capacity))


def _capacity(owned: list[Table]) -> int:
    """The length of a block of a vector.

    Vectors are plain arrays, so only their length can show that two are ordered differently. Any
    order but equal runs of the original therefore gets some slack, chosen by its checksum.
    """
    counts, order = np.array([len(each) for each in owned]), np.concatenate(owned)
    runs = [len(run) for run in np.array_split(order, len(owned))]
    if np.array_equal(counts, runs) and np.array_equal(order, np.arange(len(order))):
        return max(1, runs[0])
    checksum = zlib.crc32(np.concatenate([counts, order]).astype("<i8").tobytes())
    capacity = int(counts.max()) + 1 + checksum % _MOST_MARKING_SLACK
    return capacity + (capacity == len(order))  # an MPI rank's block must not look whole


def _owners(shape: tuple[int, int], partition: Any, blocks: int | None) -> list[Table]:
    paired = isinstance(partition, tuple | list) and len(partition) == 2 and np.ndim(partition[0])
    if not paired and shape[0] != shape[1]:
        raise InputError(
            f"a matrix of shape {shape} needs owners for its rows and for its columns",
            "Pass a pair of arrays.",
        )
    owners, pair = [], partition if paired else (partition, partition)
    for name, given, size in zip(("row", "column"), pair, shape, strict=True):
        owners.append(checked_indices(f"the list of {name} owners", given, blocks or _MOST_BLOCKS))
        if len(given) != size:
            raise InputError(
                f"got {len(given)} owners for {size} {name}s", f"Give the block of each {name}."
            )
    if shape[0] == shape[1] and not np.array_equal(owners[0], owners[1]):
        raise InputError("a square matrix's rows and columns have the same owners", "Pass one.")
    return owners


def _by_owner(order: Table, owners: Table, blocks: int) -> list[Table]:
    grouped = order[np.argsort(owners[order], kind="stable")]
    return np.split(grouped, np.bincount(owners, minlength=blocks).cumsum()[:-1])


def _banded_orders(matrix: Entries) -> list[Table]:
    """The rows and the columns in reverse Cuthill-McKee order.

    Unless the matrix is square, its graph has a node for each row and another for each column.
    """
    height, width = matrix.shape
    if not len(matrix.values):
        return [np.arange(height), np.arange(width)]
    first = 0 if height == width else height
    edges = np.ones(len(matrix.values), bool), (matrix.rows, first + matrix.columns)
    graph = scipy.sparse.csr_array(edges, shape=(first + width,) * 2)
    order = reverse_cuthill_mckee(graph + graph.T, symmetric_mode=True).astype(np.int64)
    return [order[order < height], order[order >= first] - first]
