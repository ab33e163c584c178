"""Writes one of a run's outputs, in either format.

Every process calls every method, and they succeed or fail together. Each writes its own blocks,
and holds nothing more.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..declare.outline import Outline
from ..errors import InputError
from ..model import Model, program_of
from ..parallel.blocks import Blocks
from ..parallel.collective import on_first, together
from .additions import Additions, find_additions, note_attributes
from .checkpoint import Checkpoints, Manifest, OutputPart, shares_of
from .checksums import Checked, add_up, checksum
from .conventions import SERIES_TIME, TIME, TIME_BOUNDS, Contents, times_at
from .coordinates import CADENCE_NOTE, ROOM, Cadence, require_own_coordinates, require_own_times
from .description import Description
from .destination import refuse_own_source
from .identity import require_same_grid
from .masks import checksums_of_shares, require_same_masks, stored_checksums
from .run_folder import RunFolder, is_netcdf
from .shares import Region, Share, region_from
from .verification import stored_times, verify_output

if TYPE_CHECKING:
    from .netcdf_store import NetcdfStore
    from .zarr_store import ZarrStore

T = TypeVar("T")
REPLACE = "Choose another path, or replace it with --overwrite (overwrite=True)."
_NUMBER_NOTE = "output"
_LEAST_SPARE = 16


class Start(NamedTuple):
    """How a run stands before its first step."""

    time: float
    is_changed: bool
    """Whether the model is not that of the checkpoint."""
    are_due: Sequence[bool]
    """For each output, whether it records this step."""
    is_at_end: bool


class OutputWriter:
    def __init__(
        self, path: Path, model: Model, number: int, blocks: Blocks, identity: Outline
    ) -> None:
        self.path, self._model, self._number, self._blocks = path, model, number, blocks
        self._output, self._identity = program_of(model).outputs[number], identity
        self._process, processes = blocks.transport.process, len(blocks.transport.allgather(None))
        self._folder = RunFolder(path)
        self._store = _store_kind(path)(self._folder, blocks.storage, self._process, processes)
        self._cadence = Cadence.of(model, self._output)
        self.records, self._samples, self._recorded_step = 0, 0, -1
        self.step_to_keep: int | None = None
        """That of an earlier run's last record, if a variable of the user's has one there too."""
        self._has_begun = False
        self._mask_checksums: dict[str, int] = {}
        self._checksums: dict[str, int] = {}
        """Of what this process has written. The first adds what it found from earlier runs."""

    # Before anything is changed.

    def lock(self, may_exist: bool) -> bool:
        """Keep other runs out, or refuse the path. Returns whether there is output already."""

        def act() -> bool:
            with self._model._source.blame():
                refuse_own_source(self._model, self.path)
            if self._store.exists() and not self._store.is_halos():
                raise InputError(
                    f"{self.path} exists, and halo has no note of having written it",
                    "Choose another path, or move it away.",
                )
            self._folder.lock()
            if self._store.exists() and not may_exist:
                remedy = f"{REPLACE} To go on with it, use --resume (resume=True)."
                raise InputError(f"{self.path} exists already", remedy)
            return self._store.exists()

        return self.inspecting(act)

    def require_same_run(self) -> None:
        """A run with no checkpoint starts afresh, but not over another's records."""
        notes = self._folder.read_notes()
        require_same_grid(self._identity, notes.get("identity", {}), self.path)
        if notes.get(_NUMBER_NOTE, 0) != self._number:
            raise InputError(
                f"cannot resume {self.path}: it had another place in the list of outputs",
                f"List the outputs as they were. {REPLACE}",
            )

    def prepare(
        self, first_step: int, version: int, checkpoints: Checkpoints, manifest: Manifest | None
    ) -> None:
        """Check what is stored against the checkpoint, and refuse what is in the way."""
        self._first_step, self._manifest = first_step, manifest
        self._description = Description(self._model, self._output, version)
        self._users_names = self.inspecting(self._find_users_names)
        self._plan(np.empty(0), first_step, is_recorded=True)
        if manifest:
            transport = self._blocks.transport
            earlier = verify_output(
                self._store, checkpoints, manifest, self._contents, transport, self.path
            )
            self._checksums = earlier if self._process == 0 else {}
            self.records, self._samples = manifest.records, manifest.samples
            times, self.step_to_keep = self.inspecting(lambda: self._earlier_times(manifest))
            self._plan(times, manifest.step, manifest.step in (first_step, self.step_to_keep))

        def look_for_obstacles() -> None:
            with self._surveyed():
                pass

        self.inspecting(look_for_obstacles)

    def _plan(self, earlier: NDArray[np.float64], step: int, is_recorded: bool) -> None:
        """Settle the contents, for a run that goes on from a step, after records at these times."""
        if self._cadence:
            due = np.union1d(self._cadence.steps(step), [step] * is_recorded)
            times = np.concatenate([earlier, times_at(self._model, due)])
            self._resize(times, len(times), self._cadence.last + 1 - self._first_step)
        else:
            kept = [self._manifest.time] if self._manifest and step == self.step_to_keep else []
            self._resize(
                np.r_[earlier, kept], _roomy(len(earlier)), _roomy(step - self._first_step)
            )

    def _resize(self, times: NDArray[np.float64], records: int, samples: int) -> None:
        """Let the contents have so many records and samples. Times not yet known are NaN."""
        self._times = np.r_[times[:records], np.full(max(0, records - len(times)), np.nan)]
        self._steps = range(self._first_step, self._first_step + samples)
        self._contents = self._description.contents(self._times, self._steps, self._users_names)

    def _find_users_names(self) -> set[str]:
        """Those of the variables and dimensions that a user has added."""
        with self._store.stored() as stored:
            own = self._store.own_variables(stored)
            halos = {d for name, v in stored.variables.items() if name in own for d in v.dimensions}
            return {*stored.variables, *stored.sizes()} - own - halos

    def _earlier_times(self, manifest: Manifest) -> tuple[NDArray[np.float64], int | None]:
        """Those of the records before the checkpoint, and the `step_to_keep`.

        Refuses if the run would undo what a user has done to the coordinates.
        """
        notes = self._folder.read_notes()
        with self._store.stored() as stored:
            require_own_times(stored, self._model, manifest, notes, self.path)
            require_own_coordinates(stored, self._contents, notes, self.path)
            times, own = stored_times(stored, manifest), self._store.own_variables(stored)
            added = [each for name, each in stored.variables.items() if name not in own]
        is_kept = manifest.time in times and any(TIME in each.dimensions for each in added)
        return times[: manifest.records], manifest.step if is_kept else None

    @contextlib.contextmanager
    def _surveyed(self) -> Iterator[tuple[Contents, Additions]]:
        """What is stored, and the user's part of it. Refuses if that part could not stay."""
        goes_on, notes = bool(self._manifest or self._has_begun), self._folder.read_notes()
        with self._store.stored() as stored:
            own = self._store.own_variables(stored)
            added = find_additions(stored, own, notes, self._contents, goes_on)
            self._store.require_room(self._contents, stored, added, goes_on)
            yield stored, added

    def unwritten_masks(self, masks: Mapping[str, Array]) -> list[Share] | None:
        """This process's shares of the masks that the output lacks. None if it lacks none."""
        transport, held = self._blocks.transport, self._description.masks(self._contents)
        variables, earlier = self._contents.masks(), self._manifest.masks if self._manifest else {}
        if not variables and not earlier:
            return None
        arrays = {name: masks[mask] for name, (mask, _) in held.items()}
        places = {name: place for name, (_, place) in held.items()}
        own = self._description.kept(shares_of(self._blocks, arrays, places), places)
        shares = [
            (name, rank, region, values.astype(np.int8)) for name, rank, region, values in own
        ]

        def by_owner(parts: Iterable[Mapping[str, int]]) -> dict[str, int]:
            totals = add_up(parts)
            return {owner: totals[name] for owner, name in variables.items() if name in totals}

        def find_kept() -> set[str]:
            with self._store.stored() as stored:
                return {variables[o] for o in variables.keys() & earlier} & set(stored.variables)

        now, kept = by_owner(transport.allgather(checksums_of_shares(shares))), set[str]()
        if self._manifest:
            kept = self.inspecting(find_kept)
            read = functools.partial(stored_checksums, self._store, self._contents, kept)
            stored = by_owner(together(transport, read, f"read {self.path}"))
            definitions = {n: s for n, s in self._output.sources.items() if s in self._model.define}
            require_same_masks(earlier, stored, now, definitions, self.path)
        self._mask_checksums = now | {o: earlier[o] for o, n in variables.items() if n in kept}
        return None if kept == set(arrays) else [each for each in shares if each[0] not in kept]

    # Room for the records.

    def begin(self, start: Start, masks: list[Share] | None) -> None:
        """Make room for the records, and write the `unwritten_masks`."""
        is_due = start.are_due[self._number]
        if is_due:
            self._times[self.records] = start.time
        if start.is_at_end and not self._cadence:
            self._resize(self._times, self.records + 1, self._samples + 1)
        # Unless the model has changed, the checkpoint's own step will get the values that it has.
        same = bool(self._manifest) and not start.is_changed
        kept = {TIME: self.records + (same and is_due), SERIES_TIME: self._samples + same}
        self._make_room(kept, start.is_changed)
        self._has_begun = True
        if masks is not None:
            self._in_turns(masks, self._store.write_masks)

    def _make_room(self, kept: dict[str, int], is_changed: bool) -> None:
        """Lay out the contents, and keep so many of the stored records and samples."""

        def act() -> None:
            notes = {"identity": self._identity, _NUMBER_NOTE: self._number}
            notes |= {CADENCE_NOTE: self._cadence or {ROOM: len(self._times)}}
            notes |= note_attributes(self._contents)
            with self._surveyed() as (stored, added):
                new = added.added_to(self._contents)
                if not (self._manifest or self._has_begun):
                    self._folder.drop_checkpoint()
                    self._store.create(new, notes)
                    return
                self._folder.write_notes(self._folder.read_notes() | {CADENCE_NOTE: None})
                self._store.extend(new, stored, kept, is_changed)
            self._folder.write_notes(self._folder.read_notes() | notes)

        self._together(self._store.close)
        self._on_first(act)
        shared = [*self._description.places, *self._contents.masks().values()]
        self._together(lambda: self._store.open(shared, self._output.window))

    def _grow_to_hold(self, records: int, samples: int) -> None:
        if records > len(self._times) or samples > len(self._steps):
            self._change_room(_roomy(records), _roomy(samples))

    def trim(self) -> None:
        """Give up the room that is still empty. Nothing can be written afterwards."""
        has_spare = self._samples < len(self._steps) and self._output.series
        if self.records and (has_spare or self.records < len(self._times)):
            with contextlib.suppress(InputError):  # a variable of the user's needs it
                self._change_room(self.records, self._samples)
            self._together(self._store.flush)

    def _change_room(self, records: int, samples: int) -> None:
        self._resize(self._times, records, samples)
        self._make_room({TIME: self.records, SERIES_TIME: self._samples}, is_changed=False)

    def release(self) -> None:
        self._store.close()
        self._folder.release()

    # Values.

    def write_record(
        self, arrays: Mapping[str, Array], step: int, time: float, since: float
    ) -> None:
        """Write the next record, whose means cover the period from `since` to `time`."""
        self._grow_to_hold(self.records + 1, self._samples)
        places, row = self._description.places, slice(self.records, self.records + 1)
        shares = list(self._description.kept(shares_of(self._blocks, arrays, places), places))
        self._in_turns(shares, functools.partial(self._store.write_record, self.records, time))
        for name, _, region, values in shares:
            self._count(name, (row, *region), values[None])
        self._times[row] = time
        rows = {TIME_BOUNDS: np.array([[since, time]])} if self._output.statistics else {}
        if not self._cadence:
            rows[TIME] = self._times[row]
        elif self._process == 0:  # it is there already
            self._count(TIME, (row,), self._times[row])
        self._write_rows(self.records, rows)
        self.records, self._recorded_step = self.records + 1, step

    def _in_turns(self, shares: list[Share], write: Callable[[list[Share]], None]) -> None:
        """Write each share when the store allows. The first process has a turn even with none."""
        turns = self._store.turns()

        def take(turn: int) -> None:
            mine = [each for each in shares if turns == 1 or self._store.turn_of(each[1]) == turn]
            if mine or turn == self._process == 0:
                write(mine)

        for turn in range(turns):
            self._together(functools.partial(take, turn))

    def write_series(
        self, first: int, times: NDArray[np.float64], series: Mapping[str, NDArray[Any]]
    ) -> None:
        """Write the samples of this output's series, from those of step `first` on."""
        if samples := self._description.samples(times, series):
            row = first - self._first_step
            self._grow_to_hold(self.records, row + len(times))
            self._write_rows(row, samples)
            self._samples = row + len(times)

    def _write_rows(self, first: int, rows: dict[str, NDArray[Any]]) -> None:
        def write() -> None:
            self._store.write_rows(first, rows)
            for name, values in rows.items():
                region = (slice(first, first + len(values)), *region_from(values.shape[1:]))
                self._count(name, region, values)

        if rows:
            self._on_first(write)

    # What a checkpoint counts on.

    def flushed_part(self, step: int) -> OutputPart:
        """Bring all that is written to the disk, for a checkpoint of this step."""
        self._together(self._store.flush)
        before = self.records - 1 if self._recorded_step == step else self.records
        written = self._written(step + 1)
        return OutputPart(records=before, written=written, masks=self._mask_checksums)

    def part_before(self, step: int) -> OutputPart:
        """That of the resumed checkpoint, without the record and the samples of its own step."""
        assert self._manifest
        written = self._written(step)
        return OutputPart(records=self.records, written=written, masks=self._manifest.masks)

    def _count(self, name: str, region: Region, values: NDArray[Any]) -> None:
        """Add values to their variable's checksum, in the type in which they are stored."""
        stored = np.asarray(values, self._contents.variables[name].dtype)
        self._checksums[name] = self._checksums.get(name, 0) + checksum(region, stored)

    def _written(self, step: int) -> dict[str, Checked]:
        """What all the processes have written so far, which has the samples before this step."""
        totals = add_up(self._blocks.transport.allgather(self._checksums))
        lengths = self._contents.lengths(self.records, step - self._first_step)
        return {n: Checked(length=each, checksum=totals.get(n, 0)) for n, each in lengths.items()}

    def inspecting(self, action: Callable[[], T]) -> T:
        """Act on the first process, before the run starts: a failure is the user's to mend."""

        def act() -> T:
            try:
                return action()
            except OSError as error:
                cause = f"cannot write {self.path}: {error.strerror or error}"
                raise InputError(cause, "Choose another path.") from None

        return self._on_first(act)

    def _together(self, action: Callable[[], object]) -> None:
        together(self._blocks.transport, action, f"write {self.path}")

    def _on_first(self, action: Callable[[], T]) -> T:
        return on_first(self._blocks.transport, action, f"write {self.path}")


def _roomy(needed: int) -> int:
    """Room doubles, so that the cost of making it stays in proportion to what is written."""
    return 2 * needed + _LEAST_SPARE


def _store_kind(path: Path) -> type[NetcdfStore | ZarrStore]:
    """Each library takes a while to import, and a run needs only one."""
    if is_netcdf(path):
        from .netcdf_store import NetcdfStore

        return NetcdfStore
    from .zarr_store import ZarrStore

    return ZarrStore
