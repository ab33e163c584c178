"""Turns SIGINT and SIGTERM into a request to stop, which the run grants between two steps."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

from ..parallel.launcher import OPEN_MPI, launched_job

# When Open MPI's mpiexec gets SIGINT or SIGTERM, it kills its ranks at once. It passes these
# stand-ins on unharmed. The command sets the variable in ranks to which it will send them.
STAND_INS: dict[int, int] = {signal.SIGTERM: signal.SIGUSR1, signal.SIGINT: signal.SIGUSR2}
STAND_INS_VARIABLE = "HALO_SIGNAL_STAND_INS"

_ECHO_SECONDS = 1.0  # a launcher passes on the signal that its ranks have just had themselves


class StopRequest:
    """A context in which the first signal is only noted in `signal`, and told to `on_signal`."""

    def __init__(self, on_signal: Callable[[int], None] | None = None) -> None:
        self.signal, self._since, self._on_signal = 0, 0.0, on_signal
        self._earlier: dict[int, Any] = {}
        self._meanings: dict[int, int] = {number: number for number in STAND_INS}
        if STAND_INS_VARIABLE in os.environ:
            self._meanings |= {stand_in: number for number, stand_in in STAND_INS.items()}
        elif stops_on_sigusr1():
            self._meanings[signal.SIGUSR1] = signal.SIGUSR1

    def __enter__(self) -> StopRequest:
        if threading.current_thread() is threading.main_thread():
            self._earlier = {number: signal.signal(number, self._note) for number in self._meanings}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _note(self, number: int, _: object) -> None:
        if not self.signal:
            self.signal, self._since = self._meanings[number], time.monotonic()
            if self._on_signal:
                self._on_signal(self.signal)
        elif number == signal.SIGINT and time.monotonic() - self._since > _ECHO_SECONDS:
            raise KeyboardInterrupt  # a second Ctrl-C does not wait


def stops_on_sigusr1() -> bool:
    """Whether the user's own Open MPI mpiexec started this rank, which has no use for SIGUSR1."""
    job = launched_job()
    if job is None or job.launcher != OPEN_MPI or STAND_INS_VARIABLE in os.environ:
        return False
    handler = signal.getsignal(signal.SIGUSR1)
    return handler == signal.SIG_DFL or isinstance(getattr(handler, "__self__", None), StopRequest)


def stop_as_asked(number: int) -> NoReturn:
    """End as the signal would have, but through Python, so that MPI shuts down in order."""
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    raise SystemExit(128 + number)
