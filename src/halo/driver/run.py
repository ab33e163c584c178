"""The loop of a whole run: step, check, record, save, report."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import os
import signal
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..declare.time import step_count
from ..errors import InputError, RunError
from ..model import program_of
from ..output.changes import review_changes
from ..output.checksums import Checked
from ..output.conventions import times_at
from ..output.destination import output_path, require_bounded_output
from ..output.writer import OutputWriter
from ..stepping.reports import require_convergence
from ..stepping.state import State
from .finite import Fault
from .preflight import require_agreement, state_bytes
from .progress import Progress
from .runner import Runner, Saved
from .setup import Setup
from .signals import StopRequest, stop_as_asked

# Enough work in a call to hide what is done between calls, and little enough to heed a signal.
_SECONDS_PER_CALL = 1.0
# To find the very step of a fault, the run goes back: to a copy if the state is small enough to
# keep one, or else to the last checkpoint if that is near enough.
_MOST_SNAPSHOT_BYTES = 2**25
_SNAPSHOT_SECONDS = 1.0
_MOST_REPLAY_SECONDS = 60.0


def run_model(
    setup: Setup,
    output: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    resume: bool = False,
    progress: bool = True,
) -> Path:
    """Run to the end, and return the output's path."""
    model, blocks = setup.model, setup.blocks
    _require_truth_value("overwrite", overwrite)
    _require_truth_value("resume", resume)
    _require_truth_value("progress", progress, " To act between steps, call sim.advance in a loop.")
    if overwrite and resume:
        raise InputError("a run cannot both overwrite and resume", "Choose one.")
    path = output_path(model, output)
    with model._source.blame():
        require_bounded_output(model)
    options = {"the output": str(path), "overwrite": str(overwrite), "resume": str(resume)}
    require_agreement(blocks.transport, options, "have different options")
    writer = OutputWriter(path, model, blocks)
    try:
        writer.claim(overwrite, resume)
        visible = bool(progress) and blocks.transport.process == 0
        with StopRequest() as request, Progress(model, visible) as report:
            received = _Run(setup, writer, report, request).run()
    finally:
        writer.release()
    if received:
        stop_as_asked(received)
    return path


def _require_truth_value(name: str, value: object, advice: str = "") -> None:
    if not isinstance(value, int | np.bool_ | np.integer | None):
        cause = f"{name} is a {type(value).__name__}, and not a truth value"
        raise InputError(cause, f"Give True or False.{advice}")


def _return_freed_memory() -> None:
    """glibc would keep what the compiler has freed, on top of the state."""
    with contextlib.suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


class _Verdict(NamedTuple):
    """What all processes agree on after a call."""

    fault: Fault | None
    signal: int
    seconds: float


