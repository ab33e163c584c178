"""Streams the inputs that are too large to hold: a window of records, while the next is read."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from jax import Array

from ..declare.time import run_length, time_tolerance
from ..errors import InputError
from ..model import program_of
from ..stepping.state import Arrays, State
from .data_checksums import input_checksum
from .inputs import ByRank, InputReader, Loaded, first_new_gap

_WINDOW_BYTES = 2**23
_LEAST_RECORDS = 4
_OVERLAP = 2  # records. A step that ends beyond a window begins between its last two.


class _Window(NamedTuple):
    """Consecutive records. If they repeat, their numbers count on through the cycles."""

    first: int
    stop: int
    rows: int
    """The length of its arrays, of which the last rows may be unused."""


class Stream:
    """One input. Every process must call each method alike, but for `read_ahead`."""

    def __init__(self, reader: InputReader) -> None:
        self.reader, self._times = reader, np.array(reader.times)
        self._rows = max(_LEAST_RECORDS, _WINDOW_BYTES // reader.record_bytes)
        self._window = _Window(0, 0, 0)
        self._array: Array | None = None
        self._ahead: tuple[_Window, ByRank] | None = None
        self._last_read: dict[int, ByRank] = {}
        self._gaps: ByRank = {}
        self._checksums: list[int] = []
        self._whole: Array | None = None

    @property
    def bytes_held(self) -> int:
        """The window, and the next one both as it is read and as it is placed."""
        return (3 * self._rows + _OVERLAP) * self.reader.record_bytes

    @property
    def bytes_to_load(self) -> int:
        """What `whole` would add: the records as they are read, and as they are placed."""
        return 2 * self.reader.held * self.reader.record_bytes if self._whole is None else 0

    def survey(self) -> Loaded:
        """Reads once all that the run will. Gives the first window, with the gaps of them all."""
        reader = self.reader
        new: list[int] = []

        def look() -> bool:
            self._gaps = {rank: np.zeros(reader.record_shape, bool) for rank in reader.ranks}
            for records, blocks in reader.parts(0, reader.needed):
                self._add_checksums(records, blocks)
                for rank, values in blocks.items():
                    gaps = np.isnan(values)
                    if records.start == 0:
                        self._gaps[rank] |= gaps[0]
                    new.extend(first_new_gap(gaps, self._gaps[rank], records.start))
                    self._gaps[rank] |= gaps.any(axis=0)
            return any(each.any() for each in self._gaps.values())

        has_gaps = any(reader.together(look))
        reader.warn_of_a_scalar(2)
        array = self.cover(0, 0)[0]
        if has_gaps:
            blocks = reader.blocks.transport.fetch(array)
            array = reader.placed({r: np.where(self._gaps[r], np.nan, blocks[r]) for r in blocks})
            new = [record for part in reader.blocks.transport.allgather(new) for record in part]
        return Loaded(array, has_gaps, min(new, default=None))

    def checksum(self, records: int) -> int:
        """That of this process's part of the first so many records."""
        for part in self.reader.parts(len(self._checksums), records):
            self._add_checksums(*part)
        return sum(self._checksums[:records])

    def _add_checksums(self, records: slice, blocks: ByRank) -> None:
        for row, record in enumerate(range(records.start, records.stop)):
            one = {rank: values[row : row + 1] for rank, values in blocks.items()}
            self._checksums.append(input_checksum(self.reader, one, record))

    def whole(self) -> Array:
        """All the records that the run reads, for a caller whose time is traced."""
        if self._whole is None:
            self._whole = self.reader.load().array
        return self._whole

    def cover(self, start: float, end: float) -> tuple[Array, int | None, float]:
        """A window with these times: its array, its first record's index, and its last time."""
        reader, time = self.reader, self.reader.model._time
        if not reader.period and end <= run_length(time) + time_tolerance(time):
            end = min(end, self._times[reader.needed - 1])  # the run's steps read no further
        first, stop = self._records_for(min(start, end), end)
        while stop - first > self._rows:
            self._rows *= 2
        if reader.period and self._rows >= len(self._times) - 1:  # a step spans most of a cycle
            return self.whole(), None, math.inf
        if not self._window.first <= first < stop <= self._window.stop:
            self._window, self._array = _Window(0, 0, 0), None  # make room first
            self._window, self._array = self._fetched(first, stop)
        assert self._array is not None
        first, stop, _ = self._window
        index = first % (len(self._times) - 1) if reader.period else first
        return self._array, index, self._time_of(stop - 1)

    def _fetched(self, first: int, stop: int) -> tuple[_Window, Array]:
        def fetch() -> None:
            if not (self._ahead and self._ahead[0].first <= first < stop <= self._ahead[0].stop):
                self._ahead = None  # make room first
                self._ahead = self._read(self._window_from(first, stop))

        # A process that failed to read ahead reads another window than the rest, so none keeps it.
        if not all(self.reader.blocks.transport.allgather(self._ahead is not None)):
            self._ahead = None
        self.reader.together(fetch)
        assert self._ahead
        (window, blocks), self._ahead = self._ahead, None
        return window, self.reader.placed(blocks)

    def read_ahead(self, step: float) -> None:
        """Read the window that will be needed next, if steps are of about this length."""
        first = self._records_for(self._time_of(self._window.stop - 1) - step, 0)[0]
        has_more = self.reader.period or self._window.stop < self.reader.needed
        if self._ahead is None and has_more and first > self._window.first:
            with contextlib.suppress(InputError):  # raised again if the run gets that far
                self._ahead = self._read(self._window_from(first, first + 2))

    def _window_from(self, first: int, least_stop: int) -> _Window:
        reader, stop = self.reader, first + self._rows
        if not reader.period:
            stop = min(stop, reader.needed if least_stop <= reader.needed else len(self._times))
        return _Window(first, stop, self._rows)

    def _read(self, window: _Window) -> tuple[_Window, ByRank]:
        reader, number = self.reader, window.first
        blocks, cycle = reader.blank(window.rows), len(self._times) - bool(reader.period)
        while number in self._last_read and number < window.stop:
            for rank, values in self._last_read[number].items():
                blocks[rank][number - window.first] = values
            number += 1
        while number < window.stop:
            records = range(number % cycle, min(cycle, number % cycle + window.stop - number))
            reader.read_into(blocks, number - window.first, records)
            number += len(records)
        if window.stop > reader.needed and not reader.period:
            self._refuse_new_gaps(blocks)
        self._last_read = {
            number: {rank: each[number - window.first].copy() for rank, each in blocks.items()}
            for number in range(window.stop - _OVERLAP, window.stop)
        }
        return window, blocks

    def _refuse_new_gaps(self, blocks: ByRank) -> None:
        if any((np.isnan(values) & ~self._gaps[rank]).any() for rank, values in blocks.items()):
            raise InputError(
                "after the model's end, the data has missing values that it has not before",
                "Extend the model's time, so that halo can check whether they matter.",
                path=self.reader.matched.path,
            )

    def _records_for(self, start: float, end: float) -> tuple[int, int]:
        """The first record that these times need, and the one after the last."""
        first, last = self._number(start, "right") - 1, self._number(max(start, end), "left")
        if not self.reader.period:
            first, last = min(first, len(self._times) - 2), min(last, len(self._times) - 1)
        return max(first, 0), max(first + 1, last, 1) + 1

    def _number(self, time: float, side: Literal["left", "right"]) -> int:
        period = self.reader.period
        cycles = math.floor((time - self._times[0]) / period) if period else 0
        place = np.searchsorted(self._times, time - cycles * (period or 0), side)
        return int(place) + cycles * (len(self._times) - 1)

    def _time_of(self, number: int) -> float:
        if not (period := self.reader.period):
            return float(self._times[number])
        cycles, index = divmod(number, len(self._times) - 1)
        return float(self._times[index]) + cycles * period


