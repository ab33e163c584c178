"""File operations that all processes take part in, and succeed or fail together."""

from __future__ import annotations

from collections.abc import Callable

from ..errors import HaloError, RunError
from ..exchange.transport import Transport


def together(transport: Transport, action: Callable[[], object], doing: str) -> None:
    """Run `action` here, wait for every process, and raise the first one's failure on all."""
    failure: HaloError | None = None
    try:
        action()
    except HaloError as error:
        failure = error
    except OSError as error:
        failure = RunError(f"cannot {doing}: {error.strerror or error}")
    for each in transport.allgather(failure):
        if each is not None:
            raise each