class _Run:
    def __init__(
        self, setup: Setup, writer: OutputWriter, progress: Progress, request: StopRequest
    ) -> None:
        self._setup, self._model, self._blocks = setup, setup.model, setup.blocks
        self._writer, self._progress, self._request = writer, progress, request
        self._runner = Runner(setup)
        self._last = step_count(self._model._time)
        self._data: dict[str, Checked] = {}
        self._steps_per_call, self._replay_seconds = 1, 0.0
        self._snapshot: State | None = None
        held = state_bytes(self._model, self._blocks) / writer.processes
        self._is_small = held <= _MOST_SNAPSHOT_BYTES

    def run(self) -> int:
        """Returns the signal that stopped the run, or 0."""
        runner, writer, every = self._runner, self._writer, self._model.checkpoint.every
        # Earlier output stays as it is until the state is made and the step is compiled.
        changes = self._start()
        verdict, series = self._compile()
        if verdict.signal:
            self._progress.say("stopped before the first step. Nothing was changed.")
            return verdict.signal
        writer.begin(bool(changes), runner.state.masks)
        writer.write_series(runner.step, series)
        if changes:
            self._progress.say(f"the model has changed since the checkpoint: {'; '.join(changes)}")
        self._progress.begin(runner.step, self._setup.description, resumed=bool(writer.manifest))
        while True:
            if runner.step == writer.due[0]:
                writer.write_record(runner.recorded(0))
            is_over = not writer.due.size or verdict.signal
            if is_over or (every and runner.step and runner.step % every == 0):
                writer.save(runner.step, runner.shares(), self._data, runner.numbers())
                self._snapshot, self._replay_seconds = None, 0.0
            if is_over:
                break
            to_checkpoint = every - runner.step % every if every else self._last
            verdict = self._advance(
                min(self._steps_per_call, int(writer.due[0]) - runner.step, to_checkpoint)
            )
        if writer.due.size:
            self._progress.say(
                f"stopped by {signal.Signals(verdict.signal).name}, with a checkpoint of step "
                f"{runner.step}. Go on with --resume (resume=True)."
            )
        else:
            self._progress.finish(self._setup.description, writer.records, writer.path)
        return verdict.signal

    def _start(self) -> list[str]:
        """Make the state to step from. Returns how the model differs from the checkpoint's."""
        self._runner.start()
        self._data = self._setup.feed.checksums(self._runner.state)
        if not (manifest := self._writer.manifest):
            return []
        now = self._data
        if any(
            now[key]["length"] != manifest.data[key]["length"] for key in now.keys() & manifest.data
        ):
            now = self._setup.feed.checksums(self._runner.state, manifest.data)
        same = {key: now[key] == each for key, each in manifest.data.items() if key in now}
        changes = review_changes(self._model, manifest.model, same, self._writer.path)
        self._go_back()
        return changes

    def _compile(self) -> tuple[_Verdict, dict[str, NDArray[Any]]]:
        """Take no steps. That compiles the step, and gives the series' first samples."""
        _return_freed_memory()
        series = self._runner.advance(0).series
        _return_freed_memory()
        if (verdict := self._judge(0.0)).fault:
            raise RunError(
                f"{verdict.fault.describe(self._model, f'at step {self._runner.step}')}\n"
                f"  Check its initial value and its walls.{self._of_solves()}"
            )
        return verdict, series

    def _go_back(self) -> None:
        """Return to the last snapshot or checkpoint, or else to the start."""
        if self._snapshot:
            self._runner.restore_copy(self._snapshot)
        elif manifest := self._writer.manifest:
            read = functools.partial(self._writer.checkpoints.read, manifest)
            self._runner.restore(Saved(manifest.step, read, manifest.reports))
        else:
            self._runner.start()

    def _advance(self, steps: int) -> _Verdict:
        runner, first = self._runner, self._runner.step
        if self._is_small and self._replay_seconds > _SNAPSHOT_SECONDS:
            self._snapshot, self._replay_seconds = runner.copy_of_state(), 0.0
        began = time.perf_counter()
        series = runner.advance(steps).series
        steps = runner.step - first
        verdict = self._judge(time.perf_counter() - began)
        self._writer.write_series(first + 1, {name: each[1:] for name, each in series.items()})
        if verdict.fault:
            raise self._explain(verdict.fault, first)
        self._progress.advance(steps, verdict.seconds)
        self._replay_seconds += verdict.seconds
        fitting = steps * _SECONDS_PER_CALL / max(verdict.seconds, 1e-6)
        self._steps_per_call = min(2 ** int(math.log2(max(1, fitting))), runner.most_steps)
        return verdict

    def _judge(self, seconds: float) -> _Verdict:
        require_convergence(program_of(self._model), self._runner.state, self._kept())
        own = min(self._runner.own_faults(), default=None), self._request.signal, seconds
        faults, signals, times = zip(*self._blocks.transport.allgather(own), strict=True)
        return _Verdict(min(filter(None, faults), default=None), max(signals), max(times))

    def _explain(self, fault: Fault, good: int) -> RunError:
        """Find the step at which the fault arose, after `good`, the last known to be finite."""
        runner, bad = self._runner, self._runner.step
        while bad - good > 1 and self._replay_seconds < _MOST_REPLAY_SECONDS:
            self._go_back()
            while runner.step < good:
                runner.advance(min(good - runner.step, runner.most_steps))
            stride = max(1, (bad - good) // 32)
            while good + stride < bad:
                while runner.step < good + stride:
                    runner.advance(good + stride - runner.step)
                if earlier := self._judge(0.0).fault:
                    fault, bad = earlier, runner.step
                else:
                    good = runner.step
        when = f"at step {bad} (t = {times_at(self._model, bad):.12g})"
        if bad - good > 1:
            when += f", though all was finite at step {good}"
        return RunError(
            f"{fault.describe(self._model, when)}\n"
            "  Try a smaller time.dt, and look for a division by zero."
            f"{self._of_solves()}{self._kept()}"
        )

    def _of_solves(self) -> str:
        solved = " or ".join(program_of(self._model).solved)
        return f" The equation for {solved} may also have no solution." if solved else ""

    def _kept(self) -> str:
        manifest = self._writer.manifest
        return f" The checkpoint of step {manifest.step} is kept." if manifest else ""
