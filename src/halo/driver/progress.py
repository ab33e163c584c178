"""A bar on a terminal, plain lines in a log, and a closing line with the rate."""

from __future__ import annotations

import datetime
import math
import time
from pathlib import Path

import rich.console
import rich.progress

from ..declare.settings import step_count
from ..model import Model

_LONGEST_SILENCE_SECONDS = 300


class Progress:
    def __init__(self, model: Model, visible: bool) -> None:
        self._name, self._total = model.name, step_count(model.time)
        self._cells = [axis.cells for axis in model.grid.axes]
        self._first = self._step = 0
        self._stepping_seconds = self._started = self._spoke = 0.0
        self._console = rich.console.Console(
            stderr=True, quiet=not visible, markup=False, highlight=False, soft_wrap=True
        )
        self._bar = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            disable=not (visible and (self._console.is_terminal or self._console.is_jupyter)),
        )
        self._task = self._bar.add_task(model.name, total=self._total)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, text: str) -> None:
        self._console.print(f"{self._name}: {text}")
        self._spoke = time.perf_counter()

    def begin(self, step: int, setup: str, resumed: bool) -> None:
        self._first = self._step = step
        self._started = time.perf_counter()
        self.say(
            f"{'resuming' if resumed else 'starting'} at step {step} of {self._total}, "
            f"on {' x '.join(map(str, self._cells))} cells ({setup})"
        )
        if not self._bar.disable:
            self._bar.reset(self._task, completed=step)
            self._bar.start()

    def advance(self, steps: int, seconds: float) -> None:
        self._stepping_seconds += seconds
        before, self._step = self._step, self._step + steps
        if not self._bar.disable:
            self._bar.update(self._task, completed=self._step, refresh=True)
            return
        is_next_tenth = before * 10 // self._total < self._step * 10 // self._total
        is_overdue = time.perf_counter() - self._spoke > _LONGEST_SILENCE_SECONDS
        if self._step < self._total and (is_next_tenth or is_overdue):
            left = self._elapsed * (self._total - self._step) / (self._step - self._first)
            self.say(
                f"step {self._step} of {self._total} ({self._step / self._total:.0%}), "
                f"{_clock(self._elapsed)} gone, {_clock(left)} left"
            )

    @property
    def _elapsed(self) -> float:
        return time.perf_counter() - self._started

    def finish(self, setup: str, records: int, path: Path) -> None:
        steps = self._step - self._first
        rate = steps / self._stepping_seconds if steps else 0
        millions = rate * math.prod(self._cells) / 1e6
        self.say(
            f"{steps} step{'s' * (steps != 1)} in {self._elapsed:.1f} s, "
            f"at {rate:,.{int(rate < 100)}f} steps/s "
            f"or {millions:{',.1f' if millions >= 0.1 else '.2g'}} million cell-steps/s ({setup}). "
            f"{path} holds {records} record{'s' * (records > 1)}"
        )


def _clock(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))
