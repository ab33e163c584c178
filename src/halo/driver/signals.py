"""Turns SIGINT and SIGTERM into a request to stop, which the run grants between two steps."""

from __future__ import annotations

import signal
import threading
import time
from typing import Any, NoReturn

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_ECHO_SECONDS = 1.0  # a launcher passes on the signal that its ranks have just had themselves


class StopRequest:
    def __init__(self) -> None:
        self.signal, self._since = 0, 0.0
        self._earlier: dict[int, Any] = {}

    def __enter__(self) -> StopRequest:
        if threading.current_thread() is threading.main_thread():
            self._earlier = {number: signal.signal(number, self._note) for number in _SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _note(self, number: int, _: object) -> None:
        if not self.signal:
            self.signal, self._since = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._since > _ECHO_SECONDS:
            raise KeyboardInterrupt  # a second Ctrl-C does not wait


def stop_as_asked(number: int) -> NoReturn:
    """End as the signal would have, but through Python, so that MPI shuts down in order."""
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
