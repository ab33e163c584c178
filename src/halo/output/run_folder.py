"""The folder where a run keeps what is not output: its lock, its notes and its checkpoint.

It lies inside a Zarr store, and beside a NetCDF file.
"""

from __future__ import annotations

import contextlib
import errno
import logging
import os
import re
import shutil
import uuid
from pathlib import Path
from typing import IO, Any

from ..errors import InputError
from .files import read_json, write_json

NAME_IN_STORE = "halo-run"
_LOCK, _NOTES, _REVISIONS = "lock", "run.json", "revisions.json"
CHECKPOINT, STATE_PREFIX = "checkpoint.json", "step-"


def is_netcdf(output: Path) -> bool:
    return output.suffix.lower() == ".nc"


class RunFolder:
    """Every process writes its pieces of a checkpoint here. The first process does all else."""

    def __init__(self, output: Path) -> None:
        self.output = output
        beside = output.parent / f"{output.name}.halo"
        self.path = beside if is_netcdf(output) else output / NAME_IN_STORE
        self._lock: IO[bytes] | None = None
        self._made: list[Path] = []

    def lock(self) -> None:
        """Keep other runs out. The system lifts the lock when this process ends, in any way."""
        missing = [
            each for each in (self.path / _LOCK, self.path, *self.path.parents) if not each.exists()
        ]
        self.path.mkdir(parents=True, exist_ok=True)
        self._lock = (self.path / _LOCK).open("ab")
        try:
            import fcntl

            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (ImportError, OSError) as error:
            if isinstance(error, OSError) and error.errno in (errno.EAGAIN, errno.EACCES):
                raise InputError(
                    f"another run is writing to {self.output}",
                    "Wait for it to end, or choose another path.",
                ) from None
            logging.getLogger("halo").warning(
                "halo: %s cannot be locked here, so start no second run on it", self.output
            )
        self._made = missing

    def release(self) -> None:
        """Lift the lock. If the run never began to write, remove what locking made."""
        for path in self._made:
            with contextlib.suppress(OSError):
                if path.is_dir():
                    path.rmdir()
                else:
                    path.unlink()
        if self._lock:
            self._lock.close()
        self._lock, self._made = None, []

    def ignores_case(self) -> bool:
        """Whether this disk takes `h` and `H` for one name. Call it after `lock`."""
        return os.path.exists(self.path / _LOCK.upper())

    def read_notes(self) -> dict[str, Any]:
        """What halo has noted about the output that it wrote. Empty if it wrote none here."""
        return self._read(_NOTES)

    def write_notes(self, notes: dict[str, Any]) -> None:
        write_json(self.path / _NOTES, notes, durable=True)
        self._made = []

    def revisions(self) -> dict[str, dict[str, int]]:
        """Each run that has changed this output, and the first chunk of each array that it did."""
        return self._read(_REVISIONS)

    def add_revision(self, first_chunks: dict[str, int], replaces_all: bool) -> None:
        """Tell the datasets that are open, before their values change."""
        earlier = {} if replaces_all else self.revisions()
        write_json(self.path / _REVISIONS, earlier | {uuid.uuid4().hex: first_chunks})

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return dict(read_json(self.path / name))
        except (OSError, ValueError, TypeError):
            return {}

    def drop_checkpoint(self) -> None:
        (self.path / CHECKPOINT).unlink(missing_ok=True)
        self.tidy()

    def tidy(self, keep: str = "") -> None:
        """Remove the saved states other than `keep`, whole or not."""
        for name in os.listdir(self.path):
            if name != keep and re.fullmatch(rf"{STATE_PREFIX}\d+", name):
                shutil.rmtree(self.path / name, ignore_errors=True)
