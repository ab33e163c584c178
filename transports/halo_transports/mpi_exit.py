"""Ends the whole job when one rank fails, and prints the cause once.

Left alone, a rank that raises or exits waits in MPI_Finalize for ranks that are waiting for it.
Here it first calls the roll. If every rank is leaving, they all end as Python would. If it failed
and the others do not come, or if one of them turns out to need it, it aborts the job.
"""

from __future__ import annotations

import atexit
import contextlib
import dis
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any, NoReturn

import jax
import numpy as np
from mpi4py import MPI

from halo.errors import InputError

_GRACE_SECONDS = 2.0  # for the others to fail in the same way
_ELECTION_SECONDS = 0.5
_SPIN_SECONDS = 1e-3
_STAYING, _LEAVING = 0, 1

_watched: list[tuple[Any, Any]] = []


def watch(traced: Any, host: Any) -> None:
    """Name the communicators on which a rank that has left would be missed."""
    _watched.append((traced, host))


def meet(host: Any) -> None:
    """A barrier at which a rank that has left answers too, and so learns that it is missed."""
    call, start = _RollCall(host, _STAYING), time.monotonic()
    while call.least() is None:
        # MPI spins while it waits, on a core that the late rank may need.
        if (waited := time.monotonic() - start) > _SPIN_SECONDS:
            time.sleep(min(waited / 10, 0.01))


class _RollCall:
    def __init__(self, communicator: Any, answer: int) -> None:
        self._answer, self._least = np.array([answer]), np.array([answer])
        self._request = communicator.Iallreduce(self._answer, self._least, MPI.MIN)

    def least(self) -> int | None:
        """The least answer, once every rank has given one."""
        return int(self._least[0]) if self._request.Test() else None


class _Exit:
    def __init__(self) -> None:
        self._world = MPI.COMM_WORLD.Clone()
        self._rank, self._size = self._world.Get_rank(), self._world.Get_size()
        self._print_exception, self._exit = sys.excepthook, sys.exit
        self._last_exit: tuple[Any, FrameType] | None = None
        self._has_left = False

    def on_exception(
        self, kind: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        def report() -> None:
            self._print_exception(kind, error, traceback)

        if self._has_left or sys.flags.inspect or MPI.Is_finalized():
            report()
        else:
            self._leave(2 if isinstance(error, InputError) else 1, report)

    def exit(self, status: Any = None, /) -> NoReturn:
        """`sys.exit`, remembered: Python tells an exit handler nothing of the status."""
        if threading.current_thread() is threading.main_thread():
            frame = sys._getframe()
            while frame.f_back:
                frame = frame.f_back
            self._last_exit = status, frame
        self._exit(status)

    def at_exit(self) -> None:
        if self._has_left or MPI.Is_finalized():
            return
        if not (status := _final_status(*self._last_exit) if self._last_exit else 0):
            jax.effects_barrier()  # its last messages may still be on their way
        self._leave(status, None)

    def _leave(self, status: int, report: Callable[[], None] | None) -> None:
        self._has_left, start = True, time.monotonic()
        _flush()
        everyone = _RollCall(self._world, self._rank if report else self._size)
        groups = [_RollCall(host, _LEAVING) for _, host in _watched]
        while (first_to_fail := everyone.least()) is None:
            if status:
                if time.monotonic() - start > _GRACE_SECONDS:
                    self._abort(status, report or self._notice(f"exited with status {status}"))
            elif any(call.least() == _STAYING for call in groups) or self._has_mail():
                self._abort(1, self._notice("exited while other ranks were waiting for it"))
            time.sleep(0.01)
        while any(call.least() is None for call in groups):
            time.sleep(0.001)
        if report and first_to_fail == self._rank:
            report()

    def _has_mail(self) -> bool:
        return any(traced.Iprobe() for traced, _ in _watched)

    def _notice(self, what: str) -> Callable[[], None]:
        return lambda: print(f"halo: rank {self._rank} {what}", file=sys.stderr)

    def _abort(self, status: int, report: Callable[[], None]) -> None:
        # Of the ranks that get here, the lowest speaks. The others wait for it to end them.
        if not self._world.Iprobe():
            for higher in range(self._rank + 1, self._size):
                self._world.Isend(b"", higher).Free()
        deadline = time.monotonic() + _ELECTION_SECONDS
        while time.monotonic() < deadline:
            if self._world.Iprobe():
                time.sleep(20 * _ELECTION_SECONDS)
            time.sleep(0.01)
        try:
            report()
            _flush()
            time.sleep(0.2)  # the launcher drops what it has not yet passed on
        finally:
            MPI.COMM_WORLD.Abort(status)


def _final_status(status: Any, outermost: FrameType) -> int:
    """The status that a call of `sys.exit` is ending the program with. 0 if it was caught."""
    returned = dis.opname[outermost.f_code.co_code[outermost.f_lasti]].startswith("RETURN")
    if returned or not status:
        return 0
    return status % 256 if isinstance(status, int) else 1


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()


def install() -> None:
    """Every rank calls this once, as MPI starts."""
    if MPI.COMM_WORLD.Get_size() > 1:
        guard = _Exit()
        sys.excepthook, sys.exit = guard.on_exception, guard.exit
        atexit.register(guard.at_exit)
