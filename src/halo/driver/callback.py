"""Shows the state to a user's function at each record, and hears whether it stops the run."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from jax import Array

from ..errors import RunError
from ..parallel.transport import Transport
from ..stepping.state import State

Callback = Callable[[State], object]


class Watcher:
    """Every process must call each method alike."""

    def __init__(self, callback: Callback | None, transport: Transport) -> None:
        self._callback, self._transport = callback, transport
        self._failure: Exception | None = None
        self.stops = False
        """Whether the callback has returned True, or has failed, on any process."""

    def show(self, copy_of_state: Callable[[], State]) -> None:
        if self._callback is None:
            return
        state, stops, said = copy_of_state(), True, ""
        try:
            stops = _is_true(self._callback(state))
        except Exception as error:  # the run saves first
            self._failure, said = error, f"{type(error).__name__}: {error}"
        for process, (wish, words) in enumerate(self._transport.allgather((stops, said))):
            self.stops |= wish
            if words and self._failure is None:
                self._failure = RunError(f"the callback failed on process {process}, with {words}")

    def raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure


def _is_true(result: object) -> bool:
    """True, or an array of one 1, as halo's comparisons give. What `plot(...)` returns is not."""
    if isinstance(result, Array | np.ndarray | np.generic):
        return result.size == 1 and result.item() == 1
    return result is True