class Windows(NamedTuple):
    """The records at hand of all the streamed inputs, as a state holds them."""

    inputs: Arrays
    firsts: dict[str, Any]

    def added_to(self, state: State) -> State:
        return replace(state, inputs=state.inputs | self.inputs, windows=self.firsts)

    def taken_from(self, state: State) -> State:
        kept = {name: each for name, each in state.inputs.items() if name not in self.inputs}
        return replace(state, inputs=kept, windows={})


class Streams:
    """A model's streamed inputs. A state lacks them, unless a user has replaced one."""

    def __init__(self, readers: Iterable[InputReader]) -> None:
        self.by_name = {each.name: Stream(each) for each in readers}
        # One for all calls, since the C library keeps freed memory apart for each thread.
        self._thread = ThreadPoolExecutor(1, "halo-reading")

    def lacked_by(self, held: Iterable[str]) -> dict[str, Stream]:
        return {name: each for name, each in self.by_name.items() if name not in held}

    def cover(self, held: Iterable[str], start: float, end: float) -> tuple[Windows, float]:
        """Windows with these times of all the inputs not `held`, and until when they last."""
        windows, horizon = Windows({}, {}), math.inf
        for name, stream in self.lacked_by(held).items():
            is_read = name in program_of(stream.reader.model).read_while_running
            windows.inputs[name], first, last = stream.cover(start, end)
            if first is not None:
                windows.firsts[name] = np.int32(first)
            if is_read:
                horizon = min(horizon, last)
        return windows, horizon

    def whole(self, held: Iterable[str]) -> Windows:
        return Windows({name: each.whole() for name, each in self.lacked_by(held).items()}, {})

    @contextlib.contextmanager
    def reading_ahead(self, held: Iterable[str], step: float) -> Iterator[None]:
        """Reads while the body computes. That must open no file: NetCDF's library is not safe."""
        streams = self.lacked_by(held).values()
        reads = [self._thread.submit(each.read_ahead, step) for each in streams]
        try:
            yield
        finally:
            wait(reads)
        for each in reads:
            each.result()
