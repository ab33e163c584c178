"""The loop of a whole run: step, check, record, save, report."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import logging
import math
import os
import signal
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..errors import HaloError, InputError, RunError
from ..model import program_of
from ..output.checkpoint import Manifest
from ..output.checksums import Checked
from ..output.coordinates import is_open_ended
from ..output.destination import output_paths, require_bounded_output
from ..output.memory import MemoryOutput
from ..output.run_writer import RunWriter
from ..output.writer import OutputWriter, Start
from ..stepping.reports import require_convergence
from ..stepping.state import State
from .callback import Callback, Watcher
from .continuity import changes_since, checksums_at_start
from .finite import Fault
from .preflight import require_agreement, state_bytes
from .progress import Progress, holding
from .runner import Runner, Samples, Saved
from .setup import Setup
from .signals import StopRequest, stop_as_asked

if TYPE_CHECKING:
    import xarray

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
    callback: Callback | None = None,
) -> Path:
    """Run to the end, and return the first output's path."""
    _require_truth_value("overwrite", overwrite)
    _require_truth_value("resume", resume)
    if overwrite and resume:
        raise InputError("a run cannot both overwrite and resume", "Choose one.")
    paths = output_paths(setup.model, output)
    options = {"the output": str(paths[0]), "overwrite": str(overwrite), "resume": str(resume)}
    _check_options(setup, options, progress, callback)
    writer = RunWriter(paths, setup.model, setup.blocks, setup.given_step)
    try:
        writer.claim(overwrite, resume)
        received = _run(setup, writer, progress, callback)
    finally:
        writer.release()
    if received:
        stop_as_asked(received)
    return paths[0]


def run_in_memory(
    setup: Setup, *, progress: bool = True, callback: Callback | None = None
) -> xarray.Dataset:
    """Run to the end, and return the first output. No file is written."""
    _check_options(setup, {"the output": "in memory"}, progress, callback)
    if len(program_of(setup.model).outputs) > 1 and setup.blocks.transport.process == 0:
        logging.getLogger("halo").warning(
            "halo: in_memory=True returns only the model's first output, and the others are lost"
        )
    output = MemoryOutput(setup.model, setup.blocks, setup.given_step)
    if received := _run(setup, output, progress, callback):
        stop_as_asked(received)
    return output.dataset()


def _check_options(
    setup: Setup, options: dict[str, str], progress: object, callback: object
) -> None:
    _require_truth_value("progress", progress, " To act at each record, pass it as callback.")
    if not (callback is None or callable(callback)):
        cause = f"callback is of type {type(callback).__name__}, and not a function"
        raise InputError(cause, "Give a function of the state.")
    with setup.model._source.blame():
        require_bounded_output(setup.model)
    options |= {"a callback": str(callback is not None), "the state's step": str(setup.given_step)}
    require_agreement(setup.blocks.transport, options, "have different options")


def _require_truth_value(name: str, value: object, advice: str = "") -> None:
    if not isinstance(value, int | np.bool_ | np.integer | None):
        cause = f"{name} is a {type(value).__name__}, and not a truth value"
        raise InputError(cause, f"Give True or False.{advice}")


