"""A bar on a terminal, a line for each tenth in a log, and a closing line with the rate."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.console
import rich.progress

from ..model.model import Model
from ..model.settings import step_count


class Progress:
    def __init__(self, model: Model, visible: bool) -> None:
        self._name, self._total, self._done = model.name, step_count(model.time), 0
        self._cells = math.prod(axis.cells for axis in model.grid.axes)
        self._stepping_seconds, self._started = 0.0, time.perf_counter()
        self._console = rich.console.Console(
            stderr=True, quiet=not visible, markup=False, highlight=False, soft_wrap=True
        )
        self._live = self._console.is_terminal or self._console.is_jupyter
        self._bar = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            disable=not (visible and self._live),
        )
        self._task = self._bar.add_task(model.name, total=self._total)

    def __enter__(self) -> Progress:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    @contextmanager
    def stepping(self, steps: int) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._stepping_seconds += time.perf_counter() - began
        before, self._done = self._done, self._done + steps
        self._bar.update(self._task, completed=self._done, refresh=True)
        if not self._live and before * 10 // self._total < self._done * 10 // self._total < 10:
            self._console.print(
                f"{self._name}: step {self._done} of {self._total} "
                f"({self._done / self._total:.0%}), {self._elapsed:.1f} s"
            )

    @property
    def _elapsed(self) -> float:
        return time.perf_counter() - self._started

    def close(self, details: str) -> None:
        rate = self._done / self._stepping_seconds if self._done else 0
        self._console.print(
            f"{self._name}: {self._done} steps in {self._elapsed:.1f} s, "
            f"at {rate:,.{int(rate < 100)}f} steps/s "
            f"or {rate * self._cells / 1e6:,.1f} million cell-steps/s {details}"
        )
