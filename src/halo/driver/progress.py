"""A bar on a terminal, plain lines in a log, and a closing line with the rate."""

from __future__ import annotations

import datetime
import logging
import math
import time
from pathlib import Path

import rich.console
import rich.progress

from ..declare.time import run_length, step_count
from ..model import Model
from .signals import stops_on_sigusr1
from .stderr import lossy_stderr

_SHORTEST_SILENCE_SECONDS, _LONGEST_SILENCE_SECONDS = 10, 300


class Progress:
    """Tells the user how a run is going, on standard error."""

    def __init__(self, model: Model, visible: bool, is_first_process: bool = True) -> None:
        self._logs_warnings = is_first_process and not visible
        self._name, self._time = model.name, model._time
        self._last, self._length = step_count(model._time), run_length(model._time)
        self._since_start = self._first_share = 0.0
        self._cells = [axis.cells for axis in model.grid.axes]
        self._first = self._step = 0
        self._stepping_seconds = self._started = self._spoke = 0.0
        self._console = rich.console.Console(
            file=lossy_stderr(), quiet=not visible, markup=False, highlight=False, soft_wrap=True
        )
        self._bar = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.TextColumn("{task.fields[place]}", markup=False),
            rich.progress.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            disable=not (visible and (self._console.is_terminal or self._console.is_jupyter)),
        )
        self._total = None if self._last is None and math.isinf(self._length) else 1
        self._task = self._bar.add_task(_printable(model.name), total=self._total, place="")

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, text: str) -> None:
        self._console.print(_printable(f"{self._name}: {text}"))
        self._spoke = time.perf_counter()

    @property
    def _share(self) -> float:
        """How much of the run is done: by its steps, or else by its time. 0 if neither is known."""
        done, whole = (self._step, self._last) if self._last else (self._since_start, self._length)
        return done / whole if whole else 1.0

    @property
    def _place(self) -> str:
        of = "of at most" if self._time.until else "of"
        if self._last is not None:
            return f"step {self._step} {of} {self._last}"
        place = f"step {self._step}, t = {self._time.start + self._since_start:.6g}"
        return place if self._time.end is None else f"{place} {of} {self._time.end:.6g}"

    def warn(self, text: str) -> None:
        """Say this even if the run is told to be quiet."""
        self.say(text)
        if self._logs_warnings:
            logging.getLogger("halo").warning("halo: %s", _printable(text))

    def begin(self, step: int, setup: str, resumed: bool, since_start: float = 0.0) -> None:
        self._first = self._step = step
        self._since_start, self._started = since_start, time.perf_counter()
        self._first_share = self._share
        self.say(
            f"{'resuming' if resumed else 'starting'} at {self._place}, "
            f"on {' x '.join(map(str, self._cells))} cells ({setup})"
        )
        if stops_on_sigusr1():
            self.say(
                "Open MPI kills its ranks at Ctrl-C or SIGTERM. "
                "To stop with a checkpoint, send SIGUSR1 to mpiexec."
            )
        if not self._bar.disable:
            self._bar.reset(self._task)
            self._bar.update(self._task, completed=self._share, place=self._place)
            self._bar.start()

    def advance(self, steps: int, seconds: float, since_start: float = 0.0) -> None:
        before = self._share
        self._stepping_seconds += seconds
        self._step, self._since_start = self._step + steps, since_start
        share, gone = self._share, self._elapsed
        if not self._bar.disable:
            self._bar.update(self._task, completed=share, place=self._place, refresh=True)
            return
        silence = time.perf_counter() - self._spoke
        if self._total is None:  # ever more rarely
            if silence > min(max(_SHORTEST_SILENCE_SECONDS, gone / 2), _LONGEST_SILENCE_SECONDS):
                self.say(f"{self._place}, {_clock(gone)} gone")
        elif share < 1 and (_tenth(before) < _tenth(share) or silence > _LONGEST_SILENCE_SECONDS):
            left = gone * (1 - share) / max(share - self._first_share, 1e-9)
            self.say(f"{self._place} ({share:.0%}), {_clock(gone)} gone, {_clock(left)} left")

    @property
    def _elapsed(self) -> float:
        return time.perf_counter() - self._started

    def finish(self, setup: str, records: int, path: Path | str) -> None:
        steps = self._step - self._first
        holds = f"({setup}). {holding(records, path)}"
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


def holding(records: int, path: Path | str) -> str:
    return f"{path} holds {_counted(records, 'record')}"


def _tenth(share: float) -> int:
    return math.floor(share * 10 + 1e-12)


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def _printable(text: str) -> str:
    """The text with its control characters spelled out, so that a terminal does not obey them."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _clock(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))
