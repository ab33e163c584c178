"""Writes a run's output and its checkpoints, in either format.

Every process calls every method, and they succeed or fail together. Each writes its own blocks,
and holds nothing more.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..declare.outline import outline
from ..errors import InputError
from ..model import Model, program_of
from ..parallel.blocks import Blocks
from ..parallel.collective import on_first, together
from .additions import Additions, find_additions, note_attributes
from .cells import with_cells
from .checkpoint import Checkpoints, Manifest, shares_of
from .checksums import Checked, add_up, checksum
from .conventions import SERIES_TIME, TIME, Contents, contents_of, times_at
from .coordinates import CADENCE_NOTE, Cadence, require_own_coordinates, require_own_times
from .destination import refuse_own_source
from .identity import identity_of, require_resumable, require_same_grid
from .masks import checksums_of_shares, require_same_masks, stored_checksums
from .run_folder import RunFolder, is_netcdf
from .shares import Region, Share, region_from
from .verification import stored_times, verify_output

if TYPE_CHECKING:
    from .netcdf_store import NetcdfStore
    from .zarr_store import ZarrStore

T = TypeVar("T")
_REPLACE = "Choose another path, or replace it with --overwrite (overwrite=True)."


class OutputWriter:
    def __init__(self, path: Path, model: Model, blocks: Blocks) -> None:
        self.path, self._model, self._blocks = path, model, blocks
        self._process = blocks.transport.process
        self.processes = len(blocks.transport.allgather(None))
        self._folder = RunFolder(path)
        self.checkpoints = Checkpoints(self._folder, blocks)
        self._store = _store_kind(path)(self._folder, blocks.storage, self._process, self.processes)
        self._places = {name: at.place for name, at in program_of(model).recorded.items()}
        self._outline, self._identity = outline(model), identity_of(model)
        self.manifest: Manifest | None = None
        """Of the latest checkpoint."""
        self._cadence = Cadence.of(model)
        self.due = self._cadence.steps(0)
        """The steps that are still to be recorded."""
        self.records, self._recorded_step = 0, -1
        self._times = times_at(model, self.due)
        self._users_names: set[str] = set()
        self._contents = self._coming()
        self._mask_checksums: dict[str, int] = {}
        self._checksums: dict[str, int] = {}
        """Of what this process has written. The first adds what it found from earlier runs."""

    def claim(self, overwrite: bool, resume: bool) -> None:
        """Lock the output, find the checkpoint to go on from, or refuse. This changes nothing."""
        self.manifest = manifest = self._inspecting(lambda: self._lock(overwrite, resume))
        self._users_names = self._inspecting(self._find_users_names)
        self._contents = self._coming()
        if manifest:
            transport = self._blocks.transport
            earlier = verify_output(
                self._store, self.checkpoints, manifest, self._contents, transport, self.path
            )
            self._checksums = earlier if self._process == 0 else {}
            self.records = manifest.records
            self.due, self._times = self._inspecting(lambda: self._plan_records(manifest))
            self._contents = self._coming()

        def look_for_obstacles() -> None:
            with self._surveyed():
                pass

        self._inspecting(look_for_obstacles)

    def _coming(self) -> Contents:
        """What this run will have written at its end."""
        contents = contents_of(self._model, self._times)
        return with_cells(contents, program_of(self._model), self._users_names)

    def _find_users_names(self) -> set[str]:
        """Those of the variables and dimensions that a user has added."""
        with self._store.stored() as stored:
            own = self._store.own_variables(stored)
            halos = {d for name, v in stored.variables.items() if name in own for d in v.dimensions}
            return {*stored.variables, *stored.sizes()} - own - halos

    def release(self) -> None:
        self._store.close()
        self._folder.release()

    def _lock(self, overwrite: bool, resume: bool) -> Manifest | None:
        with self._model._source.blame():
            refuse_own_source(self._model, self.path)
        if self._store.exists() and not self._store.is_halos():
            raise InputError(
                f"{self.path} exists, and halo has no note of having written it",
                "Choose another path, or move it away.",
            )
        self._folder.lock()
        if self._store.exists() and not (overwrite or resume):
            remedy = f"{_REPLACE} To go on with it, use --resume (resume=True)."
            raise InputError(f"{self.path} exists already", remedy)
        manifest = self.checkpoints.latest() if resume else None
        if manifest:
            require_resumable(self._model, manifest, self.path)
        elif resume and self._store.exists():
            earlier = self._folder.read_notes().get("identity", {})
            require_same_grid(self._model, earlier, self.path)
        return manifest

    def _plan_records(self, manifest: Manifest) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The steps to record from the checkpoint on, and the times of all the records.

        Refuses if the run would undo what a user has done to the coordinates.
        """
        due, notes = self._cadence.steps(manifest.step), self._folder.read_notes()
        with self._store.stored() as stored:
            require_own_times(stored, self._model, manifest, notes, self.path)
            require_own_coordinates(stored, self._contents, notes, self.path)
            times, own = stored_times(stored, manifest), self._store.own_variables(stored)
            added = [each for name, each in stored.variables.items() if name not in own]
        # An earlier run's last record is dropped, unless a variable of the user's has one too.
        if manifest.time in times and any(TIME in each.dimensions for each in added):
            due = np.union1d(due, [manifest.step])
        return due, np.concatenate([times[: manifest.records], times_at(self._model, due)])

    @contextlib.contextmanager
    def _surveyed(self) -> Iterator[tuple[Contents, Additions]]:
        """What is stored, and the user's part of it. Refuses if that part could not stay."""
        resume, notes = bool(self.manifest), self._folder.read_notes()
        with self._store.stored() as stored:
            own = self._store.own_variables(stored)
            added = find_additions(stored, own, notes, self._contents, resume)
            self._store.require_room(self._contents, stored, added, resume)
            yield stored, added

    def begin(self, is_changed: bool, masks: Mapping[str, Array]) -> None:
        """Make room for the records, and write the state's `masks`.

        `is_changed` if the model is not that of the checkpoint.
        """
        unwritten = self._unwritten_masks(masks)
        if self.manifest:
            # The checkpoint's own step is written again, so it must no longer count on that.
            written = self._written(self.manifest.step)
            self.manifest = self.checkpoints.commit(replace(self.manifest, written=written))
        self._on_first(lambda: self._make_room(is_changed))
        self._together(lambda: self._store.open([*self._places, *self._contents.masks().values()]))
        if unwritten is not None:
            self._in_turns(unwritten, self._store.write_masks)

    def _unwritten_masks(self, masks: Mapping[str, Array]) -> list[Share] | None:
        """This process's shares of the masks that the output lacks. None if it lacks none."""
        program, transport = program_of(self._model), self._blocks.transport
        variables, earlier = self._contents.masks(), self.manifest.masks if self.manifest else {}
        if not variables and not earlier:
            return None
        arrays = {name: masks[program.masks[owner].name] for owner, name in variables.items()}
        places = {name: self._places[owner] for owner, name in variables.items()}
        shares = [
            (name, rank, region, values.astype(np.int8))
            for name, rank, region, values in shares_of(self._blocks, arrays, places)
        ]

        def by_owner(parts: Iterable[Mapping[str, int]]) -> dict[str, int]:
            totals = add_up(parts)
            return {owner: totals[name] for owner, name in variables.items() if name in totals}

        def find_kept() -> set[str]:
            with self._store.stored() as stored:
                return {variables[o] for o in variables.keys() & earlier} & set(stored.variables)

        now, kept = by_owner(transport.allgather(checksums_of_shares(shares))), set[str]()
        if self.manifest:
            kept = self._inspecting(find_kept)
            read = functools.partial(stored_checksums, self._store, self._contents, kept)
            stored = by_owner(together(transport, read, f"read {self.path}"))
            require_same_masks(earlier, stored, now, program.fields, self.path)
        self._mask_checksums = now | {o: earlier[o] for o, n in variables.items() if n in kept}
        return None if kept == set(arrays) else [each for each in shares if each[0] not in kept]

    def _make_room(self, is_changed: bool) -> None:
        notes = {"identity": self._identity, CADENCE_NOTE: self._cadence}
        notes |= note_attributes(self._contents)
        with self._surveyed() as (stored, added):
            new = added.added_to(self._contents)
            if self.manifest is None:
                self._folder.drop_checkpoint()
                self._store.create(new, notes)
                return
            kept = {TIME: self.records, SERIES_TIME: self.manifest.step}
            if not is_changed:  # the checkpoint's own step will get the values that it has
                kept[SERIES_TIME] += 1
                if self.due[0] == self.manifest.step:
                    kept[TIME] += 1
            self._folder.write_notes(self._folder.read_notes() | {CADENCE_NOTE: None})
            self._store.extend(new, stored, kept, is_changed)
        self._folder.write_notes(self._folder.read_notes() | notes)

    def write_record(self, arrays: Mapping[str, Array]) -> None:
        """Write the record that is due next."""
        shares = list(shares_of(self._blocks, arrays, self._places))
        row, time = slice(self.records, self.records + 1), self._times[self.records]
        self._in_turns(shares, functools.partial(self._store.write_record, self.records, time))
        for name, _, region, values in shares:
            self._count(name, (row, *region), values[None])
        if self._process == 0:
            self._count(TIME, (row,), self._times[row])
        self.records += 1
        self._recorded_step, self.due = int(self.due[0]), self.due[1:]

    def _in_turns(self, shares: list[Share], write: Callable[[list[Share]], None]) -> None:
        """Write each share when the store allows. The first process has a turn even with none."""
        turns = self._store.turns()

        def take(turn: int) -> None:
            mine = [each for each in shares if turns == 1 or self._store.turn_of(each[1]) == turn]
            if mine or turn == self._process == 0:
                write(mine)

        for turn in range(turns):
            self._together(functools.partial(take, turn))

    def write_series(self, first: int, samples: dict[str, NDArray[Any]]) -> None:
        """Write each series' samples, from those of step `first` on."""

        def write() -> None:
            self._store.write_series(first, samples)
            for name, values in samples.items():
                rows = slice(first, first + len(values))
                self._count(name, (rows, *region_from(values.shape[1:])), values)

        if samples:
            self._on_first(write)

    def save(
        self,
        step: int,
        shares: Iterable[Share],
        data: dict[str, Checked],
        reports: dict[str, float],
    ) -> None:
        """Save a checkpoint, once all the output up to its step is on the disk."""
        self._together(self._store.flush)
        time = float(times_at(self._model, step))
        before = self.records - 1 if self._recorded_step == step else self.records
        manifest = Manifest(
            step,
            time,
            before,
            self._identity,
            self._outline,
            [],
            self._written(step + 1),
            data,
            self._mask_checksums,
            reports,
        )
        if self.manifest and self.manifest.step == step:
            self.manifest = self.checkpoints.commit(replace(manifest, pieces=self.manifest.pieces))
        else:
            self.manifest = self.checkpoints.save(manifest, shares)

    def _count(self, name: str, region: Region, values: NDArray[Any]) -> None:
        """Add values to their variable's checksum, in the type in which they are stored."""
        stored = np.asarray(values, self._contents.variables[name].dtype)
        self._checksums[name] = self._checksums.get(name, 0) + checksum(region, stored)

    def _written(self, samples: int) -> dict[str, Checked]:
        """What all the processes have written so far, which includes so many samples."""
        totals = add_up(self._blocks.transport.allgather(self._checksums))
        lengths = self._contents.lengths(self.records, samples)
        return {n: Checked(length=each, checksum=totals.get(n, 0)) for n, each in lengths.items()}

    def _inspecting(self, action: Callable[[], T]) -> T:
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


def _store_kind(path: Path) -> type[NetcdfStore | ZarrStore]:
    """Each library takes a while to import, and a run needs only one."""
    if is_netcdf(path):
        from .netcdf_store import NetcdfStore

        return NetcdfStore
    from .zarr_store import ZarrStore

    return ZarrStore
