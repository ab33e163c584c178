"""Where a model came from, so that an error can name the file and the line."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..errors import Frame, InputError, KeyPath


@dataclass(frozen=True)
class SourceFile:
    """The file that a model was read from. It is empty for a model made in Python."""

    file: str = ""
    text: str = ""
    lines: dict[KeyPath, int] = field(default_factory=dict)
    """The line of each key."""
    overridden: tuple[KeyPath, ...] = ()
    """The keys whose values came from overrides, and not from the file."""

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Give any InputError raised inside its place in the file."""
        try:
            yield
        except InputError as error:
            if self.file and not error.origin:
                self._locate(error)
                for frame in error.inside:
                    self._locate(frame)
            raise

    def _locate(self, error: InputError | Frame) -> None:
        path = error.path
        in_an_override = any(path[: len(keys)] == keys for keys in self.overridden)
        holds_an_override = any(keys[: len(path)] == path for keys in self.overridden)
        if in_an_override or (path and holds_an_override and path not in self.lines):
            error.origin = f"{self.file} (overridden)"
            return
        while path and path not in self.lines:
            path = path[:-1]
        error.origin = f"{self.file}:{self.lines[path]}" if path else self.file
        if path and not error.excerpt:
            error.excerpt = self.text.splitlines()[self.lines[path] - 1].strip()[:200]
