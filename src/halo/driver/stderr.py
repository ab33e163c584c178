"""A standard error that cannot fail, so that a run outlives the reader of its log."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, TextIO, cast


class _LossyStream:
    """Drops what cannot be written, as when a pipe has closed or a disk is full."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream  # None if the process was started without one

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        if self._stream is not None:
            with contextlib.suppress(OSError):
                self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        if self._stream is not None:
            with contextlib.suppress(OSError):
                self._stream.flush()

    def isatty(self) -> bool:
        return self._stream is not None and self._stream.isatty()


def lossy_stderr() -> TextIO:
    return cast(TextIO, _LossyStream(sys.stderr))
