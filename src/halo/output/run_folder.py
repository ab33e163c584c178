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
from pathlib import Path
from typing import IO, Any

from ..errors import InputError
from .files import read_json, write_json

NAME_IN_STORE = "halo-run"
_LOCK, _NOTES = "lock", "run.json"
CHECKPOINT, STATE_PREFIX = "checkpoint.json", "step-"


def is_netcdf(output: Path) -> bool:
    return output.suffix.lower() == ".nc"


class RunFolder:
    """Only the first process locks it, and changes anything but the pieces of a checkpoint."""

    def __init__(self, output: Path) -> None:
        self.output = output
        beside = output.parent / f"{output.name}.halo"
        self.path = beside if is_netcdf(output) else output / NAME_IN_STORE
        self._lock: IO[bytes] | None = None
        self._made: list[Path] = []

    def lock(self) -> None:
        """The system lifts the lock when this process ends, however it ends."""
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
        """A run that never began to write leaves no trace."""
        for path in self._made:
            with contextlib.suppress(OSError):
                path.rmdir() if path.is_dir() else path.unlink()
        if self._lock:
            self._lock.close()
        self._lock, self._made = None, []

    def read_notes(self) -> dict[str, Any]:
        try:
            return dict(read_json(self.path / _NOTES))
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            return {}

    def write_notes(self, notes: dict[str, Any]) -> None:
        write_json(self.path / _NOTES, notes, durable=True)
        self._made = []

    def drop_checkpoint(self) -> None:
        (self.path / CHECKPOINT).unlink(missing_ok=True)
        self.tidy()

    def tidy(self, keep: str = "") -> None:
        """Remove the saved states other than `keep`, whole or not."""
        for name in os.listdir(self.path):
            if name != keep and re.fullmatch(rf"{STATE_PREFIX}\d+", name):
                shutil.rmtree(self.path / name, ignore_errors=True)