def _run(
    setup: Setup, target: RunWriter | MemoryOutput, progress: bool, callback: Callback | None
) -> int:
    transport = setup.blocks.transport
    is_first = transport.process == 0
    visible = bool(progress) and is_first
    with StopRequest() as request, Progress(setup.model, visible, is_first) as report:
        return _Run(setup, target, report, request, Watcher(callback, transport)).run()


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
        self,
        setup: Setup,
        target: RunWriter | MemoryOutput,
        progress: Progress,
        request: StopRequest,
        watcher: Watcher,
    ) -> None:
        self._setup, self._model, self._blocks = setup, setup.model, setup.blocks
        self._program, self._target = program_of(setup.model), target
        self._writer = target if isinstance(target, RunWriter) else None
        self._outputs: Sequence[OutputWriter | MemoryOutput] = (
            target.outputs if isinstance(target, RunWriter) else [target]
        )
        self._progress, self._request, self._watcher = progress, request, watcher
        self._runner = Runner(setup)
        self._data: dict[str, Checked] = {}
        self._steps_per_call, self._replay_seconds = 1, 0.0
        self._snapshot: State | None = None
        processes = len(self._blocks.transport.allgather(None))
        self._is_small = state_bytes(self._model, self._blocks) / processes <= _MOST_SNAPSHOT_BYTES

    @property
    def _manifest(self) -> Manifest | None:
        return self._writer.manifest if self._writer else None

    def run(self) -> int:
        """Returns the signal that stopped the run, or 0."""
        # Earlier output stays as it is until the state is made and the step is compiled.
        changes = self._start()
        verdict, samples = self._compile()
        if verdict.signal:
            self._progress.say("stopped before the first step. Nothing was changed.")
            return verdict.signal
        self._begin(changes, samples)
        try:
            received = self._step_to_the_end()
        except RunError:  # which every process has
            with contextlib.suppress(HaloError):
                self._trim()
            raise
        self._trim()
        self._close(received)
        self._watcher.raise_failure()
        return received

    def _start(self) -> list[str]:
        """Make the state to step from. Returns how the model differs from the checkpoint's."""
        self._runner.start()
        if not self._writer:
            return []
        setup, start, manifest = self._setup, self._runner.state, self._manifest
        self._data = checksums_at_start(setup, start, self._writer.given_step is not None)
        if not manifest:
            return []
        changes = changes_since(manifest, setup, start, self._data, self._writer.path)
        self._go_back()
        return changes

    def _compile(self) -> tuple[_Verdict, Samples]:
        """Take no steps. That compiles the step, and gives the series' first samples."""
        _return_freed_memory()
        samples = self._runner.advance(0)
        _return_freed_memory()
        if (verdict := self._judge(0.0)).fault:
            raise RunError(
                f"{verdict.fault.describe(self._model, f'at step {self._runner.step}')}\n"
                f"  Check its initial value and its walls.{self._of_solves()}"
            )
        return verdict, samples

    def _begin(self, changes: list[str], samples: Samples) -> None:
        runner = self._runner
        if isinstance(self._target, MemoryOutput):
            self._target.write_masks(runner.state.masks)
        else:
            start = Start(runner.time, bool(changes), self._are_due(), runner.is_at_end)
            self._target.begin(start, runner.state.masks)
        for output in self._outputs:
            output.write_series(runner.step, *samples)
        if changes:
            self._progress.warn(f"the model has changed since the checkpoint: {'; '.join(changes)}")
        is_resumed = bool(self._manifest)
        self._progress.begin(runner.step, self._setup.description, is_resumed, runner.now.elapsed)

    def _are_due(self) -> list[bool]:
        """For each output, whether it records the present step."""
        runner = self._runner
        return [
            runner.step in (runner.first_step, output.step_to_keep)
            or runner.is_at(recording.interval)
            or runner.is_at_end
            for output, recording in zip(self._outputs, self._program.outputs, strict=False)
        ]

    def _step_to_the_end(self) -> int:
        """Or until a signal comes, which it returns, or the callback stops the run."""
        runner, program, received = self._runner, self._program, 0
        intervals = [program.checkpoints, *(each.interval for each in program.outputs)]
        resumed_step = runner.step if self._manifest else None
        while True:
            are_due = self._are_due()
            for number, output in enumerate(self._outputs):
                if are_due[number]:
                    since = runner.period_start(number)
                    output.write_record(runner.recorded(number), runner.step, runner.time, since)
            if are_due[0] and runner.step != resumed_step:  # which the earlier run has shown
                self._watcher.show(runner.copy_of_state)
            is_over = runner.is_at_end or received or self._watcher.stops
            if is_over or (runner.step > runner.first_step and runner.is_at(program.checkpoints)):
                self._save()
            if is_over:
                return received
            most = min(self._steps_per_call, runner.steps_left, *map(runner.steps_to, intervals))
            received = self._advance(most).signal

    def _save(self) -> None:
        runner = self._runner
        if self._writer:
            self._writer.save(
                runner.step, runner.time, runner.shares(), self._data, runner.numbers()
            )
            self._snapshot, self._replay_seconds = None, 0.0

    def _trim(self) -> None:
        """A run that knows its records keeps their room, unless the callback has ended it."""
        if is_open_ended(self._model) or self._watcher.stops:
            for output in self._outputs:
                output.trim()

    def _close(self, received: int) -> None:
        runner, say = self._runner, self._progress.say
        if not runner.is_at_end:
            by = signal.Signals(received).name if received else "the callback"
            if self._writer:
                go_on = "Go on with --resume (resume=True)."
                say(f"stopped by {by}, with a checkpoint of step {runner.step}. {go_on}")
            else:
                say(f"stopped by {by} at step {runner.step}")
            return
        if until := self._model._time.until:
            outcome = "is true" if runner.has_met_until else "is still false at the end,"
            say(f"time.until ({until}) {outcome} at step {runner.step} (t = {runner.time:.12g})")
        first, *others = self._outputs
        self._progress.finish(self._setup.description, first.records, first.path)
        for each in others:
            say(holding(each.records, each.path))

    def _go_back(self) -> None:
        """Return to the last snapshot or checkpoint, or else to the start."""
        if self._snapshot:
            self._runner.restore_copy(self._snapshot)
        elif self._writer and (manifest := self._manifest):
            read = functools.partial(self._writer.checkpoints.read, manifest)
            first_step = manifest.given_step or 0
            self._runner.restore(Saved(manifest.step, read, manifest.reports, first_step))
        else:
            self._runner.start()

    def _advance(self, steps: int) -> _Verdict:
        runner, first = self._runner, self._runner.step
        if self._is_small and self._replay_seconds > _SNAPSHOT_SECONDS:
            self._snapshot, self._replay_seconds = runner.copy_of_state(), 0.0
        began = time.perf_counter()
        try:
            times, series = runner.advance(steps)
        except RunError as error:
            raise RunError(f"{error}{self._kept()}") from None
        steps = runner.step - first
        verdict = self._judge(time.perf_counter() - began)
        for output in self._outputs:
            output.write_series(first + 1, times[1:], {n: each[1:] for n, each in series.items()})
        if verdict.fault:
            raise self._explain(verdict.fault, first)
        if runner.is_until_nan:
            raise RunError(
                f"time.until is not a number after step {runner.step} (t = {runner.time:.12g})\n"
                f"  Look for the root of a negative value, or 0/0.{self._kept()}"
            )
        self._progress.advance(steps, verdict.seconds, runner.now.elapsed)
        self._replay_seconds += verdict.seconds
        fitting = steps * _SECONDS_PER_CALL / max(verdict.seconds, 1e-6)
        self._steps_per_call = min(2 ** int(math.log2(max(1, fitting))), runner.most_steps)
        return verdict

    def _judge(self, seconds: float) -> _Verdict:
        require_convergence(self._program, self._runner.state, self._kept())
        own = min(self._runner.own_faults(), default=None), self._request.signal, seconds
        faults, signals, times = zip(*self._blocks.transport.allgather(own), strict=True)
        return _Verdict(min(filter(None, faults), default=None), max(signals), max(times))

    def _explain(self, fault: Fault, good: int) -> RunError:
        """Find the step at which the fault arose, after `good`, the last known to be finite."""
        runner, bad = self._runner, self._runner.step
        bad_time = runner.time
        while bad - good > 1 and self._replay_seconds < _MOST_REPLAY_SECONDS:
            self._go_back()
            while runner.step < good:
                runner.advance(min(good - runner.step, runner.most_steps))
            stride = max(1, (bad - good) // 32)
            while good + stride < bad:
                while runner.step < good + stride:
                    runner.advance(good + stride - runner.step)
                if earlier := self._judge(0.0).fault:
                    fault, bad, bad_time = earlier, runner.step, runner.time
                else:
                    good = runner.step
        when = f"at step {bad} (t = {bad_time:.12g})"
        if bad - good > 1:
            when += f", though all was finite at step {good}"
        return RunError(
            f"{fault.describe(self._model, when)}\n"
            "  Try a smaller time.dt, and look for a division by zero."
            f"{self._of_solves()}{self._kept()}"
        )

    def _of_solves(self) -> str:
        solved = " or ".join(self._program.solved)
        return f" The equation for {solved} may also have no solution." if solved else ""

    def _kept(self) -> str:
        manifest = self._manifest
        return f" The checkpoint of step {manifest.step} is kept." if manifest else ""
