"""File operations that all processes take part in, and succeed or fail together."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ..errors import HaloError, RunError
from .transport import Transport

T = TypeVar("T")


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
