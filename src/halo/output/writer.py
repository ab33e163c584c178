"""A run's output, in either format. Each process writes its own blocks and holds nothing more.

Every process calls every method, and they succeed or fail together.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from jax import Array
from numpy.typing import NDArray

from ..declare.settings import step_count
from ..errors import InputError
from ..model import Model, program_of
from ..parallel.blocks import Blocks
from ..parallel.collective import on_first, together
from .checkpoint import Checkpoints, Manifest, shares_of
from .conventions import Layout, layout_of, times_at
from .identity import identity_of, require_resumable, require_same_grid
from .run_folder import RunFolder, is_netcdf

if TYPE_CHECKING:
    from .netcdf_store import NetcdfStore
    from .zarr_store import ZarrStore

T = TypeVar("T")
_REPLACE = "Choose another path, or replace it with --overwrite (overwrite=True)."
_MOST_TIMES = 10**8  # readers load a time axis whole


def output_path(model: Model, chosen: str | os.PathLike[str] | None) -> Path:
    text = os.fspath(chosen or model.output.path or f"{model.name}.zarr")
    if re.search(r"^\w+://|[\0\ud800-\udc7f]", text):
        raise InputError(f"cannot write {text!r}", "Give a path on this machine's file system.")
    return Path(os.path.expanduser(text))


def require_bounded_output(model: Model) -> None:
    steps, output = step_count(model.time), model.output
    for key, count in (
        ("series", steps * bool(output.series)),
        ("every", steps // (output.every or 2**31)),
    ):
        if count > _MOST_TIMES:
            raise InputError(
                f"this would record {count:,} times, and the most is {_MOST_TIMES:,}",
                "Record less, or split the work into several runs.",
                path=("output", key),
            )


class Output:
    def __init__(self, path: Path, model: Model, blocks: Blocks) -> None:
        self.path, self._model, self._blocks = path, model, blocks
        self._folder = RunFolder(path)
        self.checkpoints = Checkpoints(self._folder, blocks)
        self._store = _store_kind(path)(self._folder, blocks.storage)
        self._locations = {name: at.location for name, at in program_of(model).recorded.items()}
        self._layout: Layout = layout_of(model, times_at(model, []))
        self.processes = len(blocks.transport.allgather(None))

    def claim(self, overwrite: bool, resume: bool) -> Manifest | None:
        """Lock the output, and return the checkpoint to go on from, if any. Changes nothing."""

        def claim() -> Manifest | None:
            try:
                self._refuse_foreign()
                self._folder.lock()
                return self._inspect(overwrite, resume)
            except OSError as error:
                cause = f"cannot write {self.path}: {error.strerror or error}"
                raise InputError(cause, "Choose another path.") from None

        return self._on_first(claim)

    def release(self) -> None:
        self._folder.release()

    def _refuse_foreign(self) -> None:
        if self._store.exists() and not self._store.is_halos():
            raise InputError(
                f"{self.path} exists, and halo has no note of having written it",
                "Choose another path, or move it away.",
            )

    def _inspect(self, overwrite: bool, resume: bool) -> Manifest | None:
        layout, notes = self._layout, self._folder.read_notes()
        manifest = self.checkpoints.latest() if resume else None
        if self._store.exists() and not (overwrite or (resume and notes)):
            remedy = f"{_REPLACE} To go on with it, use --resume (resume=True)."
            raise InputError(f"{self.path} exists already", remedy if notes else _REPLACE)
        if manifest:
            require_resumable(self._model, manifest, self.path)
            self._require_records(manifest)
        elif resume and self._store.exists():
            require_same_grid(self._model, notes.get("identity", {}), self.path)
        self._store.require_room_for([*layout.fixed, *layout.records, *layout.series])
        return manifest

    def _require_records(self, manifest: Manifest) -> None:
        try:
            is_whole = len(self._store.times()) >= manifest.records
            self._store.open(self._layout)
        except (OSError, ValueError, LookupError):
            is_whole = False
        if not is_whole:
            raise InputError(
                f"there is a checkpoint of step {manifest.step}, "
                f"but the records before it are missing from {self.path}",
                "Put them back, or start again with --overwrite (overwrite=True).",
            )

    def begin(self, steps: NDArray[np.int64], manifest: Manifest | None) -> None:
        """Make room for records at these steps, after those that precede the checkpoint."""
        earlier = self._on_first(self._store.times)[: manifest.records] if manifest else np.empty(0)
        times = np.concatenate([earlier, times_at(self._model, steps)])
        self._layout = layout_of(self._model, times)

        def prepare() -> None:
            if manifest:
                kept = manifest.records + int(steps[0] == manifest.step)
                self._store.extend(self._layout, kept, manifest.step + 1)
            else:
                self._folder.drop_checkpoint()
                self._store.create(self._layout, {"identity": identity_of(self._model)})

        self._on_first(prepare)
        self._together(lambda: self._store.open(self._layout))

    def write_record(self, record: int, arrays: Mapping[str, Array]) -> None:
        shares = list(shares_of(self._blocks, arrays, self._locations))
        process, turns = self._blocks.transport.process, self._store.turns(self.processes)

        def write(turn: int) -> None:
            mine = [s for s in shares if turns == 1 or self._store.turn_of(s[1], process) == turn]
            if mine or (turn == process == 0):
                self._store.write_record(self._layout, record, mine)

        for turn in range(turns):
            self._together(functools.partial(write, turn))

    def write_series(self, first: int, samples: dict[str, Any]) -> None:
        if samples:
            self._on_first(lambda: self._store.write_series(first, samples))

    def flush(self, records: int) -> None:
        self._on_first(lambda: self._store.flush(self._layout, records))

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
