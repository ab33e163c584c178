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
import signal
import stat
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any, NoReturn

from ..errors import InputError
from .launcher import SLURM, launched_job, launcher_rank

Report = Callable[[], None]
"""Prints the cause of a failure."""

GRACE_SECONDS = 2.0  # for other ranks to fail in the same way


def _leave_before_mpi(status: int, report: Report | None) -> None:
    """End the job while the ranks cannot talk yet.

    Higher ranks wait longer to report. If all fail alike, the first report ends the others.
    """
    if not status:
        return
    rank = launcher_rank() or 0
    if rank > 0:
        time.sleep(GRACE_SECONDS + 0.3 * min(rank - 1, 10))
    say(report or notice(rank, f"exited with status {status}"))
    mpi = sys.modules.get("mpi4py.MPI")  # the user's script may have started it
    if mpi and mpi.Is_initialized() and not mpi.Is_finalized() and mpi.COMM_WORLD.Get_size() > 1:
        mpi.COMM_WORLD.Abort(status)
    # Other launchers end the job when a rank fails. MPICH's must be asked to, in PMI's words.
    with contextlib.suppress(KeyError, ValueError, OSError):
        if stat.S_ISSOCK(os.fstat(launcher := int(os.environ["PMI_FD"])).st_mode):
            os.write(launcher, f"cmd=abort exitcode={status}\n".encode())
            time.sleep(GRACE_SECONDS)


class Guard:
    """Wraps `sys.excepthook` and `sys.exit`, and calls `leave` once as the process ends."""

    def __init__(self) -> None:
        self.leave: Callable[[int, Report | None], None] = _leave_before_mpi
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
        if isinstance(error, KeyboardInterrupt):
            self.fail(128 + signal.SIGINT, report)
        else:
            self.fail(2 if isinstance(error, InputError) else 1, report)

    def _remember_exit(self, status: Any = None, /) -> NoReturn:
        """Note the status and exit, since Python does not tell an exit handler the status."""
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
    """Report, and give the launcher time to pass that on. An abort drops what is left."""
    report()
    flush()
    time.sleep(0.2)


@functools.cache
def guard() -> Guard:
    made = Guard()
    atexit.register(made.at_exit)
    return made


def guard_if_in_job() -> Guard | None:
    """Guard this process if it is one of several MPI ranks. Leave any other process alone."""
    job = launched_job()
    has_other_ranks = job is not None and job.launcher != SLURM and job.least_size > 1
    is_guarded = guard.cache_info().currsize > 0
    return guard() if has_other_ranks or is_guarded else None
