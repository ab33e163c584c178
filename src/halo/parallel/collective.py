"""Operations on the host that all processes take part in, and succeed or fail together."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..errors import HaloError, RunError
from .transport import Transport

T = TypeVar("T")

# MPI counts the bytes of one call in 32 bits, and so does the gather under jax.distributed.
_MOST_BYTES_PER_CALL = 2**28


def together(transport: Transport, action: Callable[[], T], doing: str) -> list[T]:
    """Each process's result of `action`. If any fails, all raise the first one's error."""
    result, failure = None, None
    try:
        result = action()
    except HaloError as error:
        failure = error
    except OSError as error:
        failure = RunError(f"cannot {doing}: {error.strerror or error}")
    outcomes = transport.allgather((result, failure))
    for _, each in outcomes:
        if each is not None:
            raise each
    return [result for result, _ in outcomes]  # type: ignore[misc]


def on_first(transport: Transport, action: Callable[[], T], doing: str) -> T:
    """As `together`, but only the first process acts, and all get its result."""
    results = together(transport, lambda: action() if transport.process == 0 else None, doing)
    return results[0]  # type: ignore[return-value]


def from_all_blocks(transport: Transport, own: Mapping[int, T]) -> list[T]:
    """Every block's small value, by rank. `own` has those of this process's blocks."""
    merged = {rank: value for part in transport.allgather(own) for rank, value in part.items()}
    return [merged[rank] for rank in range(len(merged))]


def arrays_from_all_blocks(
    transport: Transport, own: Mapping[int, NDArray[Any]]
) -> list[NDArray[Any]]:
    """As `from_all_blocks`, for arrays of any size. Large ones are sent in pieces."""
    headers = from_all_blocks(transport, {rank: (a.shape, a.dtype) for rank, a in own.items()})
    if len(own) == len(headers):  # there is no other process
        return [own[rank] for rank in range(len(own))]
    flat = {rank: array.ravel() for rank, array in own.items()}
    arrays = [np.empty(shape, dtype) for shape, dtype in headers]
    length = max(1, _MOST_BYTES_PER_CALL // sum(array.itemsize for array in arrays))
    for start in range(0, max(array.size for array in arrays), length):
        piece = slice(start, start + length)
        received = from_all_blocks(transport, {rank: each[piece] for rank, each in flat.items()})
        for array, values in zip(arrays, received, strict=True):
            array.reshape(-1)[piece] = values
    return arrays
