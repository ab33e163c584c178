"""A bar on a terminal, plain lines in a log, and a closing line with the rate."""

from __future__ import annotations

import datetime
import math
import time
from pathlib import Path

import rich.console
import rich.progress

from ..declare.time import step_count
from ..model import Model
from .signals import stops_on_sigusr1
from .stderr import lossy_stderr

_LONGEST_SILENCE_SECONDS = 300


class Progress:
    """Tells the user how a run is going, on standard error."""

    def __init__(self, model: Model, visible: bool) -> None:
        self._name, self._total = model.name, step_count(model._time)
        self._cells = [axis.cells for axis in model.grid.axes]
        self._first = self._step = 0
        self._stepping_seconds = self._started = self._spoke = 0.0
        self._console = rich.console.Console(
            file=lossy_stderr(), quiet=not visible, markup=False, highlight=False, soft_wrap=True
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
        self._task = self._bar.add_task(_printable(model.name), total=self._total)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, text: str) -> None:
        self._console.print(_printable(f"{self._name}: {text}"))
        self._spoke = time.perf_counter()

    def begin(self, step: int, setup: str, resumed: bool) -> None:
        self._first = self._step = step
        self._started = time.perf_counter()
        self.say(
            f"{'resuming' if resumed else 'starting'} at step {step} of {self._total}, "
            f"on {' x '.join(map(str, self._cells))} cells ({setup})"
        )
        if stops_on_sigusr1():
            self.say(
                "Open MPI kills its ranks at Ctrl-C or SIGTERM. "
                "To stop with a checkpoint, send SIGUSR1 to mpiexec."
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
        holds = f"({setup}). {path} holds {_counted(records, 'record')}"
        if not steps:
            self.say(f"done in {self._elapsed:.1f} s, with no steps {holds}")
            return
        rate = steps / self._stepping_seconds
        millions = rate * math.prod(self._cells) / 1e6
        rate_text = f"{rate:,.1f}" if rate < 100 else f"{rate:,.0f}"
        millions_text = f"{millions:.2g}" if millions < 0.1 else f"{millions:,.1f}"
        self.say(
            f"{_counted(steps, 'step')} in {self._elapsed:.1f} s, at {rate_text} steps/s "
            f"or {millions_text} million cell-steps/s {holds}"
        )


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def _printable(text: str) -> str:
    """The text with its control characters spelled out, so that a terminal does not obey them."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _clock(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))
