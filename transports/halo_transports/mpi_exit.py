"""Ends the whole job when one rank fails, and prints the cause once.

Left alone, a rank that raises or exits waits in MPI_Finalize for ranks that are waiting for it.
Here it first asks whether the others are leaving too. If so, they all end as Python would. It
aborts the job if it failed and the others go on, or if one of them turns out to need it.
"""

from __future__ import annotations

import atexit
import time
from typing import Any

import jax
import numpy as np
from mpi4py import MPI

from halo.parallel.job_exit import GRACE_SECONDS, Report, flush, guard, notice, say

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
    """Collects a number from each rank, without blocking."""

    def __init__(self, communicator: Any, answer: int) -> None:
        self._answer, self._least = np.array([answer]), np.array([answer])
        self._request = communicator.Iallreduce(self._answer, self._least, MPI.MIN)

    def least(self) -> int | None:
        """The least answer, once every rank has given one."""
        return int(self._least[0]) if self._request.Test() else None


class _Exit:
    """How a rank leaves once MPI has started."""

    def __init__(self) -> None:
        self._world = MPI.COMM_WORLD.Clone()
        self._rank, self._size = self._world.Get_rank(), self._world.Get_size()

    def leave(self, status: int, report: Report | None) -> None:
        if MPI.Is_finalized():
            if report:
                report()
            return
        if not status:
            jax.effects_barrier()  # its last messages may still be on their way
        start = time.monotonic()
        flush()
        everyone = _RollCall(self._world, self._rank if report else self._size)
        groups = [_RollCall(host, _LEAVING) for _, host in _watched]
        while (first_to_fail := everyone.least()) is None:
            if status:
                if time.monotonic() - start > GRACE_SECONDS:
                    self._abort(
                        status, report or notice(self._rank, f"exited with status {status}")
                    )
            elif any(call.least() == _STAYING for call in groups) or self._has_mail():
                self._abort(1, notice(self._rank, "exited while other ranks were waiting for it"))
            time.sleep(0.01)
        while any(call.least() is None for call in groups):
            time.sleep(0.001)
        if report and first_to_fail == self._rank:
            report()

    def _has_mail(self) -> bool:
        """Whether a compiled program on another rank has sent this one a message."""
        return any(traced.Iprobe() for traced, _ in _watched)

    def _abort(self, status: int, report: Report) -> None:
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
            say(report)
        finally:
            MPI.COMM_WORLD.Abort(status)


def install() -> None:
    """Guard the exit, if the job has several ranks. Every rank calls this as MPI starts."""
    if MPI.COMM_WORLD.Get_size() > 1:
        guard().leave = _Exit().leave
        atexit.register(guard().at_exit)  # again, to come before JAX and MPI shut down
