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

from ..declare.outline import outline
from ..declare.settings import step_count
from ..errors import InputError, RunError
from ..model import Model
from ..output.checkpoint import Manifest
from ..output.conventions import times_at
from ..output.identity import changes_since, identity_of
from ..output.writer import Output, output_path, require_bounded_output
from .finite import Fault
from .preflight import require_agreement, state_bytes
from .progress import Progress
from .runner import Loader, Runner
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
    if overwrite and resume:
        raise InputError("a run cannot both overwrite and resume", "Choose one.")
    path = output_path(model, output)
    with model._source.blame():
        require_bounded_output(model)
    options = {"the output": str(path), "overwrite": str(overwrite), "resume": str(resume)}
    require_agreement(blocks.transport, options, "have different options")
    store = Output(path, model, blocks)
    try:
        manifest = store.claim(overwrite, resume)
        visible = progress and blocks.transport.process == 0
        with StopRequest() as request, Progress(model, visible) as report:
            received = _Run(setup, store, report, request, manifest).run()
    finally:
        store.release()
    if received:
        stop_as_asked(received)
    return path


def record_steps(model: Model, first: int) -> NDArray[np.int64]:
    """Step 0, every multiple of `every`, and the last step, once each. None before `first`."""
    last = step_count(model.time)
    every = model.output.every or last + 1
    return np.append(np.arange(-(-first // every) * every, last, every), last)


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
        output: Output,
        progress: Progress,
        request: StopRequest,
        manifest: Manifest | None,
    ) -> None:
        self._description, self._output, self._progress = setup.description, output, progress
        self._model, self._blocks = setup.model, setup.blocks
        self._request, self._saved = request, manifest
        self._runner = Runner(setup)
        self._last = step_count(self._model.time)
        self._due = record_steps(self._model, manifest.step if manifest else 0)
        self._records = manifest.records if manifest else 0
        self._steps_per_call, self._replay_seconds = 1, 0.0
        self._snapshot: tuple[int, Loader] | None = None
        held = state_bytes(self._model, self._blocks) / output.processes
        self._is_small = held <= _MOST_SNAPSHOT_BYTES

    def run(self) -> int:
        """Returns the signal that stopped the run, or 0."""
        runner, every = self._runner, self._model.checkpoint.every
        verdict, series = self._prepare()
        if verdict.signal:
            self._progress.say("stopped before the first step. Nothing was changed.")
            return verdict.signal
        self._begin(series)
        while True:
            records_before = self._records
            if runner.step == self._due[0]:
                self._output.write_record(self._records, runner.recorded())
                self._records += 1
                self._due = self._due[1:]
            is_over = not self._due.size or verdict.signal
            if is_over or (every and runner.step and runner.step % every == 0):
                self._save(records_before)
            if is_over:
                break
            to_checkpoint = every - runner.step % every if every else self._last
            verdict = self._advance(
                min(self._steps_per_call, int(self._due[0]) - runner.step, to_checkpoint)
            )
        if self._due.size:
            self._progress.say(
                f"stopped by {signal.Signals(verdict.signal).name}, with a checkpoint of step "
                f"{runner.step}. Go on with --resume (resume=True)."
            )
        else:
            self._progress.finish(self._description, self._records, self._output.path)
        return verdict.signal

    def _prepare(self) -> tuple[_Verdict, dict[str, NDArray[Any]]]:
        """Earlier output stays as it is until the state is made and the step is compiled."""
        self._go_back()
        _return_freed_memory()
        series = self._runner.advance(0)
        _return_freed_memory()
        if (verdict := self._judge(0.0)).fault:
            raise RunError(
                f"{verdict.fault.describe(self._model, f'at step {self._runner.step}')}\n"
                "  Check its initial value and its walls."
            )
        return verdict, series

    def _begin(self, series: dict[str, NDArray[Any]]) -> None:
        self._output.begin(self._due, self._saved)
        self._output.write_series(self._runner.step, series)
        if self._saved and (changes := changes_since(self._model, self._saved)):
            self._progress.say(f"the model has changed since the checkpoint: {changes}")
        self._progress.begin(self._runner.step, self._description, resumed=bool(self._saved))

    def _go_back(self) -> None:
        """To the last snapshot or checkpoint, or else to the start."""
        if self._snapshot:
            self._runner.restore(*self._snapshot)
        elif self._saved:
            load = functools.partial(self._output.checkpoints.load, self._saved)
            self._runner.restore(self._saved.step, load)
        else:
            self._runner.start()

    def _advance(self, steps: int) -> _Verdict:
        runner, first = self._runner, self._runner.step
        if self._is_small and self._replay_seconds > _SNAPSHOT_SECONDS:
            self._snapshot, self._replay_seconds = (first, runner.snapshot()), 0.0
        began = time.perf_counter()
        series = runner.advance(steps)
        verdict = self._judge(time.perf_counter() - began)
        self._output.write_series(first, series)
        if verdict.fault:
            raise self._explain(verdict.fault, first)
        self._progress.advance(steps, verdict.seconds)
        self._replay_seconds += verdict.seconds
        fitting = steps * _SECONDS_PER_CALL / max(verdict.seconds, 1e-6)
        self._steps_per_call = min(2 ** int(math.log2(max(1, fitting))), runner.most_steps)
        return verdict

    def _judge(self, seconds: float) -> _Verdict:
        own = min(self._runner.own_faults(), default=None), self._request.signal, seconds
        faults, signals, times = zip(*self._blocks.transport.allgather(own), strict=True)
        return _Verdict(min(filter(None, faults), default=None), max(signals), max(times))

    def _save(self, records: int) -> None:
        step = self._runner.step
        if self._saved and self._saved.step == step:
            return
        self._output.flush(self._records)
        clock = float(times_at(self._model, step))
        manifest = Manifest(
            step, clock, records, identity_of(self._model), outline(self._model), []
        )
        self._output.checkpoints.save(manifest, self._runner.shares())
        self._saved, self._snapshot, self._replay_seconds = manifest, None, 0.0

    def _explain(self, fault: Fault, good: int) -> RunError:
        """`good` is the last step known to be finite."""
        runner, bad = self._runner, self._runner.step
        while bad - good > 1 and self._replay_seconds < _MOST_REPLAY_SECONDS:
            self._go_back()
            while runner.step < good:
                runner.advance(min(good - runner.step, runner.most_steps))
            stride = max(1, (bad - good) // 32)
            while good + stride < bad:
                runner.advance(stride)
                if earlier := self._judge(0.0).fault:
                    fault, bad = earlier, runner.step
                else:
                    good = runner.step
        when = f"at step {bad} (t = {times_at(self._model, bad):g})"
        if bad - good > 1:
            when += f", though all was finite at step {good}"
        kept = f" The checkpoint of step {self._saved.step} is kept." if self._saved else ""
        return RunError(
            f"{fault.describe(self._model, when)}\n"
            f"  Try a smaller time.dt, and look for a division by zero.{kept}"
        )
