"""How the command reports an error: once, even if every rank of an MPI job has it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from types import TracebackType
from typing import NoReturn

from ..errors import HaloError, InputError
from ..exchange.transport import launcher_rank, load_transport


def take_over_reporting() -> None:
    """Called before MPI starts: its transport wraps this hook, and lets one rank use it."""
    if launcher_rank() is not None:
        sys.excepthook = _report


def fail(error: HaloError) -> NoReturn:
    report = _report if launcher_rank() is None else sys.excepthook
    report(type(error), error, error.__traceback__)
    sys.exit(2 if isinstance(error, InputError) else 1)


@contextlib.contextmanager
def before_mpi(transport: str | None) -> Iterator[None]:
    """A rank that fails in here still joins the job, so that the others do not wait for it."""
    try:
        yield
    except HaloError:
        if launcher_rank() is not None and transport in (None, "auto", "mpi4jax"):
            with contextlib.suppress(InputError):
                load_transport("mpi4jax")
        raise


def _report(
    kind: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    if isinstance(error, HaloError):
        print(f"error: {error}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)
