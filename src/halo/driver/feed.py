"""A model's data on its blocks: what is held, what is streamed, and how far that lets it step."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from ..declare.time import time_tolerance
from ..errors import RunError
from ..files.data import Data
from ..jax_support.words import sum_of_words
from ..model import Model, program_of
from ..output.checksums import Checked, add_up
from ..parallel.blocks import Blocks
from ..stepping.reports import require_convergence
from ..stepping.state import State, elapsed
from ..stepping.step_length import ComingStep, improper_step
from .data_checksums import initial_checksum, input_checksum
from .inputs import InputReader, Loaded
from .streams import Streams, Windows


class Supply(NamedTuple):
    """What the next call of the time loop can count on."""

    windows: Windows
    horizon: float
    """The time since the start up to which every input that it reads is at hand."""
    steps: float
    """How many steps end by then, if their length is fixed. It may be infinite."""
    step_length: float
    """About how long they are."""


class Feed:
    """Making one reads nothing. Every process must call each method alike."""

    def __init__(self, model: Model, blocks: Blocks) -> None:
        self._model, self._blocks, self._program = model, blocks, program_of(model)
        self.readers = {name: InputReader(model, blocks, name) for name in self._program.inputs}
        self.streams = Streams(each for each in self.readers.values() if each.is_streamed)

    @property
    def bytes_held(self) -> int:
        """By this process. A simulation keeps what is not streamed, and a state has a copy."""
        streams = self.streams.by_name
        return sum(
            streams[name].bytes_held
            if name in streams
            else 2 * max(1, each.held) * each.record_bytes
            for name, each in self.readers.items()
        )

    def load(self) -> dict[str, Loaded]:
        """Each input. Of one that is streamed, that is its first window, with all its gaps."""
        streams = self.streams.by_name
        return {
            name: streams[name].survey() if name in streams else reader.load()
            for name, reader in self.readers.items()
        }

    def supply(self, state: State, until: float | None = None) -> Supply:
        """The records for a state's next steps. The first of them ends at `until`, if known."""
        now, dt = elapsed(state), state.timing[1]
        # A window that rounding left just short of `until` would be asked for again and again.
        end = now + dt if dt else (until or now) * (1 + 1e-13)
        windows, horizon = self.streams.cover(state.inputs, now, end)
        if dt is None:
            assert state.clock.lengths is not None
            horizon = min([horizon, *self._last_times(state).values()])
            horizon += time_tolerance(self._model._time)
            return Supply(windows, horizon, math.inf, 2 * float(state.clock.lengths[0]))
        if math.isinf(horizon):
            return Supply(windows, horizon, math.inf, dt)
        # The last step may end after the last record, if it reads only earlier times.
        return Supply(windows, horizon, max(1, math.floor((horizon - now) / dt + 1e-9)), dt)

    def _last_times(self, state: State) -> dict[str, float]:
        """The time of the last record at hand, of each input that steps read and that ends."""
        last = {}
        for name in sorted(self._program.read_while_running):
            if (reader := self.readers[name]).times and not reader.period:
                count = len(state.inputs[name]) if name in state.inputs else len(reader.times)
                last[name] = reader.times[count - 1]
        return last

    def ends(self, state: State) -> bool:
        """Whether steps read an input that has a last record."""
        return bool(self._last_times(state))

    def end_of(self, coming: ComingStep, state: State) -> float:
        """When a step ends that a loop has halted before. Raises RunError if none can take it."""
        time, until = self._model._time, float(sum_of_words(coming.end))
        describe = self._program.matcher.timeline.describe
        if math.isnan(until):
            require_convergence(self._program, state)
            raise improper_step(float(coming.asked), int(state.step), float(state.time))
        for name, last in self._last_times(state).items():
            if last + time_tolerance(time) >= until:
                continue
            if last < self.readers[name].times[-1]:
                raise RunError(
                    f"step {int(state.step) + 1} needs {name} at {describe(until)}, and halo holds "
                    "only its records up to the model's end\n  Extend time.end."
                )
            raise RunError(
                f"step {int(state.step) + 1} needs {name} at {describe(until)}, "
                f"and its records end at {describe(last)}\n"
                "  Extend the data, or end the run within it with time.end."
            )
        return until

    def checksums(
        self, start: State, earlier: Mapping[str, Checked] | None = None
    ) -> dict[str, Checked]:
        """For each input and each field's initial data, by its key. `start` is the initial state.

        Records that an input has gained since the `earlier` checksums are left out.
        """
        model, lengths, own = self._model, {}, {}
        for name in model.inputs:
            key, reader = f"inputs.{name}", self.readers[name]
            lengths[key] = len(start.inputs[name]) if name in start.inputs else reader.needed
            if earlier and key in earlier:
                lengths[key] = earlier[key]["length"]
            lengths[key] = min(lengths[key], len(reader.times))
            own[key] = self._input_checksum(start, reader, lengths[key])
        for name, field in model.fields.items():
            if isinstance(field.initial, Data):
                key = f"fields.{name}.initial"
                lengths[key], own[key] = 0, initial_checksum(model, self._blocks, start, name)
        totals = add_up(self._blocks.transport.allgather(own))
        return {key: Checked(length=lengths[key], checksum=totals[key]) for key in own}

    def _input_checksum(self, start: State, reader: InputReader, records: int) -> int:
        if reader.name not in start.inputs:
            return self.streams.by_name[reader.name].checksum(records)
        blocks = self._blocks.transport.fetch(start.inputs[reader.name])
        if not reader.times:
            return input_checksum(reader, blocks)
        held = min(records, len(start.inputs[reader.name]))
        total = input_checksum(reader, {rank: each[:held] for rank, each in blocks.items()})
        later = reader.parts(held, records)
        return total + sum(input_checksum(reader, blocks, rows.start) for rows, blocks in later)
