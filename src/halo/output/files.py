"""Files that are either whole or absent, whenever the process dies."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PARTIAL = ".partial"
"""Ends the name of a file while it is being written."""


@contextlib.contextmanager
def written_whole(file: Path, durable: bool = True) -> Iterator[Path]:
    """A path to write to, which then becomes `file`. If `durable`, it outlasts a power cut."""
    partial = file.with_name(file.name + PARTIAL)
    try:
        yield partial
        if durable:
            flush_to_disk(partial)
        partial.replace(file)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
    if durable:
        flush_to_disk(file.parent)


def flush_to_disk(path: str | Path) -> None:
    """Make a file's contents, or a folder's list of names, outlast a power cut."""
    if os.path.isdir(path):
        with contextlib.suppress(OSError):  # not every file system can flush a folder
            _flush(os.open(path, os.O_RDONLY))
    else:
        _flush(os.open(path, os.O_RDWR))


def _flush(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_json(file: Path, data: Any, durable: bool = False) -> None:
    with written_whole(file, durable) as partial:
        partial.write_text(json.dumps(data))


def read_json(file: Path) -> Any:
    return json.loads(file.read_bytes())
