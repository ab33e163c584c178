"""Ends an MPI job when one rank fails, even before MPI has started. Imports no MPI itself.

It learns how this process is ending: by an exception, by `sys.exit`, or in the ordinary way.
What to do then is up to `leave`, which the MPI transport replaces once the ranks can talk.
"""

from __future__ import annotations

import atexit
import contextlib
import dis
import functools
import os
import stat
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any, NoReturn

from ..errors import InputError
from .transport import launcher_rank

Report = Callable[[], None]
"""Prints the cause of a failure."""

GRACE_SECONDS = 2.0  # for other ranks to fail in the same way
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_NTASKS")


def _leave_unheard(status: int, report: Report | None) -> None:
    """The ranks cannot talk yet. The lower speak sooner, and the first to do so ends the rest."""
    if not status:
        return
    rank = launcher_rank() or 0
    time.sleep(rank and GRACE_SECONDS + 0.3 * min(rank - 1, 10))
    say(report or notice(rank, f"exited with status {status}"))
    if (mpi := sys.modules.get("mpi4py.MPI")) and mpi.Is_initialized() and not mpi.Is_finalized():
        mpi.COMM_WORLD.Abort(status)
    # Other launchers end the job when a rank fails. MPICH's must be asked to, in PMI's words.
    with contextlib.suppress(KeyError, ValueError, OSError):
        if stat.S_ISSOCK(os.fstat(launcher := int(os.environ["PMI_FD"])).st_mode):
            os.write(launcher, f"cmd=abort exitcode={status}\n".encode())
            time.sleep(GRACE_SECONDS)


class Guard:
    def __init__(self) -> None:
        self.leave: Callable[[int, Report | None], None] = _leave_unheard
        self._print_exception, self._exit = sys.excepthook, sys.exit
        self._last_exit: tuple[Any, FrameType] | None = None
        self._has_left = False
        sys.excepthook, sys.exit = self._on_exception, self._remember_exit

    def fail(self, status: int, report: Report) -> None:
        if self._has_left or sys.flags.inspect:
            report()
        else:
            self._has_left = True
            self.leave(status, report)

    def at_exit(self) -> None:
        if not self._has_left:
            self._has_left = True
            self.leave(_final_status(*self._last_exit) if self._last_exit else 0, None)

    def _on_exception(
        self, kind: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        report = functools.partial(self._print_exception, kind, error, traceback)
        self.fail(2 if isinstance(error, InputError) else 1, report)

    def _remember_exit(self, status: Any = None, /) -> NoReturn:
        """Python tells an exit handler nothing of the status."""
        if threading.current_thread() is threading.main_thread():
            frame = sys._getframe()
            while frame.f_back:
                frame = frame.f_back
            self._last_exit = status, frame
        self._exit(status)


def _final_status(status: Any, outermost: FrameType) -> int:
    """The status that a call of `sys.exit` is ending the program with. 0 if it was caught."""
    returned = dis.opname[outermost.f_code.co_code[outermost.f_lasti]].startswith("RETURN")
    if returned or not status:
        return 0
    return status % 256 if isinstance(status, int) else 1


def notice(rank: int, what: str) -> Report:
    return lambda: print(f"halo: rank {rank} {what}", file=sys.stderr)


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()


def say(report: Report) -> None:
    """Before an abort, at which the launcher drops what it has not yet passed on."""
    report()
    flush()
    time.sleep(0.2)


@functools.cache
def guard() -> Guard:
    made = Guard()
    atexit.register(made.at_exit)
    return made


def guard_if_in_job() -> Guard | None:
    """Does nothing to a process that no launcher started, or that is its job's only rank."""
    size = next((os.environ[name] for name in _SIZE_VARIABLES if name in os.environ), "1")
    is_in_job = guard.cache_info().currsize or (launcher_rank() is not None and size != "1")
    return guard() if is_in_job else None
